/*
 * Partners at doubling distances exchange all the blocks that they have.
 *
 * Source:  Thakur, Rabenseifner and Gropp, "Optimization of collective
 *          communication operations in MPICH".
 * Suits:   short blocks, on a power of two of ranks.
 * Scratch: none, or n if the blocks do not lie end to end.
 * Cost:    log P hops; each rank sends n.  Ranks past a power of two add two hops.
 */
#include "util/lib/coll/algorithm.h"
#include "util/lib/coll/fold.h"

void coll_allgather_recursive_doubling(const struct coll_call *call)
{
	struct coll_fold fold = coll_fold(call);
	uint32_t me = call->group.me;

	if (fold.sits_out) {
		coll_forward_blocks(call, fold.partner, me, me + 1);
	} else {
		coll_keep_own(call);
		if (fold.partner != COLL_NONE)
			coll_recv_blocks(call, fold.partner, call->out, fold.partner,
					 fold.partner + 1);
	}
	for (uint32_t bit = 1; !fold.sits_out && bit < fold.players; bit *= 2) {
		uint32_t member = coll_fold_member(&fold, fold.player ^ bit);
		uint32_t mine = fold.player & -bit, theirs = mine ^ bit;

		coll_forward_blocks(call, member, coll_fold_first(&fold, mine),
				    coll_fold_first(&fold, mine + bit));
		coll_recv_blocks(call, member, call->out, coll_fold_first(&fold, theirs),
				 coll_fold_first(&fold, theirs + bit));
	}
	coll_fold_out(call, &fold, call->out, coll_total_len(call));
}
