/*
 * The algorithms.  Each file's opening comment has P for the number of ranks, n
 * for the bytes of the whole vector, and b for those of a block.
 */
#ifndef COLL_ALGORITHM_H
#define COLL_ALGORITHM_H

#include "util/lib/coll/call.h"

typedef void coll_algorithm_fn(const struct coll_call *call);

enum coll_algorithm_flags {
	COLL_COMMUTES = 1 << 0,	    /* it combines contributions out of rank order */
	COLL_BY_HOST = 1 << 1,	    /* as above, unless the layout has COLL_HOST_BLOCKS */
	COLL_NEEDS_PACKED = 1 << 2, /* an allgather whose blocks must lie end to end */
	COLL_BY_BLOCK = 1 << 3,	    /* each operation moves one whole block of a table */
	COLL_PADDED = 1 << 4,	    /* as above, but the graph depends on their lengths */
	COLL_TWO_LEVEL = 1 << 5,    /* it is of use only with COLL_SHARED_HOSTS */
};

struct coll_algorithm {
	const char *name;
	coll_algorithm_fn *build;
	uint32_t flags;
	uint32_t radix;
};

/* NULL if the kind has none of that name. */
const struct coll_algorithm *coll_find(enum fisched_coll_kind kind, const char *name);

/* False if the op does not commute, and the algorithm needs it to. */
bool coll_keeps_order(const struct coll_algorithm *algorithm, const struct coll_call *call);

/* By the table of choices alone. */
const struct coll_algorithm *coll_choose(enum fisched_coll_kind kind, const struct coll_call *call);

/* For a whole collective, and not a level of one: by the user's rules first. */
const struct coll_algorithm *coll_choose_whole(const struct coll_call *call);

void coll_run(const struct coll_algorithm *algorithm, const struct coll_call *call);

/* Runs an allgather on blocks laid end to end, in the given order of members or else their own. */
void coll_allgather_packed(const struct coll_call *call, const uint32_t *order,
			   coll_algorithm_fn *build);

coll_algorithm_fn coll_barrier_dissemination;
coll_algorithm_fn coll_barrier_knomial;
coll_algorithm_fn coll_barrier_two_level;

coll_algorithm_fn coll_bcast_knomial;
coll_algorithm_fn coll_bcast_pipeline;
coll_algorithm_fn coll_bcast_scatter_allgather;
coll_algorithm_fn coll_bcast_two_level;

coll_algorithm_fn coll_reduce_knomial;
coll_algorithm_fn coll_reduce_pipeline;
coll_algorithm_fn coll_reduce_rabenseifner;
coll_algorithm_fn coll_reduce_two_level;

coll_algorithm_fn coll_allreduce_direct;
coll_algorithm_fn coll_allreduce_flat;
coll_algorithm_fn coll_allreduce_knomial;
coll_algorithm_fn coll_allreduce_rabenseifner;
coll_algorithm_fn coll_allreduce_recursive_doubling;
coll_algorithm_fn coll_allreduce_ring;
coll_algorithm_fn coll_allreduce_two_level;
coll_algorithm_fn coll_allreduce_two_level_sliced;

coll_algorithm_fn coll_gather_knomial;
coll_algorithm_fn coll_gather_two_level;
coll_algorithm_fn coll_gatherv_two_level;
coll_algorithm_fn coll_scatter_knomial;
coll_algorithm_fn coll_scatter_two_level;
coll_algorithm_fn coll_scatterv_two_level;

coll_algorithm_fn coll_allgather_bruck;
coll_algorithm_fn coll_allgather_direct;
coll_algorithm_fn coll_allgather_knomial;
coll_algorithm_fn coll_allgather_recursive_doubling;
coll_algorithm_fn coll_allgather_ring;
coll_algorithm_fn coll_allgather_two_level;

coll_algorithm_fn coll_alltoall_bruck;
coll_algorithm_fn coll_alltoall_direct;
coll_algorithm_fn coll_alltoall_pairwise;
coll_algorithm_fn coll_alltoall_two_level;
coll_algorithm_fn coll_alltoallv_two_level;

coll_algorithm_fn coll_reduce_scatter_direct;
coll_algorithm_fn coll_reduce_scatter_knomial;
coll_algorithm_fn coll_reduce_scatter_recursive_halving;
coll_algorithm_fn coll_reduce_scatter_ring;
coll_algorithm_fn coll_reduce_scatter_two_level;

coll_algorithm_fn coll_scan_pipeline;
coll_algorithm_fn coll_scan_recursive_doubling;
coll_algorithm_fn coll_exscan_pipeline;
coll_algorithm_fn coll_exscan_recursive_doubling;

coll_algorithm_fn coll_neighbor_direct;

/* The halves of coll_barrier_knomial. */
coll_algorithm_fn coll_barrier_arrive;
coll_algorithm_fn coll_barrier_release;

#endif
