/*
 * Each rank passes to the next the block that it has just received.
 *
 * Source:  Thakur, Rabenseifner and Gropp, "Optimization of collective
 *          communication operations in MPICH".
 * Suits:   long blocks.
 * Scratch: none.
 * Cost:    P - 1 hops of b.
 */
#include "util/lib/coll/algorithm.h"

void coll_allgather_ring(const struct coll_call *call)
{
	for (uint32_t step = 1; step < call->group.size; step++) {
		uint32_t sent = coll_behind(call, step - 1), received = coll_behind(call, step);

		coll_forward_blocks(call, coll_ahead(call, 1), sent, sent + 1);
		coll_recv_blocks(call, coll_behind(call, 1), call->out, received, received + 1);
	}
	coll_keep_own(call);
}
