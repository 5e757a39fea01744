/* The parts of fi_sched_goal. */
#ifndef GOAL_TOOL_H
#define GOAL_TOOL_H

#include "util/analysis/goal/goal.h"
#include "util/analysis/simulate/simulate.h"
#include "util/tools/launch/launch.h"

/* Exit statuses besides 0: the schedule is at fault, or the command could not be carried out. */
#define EXIT_FAULTS 1
#define EXIT_TROUBLE LAUNCH_EXIT_USAGE

enum command {
	CHECK,
	DETECT,
	OPTIMIZE,
	SIMULATE,
	DRAW,
	GEN,
	RUN,
	TO_PLAIN,
	NUM_COMMANDS
};

struct options {
	enum command command;
	const char *operand; /* the file, or the collective */
	struct fisched_loggops model;
	struct host_model hosts;
	uint32_t per_node, per_cache;
	double slower;
	struct time_span span;
	bool reorder, svg, plain, in_place, list, has_local, has_model;
	uint64_t ranks, size, root, iterations, timeout;
	const char *algorithm, *op, *type, *provider;
};

/* Exits after --help, or if the command line is wrong. */
void parse_options(int argc, char **argv, struct options *options);

/* These return an exit status, or a negative FI_E* code that is yet to be reported. */
int simulate(const struct options *options, const struct fisched_job *job);
int generate(const struct options *options);
int run(const struct options *options, const struct fisched_job *job,
	const struct matching *matching);

#endif /* GOAL_TOOL_H */
