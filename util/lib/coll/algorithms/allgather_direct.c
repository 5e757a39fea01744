/*
 * Every rank sends its block to all the others at once.
 *
 * Source:  the definition.
 * Suits:   a few ranks, and ranks that share cores.
 * Scratch: none.
 * Cost:    one hop; each rank sends P - 1 messages of b.
 */
#include "util/lib/coll/algorithm.h"

void coll_allgather_direct(const struct coll_call *call)
{
	for (uint32_t distance = 1; distance < call->group.size; distance++) {
		uint32_t source = coll_behind(call, distance);

		coll_send(call->b, coll_peer(call, coll_ahead(call, distance)), call->in,
			  coll_own_len(call));
		coll_recv_blocks(call, source, call->out, source, source + 1);
	}
	coll_keep_own(call);
}
