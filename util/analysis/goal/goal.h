/* Jobs as text and as pictures. */
#ifndef ANALYSIS_GOAL_GOAL_H
#define ANALYSIS_GOAL_GOAL_H

#include "util/analysis/check/matching.h"
#include "util/analysis/simulate/simulate.h"

/* Room for any statement without its label. */
#define GOAL_MAX_STATEMENT 1024

const char *goal_keyword(enum fisched_op_kind kind);

/* The statement of an operation, without its label. */
void goal_format_op(const struct fisched_job *job, uint32_t index, char *text);

/* The dependency graph, with the messages that the matching found, as Graphviz DOT. */
int goal_draw_graph(const struct fisched_job *job, const struct matching *matching, FILE *out);

struct time_span {
	uint64_t from, until;
};

/* A part of a simulation that ended at finish, as SVG. */
void goal_draw_timeline(const struct fisched_job *job, const struct op_times *times,
			uint64_t finish, struct time_span span, FILE *out);

#endif /* ANALYSIS_GOAL_GOAL_H */
