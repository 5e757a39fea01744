/* What a plan holds, and the calls that only libfisched's own parts may make. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include <stdbool.h>

#include <fisched/plan.h>

#include "util/lib/graph/extras.h"

/* An operation of the graph, and the command that stands for it. */
struct plan_step {
	struct fi_context command;
	struct fisched_plan *plan;
	fi_addr_t peer;
	bool may_await_match; /* it is a send that cannot hang by that */
	uint32_t detail;      /* its index, if the operation has one */
	struct fisched_op op; /* its offsets and its length count the plan's units */
};

struct plan_buffer {
	struct fi_sched_region region; /* its length matters only to GRAPH_OP_WHOLE */
	bool has_region;
	bool is_fixed; /* the caller cannot move it */
	bool moved;    /* its commands have yet to be updated */
	bool is_scratch;
	int64_t begin, end; /* of scratch, in units */
};

/* As fisched_reduce_fn, for operands that may have layouts. */
typedef int (*plan_reduce_fn)(void *arg, const struct fi_sched_region *out,
			      const struct fi_sched_region *left,
			      const struct fi_sched_region *right);

struct fisched_plan {
	struct fid_sched *sched;
	struct fid_ep *ep;
	const struct fi_ops_sched_ep *ops; /* finding them would be a fifth of an update */
	fisched_reduce_fn reduce;
	plan_reduce_fn reduce_regions; /* in its place, if set */
	void *reduce_arg;
	uint64_t reduce_flags;
	struct plan_step *steps;
	struct graph_detail *details;
	void *scratch;
	size_t scratch_size;
	size_t footprint;
	uint64_t unit;	       /* in bytes */
	uint64_t scratch_unit; /* the largest that the scratch has room for */
	uint32_t num_steps;
	uint32_t num_buffers;	      /* of the graph */
	bool is_stale;		      /* some buffer has moved */
	struct plan_buffer buffers[]; /* by id, and two more for transfers that name none */
};

/* As fisched_plan_create, with no buffers yet.  `reduce` may be NULL. */
int plan_create(const struct fisched_graph *graph, const struct fisched_plan_attr *attr,
		plan_reduce_fn reduce, struct fisched_plan **plan);

static inline bool region_equals(const struct fi_sched_region *a, const struct fi_sched_region *b)
{
	return a->buf == b->buf && a->len == b->len && a->layout == b->layout &&
	       a->offset == b->offset;
}

/* Between runs, these two change a plan's memory, and plan_refresh then updates its commands. */

static inline void plan_move(struct fisched_plan *plan, uint32_t id,
			     const struct fi_sched_region *region)
{
	struct plan_buffer *buffer = &plan->buffers[id];

	if (buffer->is_fixed || (buffer->has_region && region_equals(&buffer->region, region)))
		return;
	buffer->region = *region;
	buffer->has_region = buffer->moved = plan->is_stale = true;
}

/* For a plan whose graph had a unit. */
int plan_set_unit(struct fisched_plan *plan, uint64_t unit);
int plan_refresh(struct fisched_plan *plan);

/*
 * Between runs, changes a send or a receive that graph_send or graph_recv made.  Unless its `data`
 * is 0, a send carries that as CQ data.  The tag stays.
 */
int plan_update(struct fisched_plan *plan, uint32_t index, struct fi_sched_msg msg);

static inline int plan_query_recv(struct fisched_plan *plan, uint32_t index,
				  struct fi_sched_recv_info *info)
{
	return plan->ops->query_recv(plan->ep, &plan->steps[index].command, info);
}

/* The rest is for the files of this folder. */

/* Prepares the step's command, or updates it to where its buffers are now. */
int plan_prepare(struct plan_step *step);
/* In its place, and only once, for GRAPH_OP_LAYOUT.  `blocks` are the graph's. */
int plan_prepare_layout(struct plan_step *step, const struct fi_sched_blocks *blocks);

#endif
