/* What a plan holds, and the calls that only libfisched's own parts may make. */
#ifndef PLAN_INTERNAL_H
#define PLAN_INTERNAL_H

#include <stdbool.h>

#include <fisched/plan.h>

#include "util/lib/graph/extras.h"

/* A transfer whose layout has more blocks must be staged: see stage.h. */
#define PLAN_MAX_IOVECS 4

/* An operation of the graph, and the command that stands for it. */
struct plan_step {
	struct fi_context command;
	struct fisched_plan *plan;
	fi_addr_t peer;
	bool awaits_match; /* of a plain send */
	uint32_t detail;   /* its index, if the operation has one */
	struct fisched_op op;
};

struct plan_buffer {
	uintptr_t base; /* a number, since it may be 0 or lie outside any object */
	bool has_base;
	bool is_fixed; /* the caller cannot move it */
	bool moved;    /* its commands have yet to be updated */
};

struct fisched_plan {
	struct fid_sched *sched;
	struct fid_ep *ep;
	fisched_reduce_fn reduce;
	void *reduce_arg;
	uint64_t reduce_flags;
	struct plan_step *steps;
	struct plan_buffer *buffers; /* by id, and two more for transfers that name none */
	struct graph_detail *details;
	struct graph_blocks *blocks;
	void *scratch;
	size_t footprint;
	uint32_t num_steps;
	uint32_t num_commands; /* the steps after these are the caller's copies */
	uint32_t num_buffers;  /* of the graph */
	const void *given[];   /* by id - 1, what the commands were last prepared with */
};

/*
 * Between runs, changes a send or a receive that graph_send or graph_recv made.  Unless `data` is
 * 0, a send carries it as CQ data.
 */
int plan_update(struct fisched_plan *plan, uint32_t index, fi_addr_t peer, const void *buf,
		size_t len, uint64_t data);

static inline int plan_query_recv(const struct fisched_plan *plan, uint32_t index,
				  struct fi_sched_recv_info *info)
{
	return fi_sched_query_recv(plan->ep, &plan->steps[index].command, info);
}

/* The rest is for the files of this folder. */

/* Prepares the step's command, or updates it to where its buffers are now. */
int plan_prepare(struct plan_step *step);
/* The function of a copy that has a layout.  Its argument is the step. */
int plan_copy_layout(struct fi_context *command, void *arg);

static inline const struct graph_detail *plan_detail(const struct plan_step *step)
{
	return &step->plan->details[step->detail];
}

static inline const struct graph_blocks *plan_layout(const struct plan_step *step,
						     const struct graph_blocks **end)
{
	const struct graph_blocks *first = &step->plan->blocks[plan_detail(step)->layout.first];

	*end = first + plan_detail(step)->layout.count;
	return first;
}

#endif
