/*
 * Scan and exscan.  Segments follow each other up the ranks, and each adds its part.
 *
 * Source:  Sanders and Traeff, "Parallel prefix (scan) algorithms for MPI" (linear pipeline).
 * Suits:   long vectors on few ranks, and ranks that share cores.
 * Scratch: for scan, a segment for a user's op in place; for exscan n, or 2 n in place.
 * Cost:    P - 2 + segments hops of one segment; each rank reduces n.
 */
#include "util/lib/coll/algorithm.h"

void coll_scan_pipeline(const struct coll_call *call)
{
	struct coll_split segments = coll_segments(call);
	uint32_t me = call->group.me;

	for (uint32_t i = 0; i < segments.parts; i++) {
		struct fisched_block segment = coll_block(&segments, i);
		struct fisched_place in = coll_at(call->in, segment.offset);
		struct fisched_place out = coll_at(call->out, segment.offset);

		if (me)
			coll_recv_operand(call->b, coll_peer(call, me - 1), out, in, segment.len,
					  true);
		if (me + 1 < call->group.size)
			coll_send_operand(call->b, coll_peer(call, me + 1), me ? out : in,
					  segment.len);
	}
	if (!me)
		coll_copy(call->b, call->out, call->in, call->len);
}

void coll_exscan_pipeline(const struct coll_call *call)
{
	struct coll_split segments = coll_segments(call);
	struct fisched_place sums = coll_scratch(call->b), landing = call->out;
	uint32_t me = call->group.me;
	bool sends = me + 1 < call->group.size;

	if (sends && coll_same(call->in, call->out))
		landing = coll_scratch(call->b);
	for (uint32_t i = 0; i < segments.parts; i++) {
		struct fisched_block segment = coll_block(&segments, i);
		struct fisched_place in = coll_at(call->in, segment.offset);
		struct fisched_place below = coll_at(landing, segment.offset);
		struct fisched_place sum = me ? coll_at(sums, segment.offset) : in;

		if (me)
			coll_recv(call->b, coll_peer(call, me - 1), below, segment.len);
		if (me && sends)
			coll_reduce(call->b, sum, below, in, segment.len);
		if (sends)
			coll_send(call->b, coll_peer(call, me + 1), sum, segment.len);
		if (me)
			coll_copy(call->b, coll_at(call->out, segment.offset), below, segment.len);
	}
}
