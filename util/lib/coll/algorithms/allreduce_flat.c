/*
 * Every rank sends its vector to all the others, and each reduces them in rank order.
 *
 * Source:  Ruefenacht, Bull and Booth, "Generalisation of recursive doubling for
 *          allreduce", with one stage.
 * Suits:   short vectors on a few ranks.
 * Scratch: n in place, and n more for a user's op.
 * Cost:    one hop; each rank sends and reduces (P - 1) n.
 */
#include "util/lib/coll/algorithm.h"

void coll_allreduce_flat(const struct coll_call *call)
{
	struct coll_builder *b = call->b;
	struct fisched_place work = coll_same(call->in, call->out) ? coll_scratch(b) : call->out;
	struct fisched_place sum = call->in;
	uint32_t me = call->group.me;

	/* Members 0 and 1 start from their own vector, and the others from that of member 0. */
	for (uint32_t distance = 1; distance < call->group.size; distance++) {
		uint32_t member = coll_ahead(call, distance);

		if (me == 0 && member > 1)
			coll_send(b, coll_peer(call, member), call->in, call->len);
		else
			coll_send_operand(b, coll_peer(call, member), call->in, call->len);
	}
	for (uint32_t member = 0; member < call->group.size; member++) {
		if (member == me && me < 2)
			continue;
		if (member == me)
			coll_reduce(b, work, sum, call->in, call->len);
		else if (member == 0 && me > 1)
			coll_recv(b, coll_peer(call, member), work, call->len);
		else
			coll_recv_operand(b, coll_peer(call, member), work, sum, call->len,
					  member == 0);
		sum = work;
	}
	coll_copy(b, call->out, sum, call->len);
}
