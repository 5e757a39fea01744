/*
 * Segments follow each other along the ring that starts at the root.
 *
 * Source:  folklore, as the chain or linear pipeline.
 * Suits:   long vectors on few ranks.
 * Scratch: none.
 * Cost:    P - 2 + segments hops of one segment; each rank sends n.
 */
#include "util/lib/coll/algorithm.h"

void coll_bcast_pipeline(const struct coll_call *call)
{
	struct coll_split segments = coll_segments(call);
	uint32_t next = coll_ahead(call, 1);

	for (uint32_t i = 0; i < segments.parts; i++) {
		struct fisched_block segment = coll_block(&segments, i);
		struct fisched_place place = coll_at(call->out, segment.offset);

		if (!coll_is_root(call))
			coll_recv(call->b, coll_peer(call, coll_behind(call, 1)), place,
				  segment.len);
		if (next != call->root)
			coll_send(call->b, coll_peer(call, next), place, segment.len);
	}
}
