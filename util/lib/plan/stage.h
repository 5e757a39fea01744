/* Lowers layouts that are too fine for iovecs to contiguous stages, with copies in and out. */
#ifndef PLAN_STAGE_H
#define PLAN_STAGE_H

#include "util/lib/plan/internal.h"

/*
 * The last change to a graph before it becomes a plan.  Its transfers with layouts must have no
 * edges, and tags that tell them apart.  iov_limit is the endpoint's.
 */
void plan_stage(struct fisched_graph *graph, size_t iov_limit);

/* The caller's thread makes these copies, which is quicker than a call command. */
static inline void plan_copy_stages(const struct fisched_plan *plan, uint32_t way)
{
	for (uint32_t i = plan->num_commands; i < plan->num_steps; i++) {
		if (plan->steps[i].op.flags & way)
			plan_copy_layout(NULL, &plan->steps[i]);
	}
}

/* Before each run. */
static inline void plan_pack(const struct fisched_plan *plan)
{
	plan_copy_stages(plan, GRAPH_OP_GATHER);
}

/* After each run that succeeds. */
static inline void plan_unpack(const struct fisched_plan *plan)
{
	plan_copy_stages(plan, GRAPH_OP_SCATTER);
}

#endif
