/*
 * Each block goes once around the ring, ending at its owner, and every rank adds
 * its part.  That is out of rank order.
 *
 * Source:  Patarasuk and Yuan, "Bandwidth optimal all-reduce algorithms for
 *          clusters of workstations".
 * Suits:   long blocks.
 * Scratch: 2 b, or none in place; b more for a user's op.
 * Cost:    P - 1 hops of b.
 */
#include "util/lib/coll/algorithm.h"

void coll_reduce_scatter_ring(const struct coll_call *call)
{
	struct fisched_block block = coll_block(&call->split, coll_behind(call, 1));
	struct fisched_place sum = coll_at(call->in, block.offset), spare[2];

	spare[0] = coll_scratch(call->b);
	spare[1] = coll_scratch(call->b);
	for (uint32_t distance = 2; distance <= call->group.size; distance++) {
		coll_send_operand(call->b, coll_peer(call, coll_ahead(call, 1)), sum, block.len);

		block = coll_block(&call->split, coll_behind(call, distance));
		if (distance == call->group.size)
			sum = call->out;
		else if (call->work.buffer)
			sum = coll_at(call->work, block.offset);
		else
			sum = spare[distance % 2];
		coll_recv_operand(call->b, coll_peer(call, coll_behind(call, 1)), sum,
				  coll_at(call->in, block.offset), block.len, true);
	}
	coll_copy(call->b, call->out, sum, block.len);
}
