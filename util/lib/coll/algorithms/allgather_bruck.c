/*
 * Each rank doubles the run of blocks that starts at its own, from the rank
 * where that run ends.  Blocks go straight to their place, with no rotation, so
 * a run that wraps around is two messages.
 *
 * Source:  Bruck, Ho, Kipnis, Upfal and Weathersby, "Efficient algorithms for
 *          all-to-all communications in multiport message-passing systems".
 * Suits:   short blocks, and very many ranks.
 * Scratch: none, or n if the blocks do not lie end to end.
 * Cost:    log P hops, rounded up; each rank sends n.
 */
#include "util/lib/coll/algorithm.h"

static void move(const struct coll_call *call, uint32_t from, uint32_t to, uint32_t lo, uint32_t hi)
{
	if (from == call->group.me)
		coll_forward_blocks(call, to, lo, hi);
	else
		coll_recv_blocks(call, from, call->out, lo, hi);
}

/* This member's end of passing on the count blocks that start at the sender's own. */
static void pass(const struct coll_call *call, uint32_t from, uint32_t to, uint32_t count)
{
	uint32_t size = call->group.size, end = coll_min(from + count, size);
	const uint32_t runs[2][2] = { { from, end }, { 0, from + count - end } };
	struct coll_branch held = { 0 };

	if (call->scattered)
		held = coll_tree(size, 2, call->root, to).self;
	for (int i = 0; i < 2; i++) {
		move(call, from, to, runs[i][0], coll_min(runs[i][1], held.lo));
		move(call, from, to, runs[i][0] > held.hi ? runs[i][0] : held.hi, runs[i][1]);
	}
}

void coll_allgather_bruck(const struct coll_call *call)
{
	coll_keep_own(call);
	for (uint32_t distance = 1; distance < call->group.size; distance *= 2) {
		uint32_t count = coll_min(distance, call->group.size - distance);

		pass(call, call->group.me, coll_behind(call, distance), count);
		pass(call, coll_ahead(call, distance), call->group.me, count);
	}
}
