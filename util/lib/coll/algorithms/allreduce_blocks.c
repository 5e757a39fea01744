/*
 * A reduce-scatter, then an allgather: both around the ring, or both direct.
 *
 * Source:  Patarasuk and Yuan, "Bandwidth optimal all-reduce algorithms for
 *          clusters of workstations".
 * Suits:   long vectors, on any number of ranks up to some dozens.
 * Scratch: b for a user's op.
 * Cost:    2 (P - 1) messages of b a rank, in as many hops for the ring and in two if direct.
 */
#include "util/lib/coll/algorithm.h"

static void by_blocks(const struct coll_call *call, coll_algorithm_fn *reduce_scatter,
		      coll_algorithm_fn *allgather)
{
	struct coll_call phase = *call;

	phase.split = coll_split_evenly(call, call->len, call->group.size);
	phase.work = call->out;
	phase.out = coll_own(&phase, call->out);
	reduce_scatter(&phase);

	phase.in = phase.out;
	phase.out = call->out;
	allgather(&phase);
}

void coll_allreduce_ring(const struct coll_call *call)
{
	by_blocks(call, coll_reduce_scatter_ring, coll_allgather_ring);
}

void coll_allreduce_direct(const struct coll_call *call)
{
	by_blocks(call, coll_reduce_scatter_direct, coll_allgather_direct);
}
