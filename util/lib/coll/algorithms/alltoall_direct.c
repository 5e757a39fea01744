/*
 * Every block goes straight to its rank: all at once, or in rounds of pairs,
 * where a rank sends only when it has received in the round before.
 *
 * Source:  Thakur, Rabenseifner and Gropp, "Optimization of collective
 *          communication operations in MPICH".
 * Suits:   all at once, up to some hundred ranks; in pairs, long blocks on more.
 * Scratch: in place, n if all at once and 2 b in pairs.
 * Cost:    P - 1 messages of b a rank, in one hop or in P.
 */
#include "util/lib/coll/algorithm.h"

static void send_block(const struct coll_call *call, uint32_t member, bool paced)
{
	struct fisched_block block = coll_block(&call->in_split, member);

	(paced ? coll_send_paced : coll_send)(call->b, coll_peer(call, member),
					      coll_at(call->in, block.offset), block.len);
}

/* In place, the block waits aside until the one that it replaces has left. */
static uint64_t recv_block(const struct coll_call *call, uint32_t member,
			   struct fisched_place aside)
{
	struct fisched_block block = coll_block(&call->split, member);
	struct fisched_place place = coll_at(call->out, block.offset);
	struct fisched_place landing = coll_same(call->in, call->out) ? aside : place;

	coll_recv(call->b, coll_peer(call, member), landing, block.len);
	coll_copy(call->b, place, landing, block.len);
	return block.len;
}

static void keep_block(const struct coll_call *call)
{
	struct fisched_block block = coll_block(&call->in_split, call->group.me);

	coll_copy(call->b, coll_own(call, call->out), coll_at(call->in, block.offset), block.len);
}

void coll_alltoall_direct(const struct coll_call *call)
{
	struct fisched_place aside = coll_scratch(call->b);

	for (uint32_t distance = 1; distance < call->group.size; distance++)
		send_block(call, coll_ahead(call, distance), false);
	for (uint32_t distance = 1; distance < call->group.size; distance++)
		aside = coll_at(aside, recv_block(call, coll_behind(call, distance), aside));
	keep_block(call);
}

void coll_alltoall_pairwise(const struct coll_call *call)
{
	struct fisched_place aside[2];
	uint32_t size = call->group.size, me = call->group.me;

	aside[0] = coll_scratch(call->b);
	aside[1] = coll_scratch(call->b);
	/* The members of a pair add up to the round's number. */
	for (uint32_t round = 0; round < size; round++) {
		uint32_t member = (round + size - me) % size;

		if (member == me)
			continue;
		send_block(call, member, true);
		recv_block(call, member, aside[round % 2]);
	}
	keep_block(call);
}
