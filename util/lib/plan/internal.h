/* What a plan holds. */
#ifndef FISCHED_PLAN_INTERNAL_H
#define FISCHED_PLAN_INTERNAL_H

#include <stdbool.h>

#include <fisched/plan.h>

/* An operation of the graph, and the command that stands for it. */
struct plan_step {
	struct fi_context command;
	struct fisched_plan *plan;
	fi_addr_t peer;
	bool awaits_match; /* of a plain send */
	struct fisched_op op;
};

struct plan_buffer {
	uintptr_t base; /* a number, since it may be 0 or lie outside any object */
	bool has_base;
	bool is_scratch;
	bool moved; /* its commands have yet to be updated */
};

struct fisched_plan {
	struct fid_sched *sched;
	struct fid_ep *ep;
	fisched_reduce_fn reduce;
	void *reduce_arg;
	uint64_t reduce_flags;
	struct plan_step *steps;
	struct plan_buffer *buffers; /* by id, and two more for transfers that name none */
	void *scratch;
	size_t footprint;
	uint32_t num_steps;
	uint32_t num_buffers; /* of the graph */
	const void *given[];  /* by id - 1, what the commands were last prepared with */
};

/* Prepares the step's command, or updates it to where its buffers are now. */
int fisched_step_prepare(struct plan_step *step);

#endif
