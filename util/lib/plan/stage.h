/* Lowers layouts that are too fine for iovecs to contiguous stages, with copies in and out. */
#ifndef PLAN_STAGE_H
#define PLAN_STAGE_H

#include "util/lib/plan/internal.h"

/*
 * The last change to a graph before it becomes a plan.  Its transfers with layouts must have no
 * edges, and tags that tell them apart.  iov_limit is the endpoint's.
 */
void plan_stage(struct fisched_graph *graph, size_t iov_limit);

/*
 * The copies that the caller's thread makes, which is quicker than a call command: one before each
 * run of such a plan, and one after each that succeeds.
 */
void plan_pack(const struct fisched_plan *plan);
void plan_unpack(const struct fisched_plan *plan);

#endif
