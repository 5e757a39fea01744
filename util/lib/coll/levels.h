/* A call, as one within this rank's host and one among a leader from each host. */
#ifndef COLL_LEVELS_H
#define COLL_LEVELS_H

#include "util/lib/coll/algorithm.h"

struct coll_levels {
	struct coll_call host, leaders;
	bool leads;
};

/* The call among the members of this one's host. */
struct coll_call coll_on_host(const struct coll_call *call);

/* A host's leader is the root or its lowest rank. */
struct coll_levels coll_levels_of(const struct coll_call *call);

/* By the algorithm that the table chooses for it. */
static inline void coll_run_level(enum fisched_coll_kind kind, const struct coll_call *call)
{
	coll_run(coll_choose(kind, call), call);
}

/*
 * For a vector whose blocks lie in the order of the hosts: gives the host its ranks' blocks, and
 * the leaders one block for each host.  Unless the call's own vector is in that order, this is
 * one that coll_sort_by_host makes.  Returns a table to be freed, or NULL.
 */
struct fisched_block *coll_split_levels(struct coll_levels *levels, const struct coll_call *call,
					bool is_sorted);

/* Copies a vector of the call's blocks into the order of the hosts, or back. */
void coll_sort_by_host(const struct coll_call *call, struct fisched_place to,
		       struct fisched_place from);
void coll_sort_by_rank(const struct coll_call *call, struct fisched_place to,
		       struct fisched_place from);

static inline bool coll_is_sorted_by_host(const struct coll_call *call)
{
	return call->group.shape.traits & COLL_HOST_BLOCKS;
}

#endif
