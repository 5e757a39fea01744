/*
 * Segments follow each other along the ring that ends at the root, and each
 * rank adds its part.  That is out of rank order for most roots.
 *
 * Source:  the pipelined broadcast of bcast_pipeline.c, reversed.
 * Suits:   long vectors on few ranks.
 * Scratch: n on all ranks but the ends.
 * Cost:    P - 2 + segments hops of one segment; each rank reduces n.
 */
#include "util/lib/coll/algorithm.h"

void coll_reduce_pipeline(const struct coll_call *call)
{
	struct coll_split segments = coll_segments(call);
	uint32_t previous = coll_behind(call, 1);

	for (uint32_t i = 0; i < segments.parts; i++) {
		struct fisched_block segment = coll_block(&segments, i);
		struct fisched_place sum = coll_at(call->in, segment.offset);
		struct fisched_place out = coll_at(call->out, segment.offset);

		if (previous != call->root) {
			coll_recv_operand(call->b, coll_peer(call, previous), out, sum, segment.len,
					  true);
			sum = out;
		}
		if (coll_is_root(call))
			coll_copy(call->b, out, sum, segment.len);
		else
			coll_send_operand(call->b, coll_peer(call, coll_ahead(call, 1)), sum,
					  segment.len);
	}
}
