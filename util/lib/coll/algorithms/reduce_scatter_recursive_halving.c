/*
 * Partners at halving distances each take over the blocks on their own side.
 * That is out of rank order.
 *
 * Source:  Thakur, Rabenseifner and Gropp, "Optimization of collective
 *          communication operations in MPICH".
 * Suits:   short blocks, and very many ranks.
 * Scratch: n / 2, or n past a power of two, or none in place; as much again for a user's op.
 * Cost:    log P hops; each rank sends and reduces n.  Ranks past a power of two add two hops.
 */
#include "util/lib/coll/algorithm.h"
#include "util/lib/coll/fold.h"

static struct fisched_block blocks_of(const struct coll_call *call, const struct coll_fold *fold,
				      uint32_t player, uint32_t count)
{
	return coll_blocks(&call->split, coll_fold_first(fold, player),
			   coll_fold_first(fold, player + count));
}

void coll_reduce_scatter_recursive_halving(const struct coll_call *call)
{
	struct coll_fold fold = coll_fold(call);
	struct fisched_place work = call->work.buffer ? call->work : coll_scratch(call->b);
	struct fisched_place sum = coll_fold_in(call, &fold, work, coll_total_len(call));

	if (fold.sits_out) {
		coll_recv(call->b, coll_peer(call, fold.partner), call->out, coll_own_len(call));
		return;
	}
	for (uint32_t bit = fold.players / 2; bit; bit /= 2) {
		uint32_t peer = coll_peer(call, coll_fold_member(&fold, fold.player ^ bit));
		struct fisched_block kept = blocks_of(call, &fold, fold.player & -bit, bit);
		struct fisched_block given =
			blocks_of(call, &fold, (fold.player & -bit) ^ bit, bit);

		/* The last round of a player that is one rank lands in the output. */
		if (bit == 1 && fold.partner == COLL_NONE)
			work = coll_at(call->out, -kept.offset);
		coll_send_operand(call->b, peer, coll_at(sum, given.offset), given.len);
		coll_recv_operand(call->b, peer, coll_at(work, kept.offset),
				  coll_at(sum, kept.offset), kept.len, fold.player & bit);
		sum = work;
	}
	if (fold.partner != COLL_NONE)
		coll_send_blocks(call, fold.partner, sum, fold.partner, fold.partner + 1);
	coll_copy(call->b, call->out, coll_own(call, sum), coll_own_len(call));
}
