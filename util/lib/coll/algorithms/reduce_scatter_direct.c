/*
 * Every rank sends each block straight to its owner, who folds in first the
 * lower ranks, downwards, and then the higher ones, which keeps rank order.
 *
 * Source:  Thakur, Rabenseifner and Gropp, "Optimization of collective
 *          communication operations in MPICH" (pairwise exchange), without rounds.
 * Suits:   a few ranks, ranks that share cores, and long blocks in rank order.
 * Scratch: b for a user's op.
 * Cost:    one hop; each rank sends and reduces P - 1 messages of b.
 */
#include "util/lib/coll/algorithm.h"

void coll_reduce_scatter_direct(const struct coll_call *call)
{
	struct fisched_place sum = coll_own(call, call->in);
	uint32_t me = call->group.me;

	for (uint32_t i = 1; i < call->group.size; i++) {
		uint32_t owner = coll_ahead(call, i), source = i <= me ? me - i : i;
		struct fisched_block block = coll_block(&call->split, owner);

		coll_send_operand(call->b, coll_peer(call, owner), coll_at(call->in, block.offset),
				  block.len);
		coll_recv_operand(call->b, coll_peer(call, source), call->out, sum,
				  coll_own_len(call), source < me);
		sum = call->out;
	}
	coll_copy(call->b, call->out, sum, coll_own_len(call));
}
