/* A schedule.  Set-up compiles it to flat arrays, and a run replays them. */
#ifndef SCHED_SCHEDULE_H
#define SCHED_SCHEDULE_H

#include "engine/command.h"

#define SCHED_MAX_COMMANDS ((size_t)1 << 24)
#define SCHED_MAX_EDGES ((size_t)1 << 26)

/* A command, or a point at which a tree's node begins or ends. */
struct sched_vertex {
	struct sched_command *command;
	uint32_t first; /* of its successors: those that wait for its start, then for its end */
	uint32_t on_start;
	uint32_t on_end;
	uint32_t initial; /* predecessors */
	uint32_t pending;
	bool at_once;
	bool joins_node; /* it is in the same node as the vertex before it in `order` */
};

struct sched_graph {
	struct sched_vertex *vertices;
	uint32_t *successors;
	uint32_t *queue; /* of a run; the roots stay at its front */
	uint32_t *order; /* ancestors first */
	uint32_t count;
	uint32_t num_roots;
	uint32_t num_at_once;
	struct sched_disjoint *disjoint; /* NULL without FI_SCHEDULE_RECV_DISJOINT */
};

struct sched_schedule {
	struct sched_port *port;
	/* Supplied by the layer above: the run has ended, with error.err or 0. */
	void (*finished)(struct sched_schedule *schedule);

	struct sched_graph graph;
	bool is_set_up;
	bool remote_ready;
	bool updated; /* since its buffers were last checked */
	size_t bytes; /* that its commands move */
	uint32_t space;
	uint32_t num_missing; /* among the commands that start at once */

	/* A large run needs the thread at once, unless the caller stayed through the last few. */
	bool is_large;
	uint8_t awaited_runs;		  /* the last large ones in a row whose caller stayed */
	unsigned int absences, app_steps; /* the engine's, at the start */

	bool running;
	bool aborted;
	uint64_t run;
	uint64_t tag_offset;
	struct sched_fp_mode fp_mode; /* of the thread that started the run */
	uint32_t head;
	uint32_t tail;
	uint32_t unfinished; /* vertices */
	uint32_t active;     /* commands */
	struct sched_list in_ready;

	/* Its calls run one at a time, so that they begin in order. */
	bool calling;
	struct sched_list calls[SCHED_CALL_QUEUES];
	struct sched_list in_callers[SCHED_CALL_QUEUES];

	struct sched_list in_port;
	unsigned int number;
	void *context; /* the user's, for reports */
	struct {
		uint64_t mark;
		uint64_t since;
		bool reported;
	} stall;
	struct fi_sched_error error;
};

static inline enum sched_command_state sched_command_state(const struct sched_command *command)
{
	return command->schedule && command->run == command->schedule->run ? command->state :
									     SCHED_WAITING;
}

/* Set-up: setup.c and tree.c */

/* Takes a zeroed schedule. */
void sched_schedule_init(struct sched_schedule *schedule, struct sched_port *port, void *context,
			 void (*finished)(struct sched_schedule *schedule));
/* Releases the commands of a schedule that is not running. */
void sched_schedule_free(struct sched_schedule *schedule);

int sched_setup_graph(struct sched_schedule *schedule, struct fi_context **ops, size_t num_ops,
		      const struct fi_sched_edge *edges, size_t num_edges, uint64_t flags);
int sched_setup_tree(struct sched_schedule *schedule, const struct fi_sched_ops *root,
		     uint64_t flags);

/* The steps that both forms share.  sched_setup_end follows a begin that returned 0. */
int sched_setup_begin(struct sched_schedule *schedule, size_t count, size_t num_edges,
		      uint64_t flags);
int sched_setup_take(struct sched_schedule *schedule, uint32_t vertex, struct fi_context *context);
void sched_setup_connect(struct sched_graph *graph, const struct fi_sched_edge *edges,
			 size_t num_edges);
/* Finishes the set-up if ret is 0, and otherwise undoes it. */
int sched_setup_end(struct sched_schedule *schedule, uint64_t flags, int ret);

/* FI_SCHEDULE_RECV_DISJOINT: disjoint.c */

struct sched_disjoint {
	uint32_t *receives; /* vertices, ancestors first */
	uint32_t num_receives;
	bool *below_call; /* by vertex */
	uintptr_t *scratch;
	size_t capacity; /* of the scratch */
};

int sched_disjoint_create(struct sched_graph *graph);
void sched_disjoint_free(struct sched_disjoint *disjoint);
/* Refuses receives that overlap, and gates those that an ancestor could disturb. */
int sched_disjoint_check(struct sched_graph *graph);

/* Runs: run.c */

/* Refuses a run that cannot start.  If it returns 0, sched_run cannot fail. */
int sched_check_run(struct sched_schedule *schedule);
void sched_run(struct sched_schedule *schedule, uint64_t tag_offset);
/* The last thing before the application leaves a run that it does not attend. */
void sched_leave_run(struct sched_schedule *schedule);
/* In place of sched_run: it starts nothing, and its failure spreads. */
void sched_fail_run(struct sched_schedule *schedule, uint64_t tag_offset);
void sched_cancel(struct sched_schedule *schedule);
/* err is 0, or positive. */
void sched_command_done(struct sched_command *command, int err);
/* Starts some of what is ready, in one schedule or in each. */
void sched_advance(struct sched_schedule *schedule);
bool sched_start_ready(struct sched_engine *engine);

/* Reports: report.c */

/* Fills in the schedule's error and logs it.  `why` may be NULL. */
void sched_report_failure(struct sched_schedule *schedule, const struct sched_command *command,
			  int err, const char *why);
/* As snprintf. */
size_t sched_report_runs(struct sched_port *port, char *buf, size_t len);
/* Logs the runs that have stalled, and returns when to look again. */
uint64_t sched_report_stalls(struct sched_port *port, uint64_t now);

#endif
