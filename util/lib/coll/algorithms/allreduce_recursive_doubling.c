/*
 * Partners at doubling distances exchange and reduce whole vectors.
 *
 * Source:  Thakur, Rabenseifner and Gropp, "Optimization of collective
 *          communication operations in MPICH".
 * Suits:   short vectors, and any on two ranks.
 * Scratch: none for two ranks out of place; otherwise n, or 2 n in place.
 * Cost:    log P hops of n.  Ranks past a power of two add two.
 */
#include "util/lib/coll/algorithm.h"
#include "util/lib/coll/fold.h"

void coll_allreduce_recursive_doubling(const struct coll_call *call)
{
	struct coll_fold fold = coll_fold(call);
	struct coll_relay sum = coll_relay_start(call, fold.rounds + (fold.partner != COLL_NONE));

	if (fold.partner != COLL_NONE) {
		coll_relay_step(&sum, false);
		coll_fold_in(call, &fold, sum.now, call->len);
	}
	for (uint32_t bit = 1; !fold.sits_out && bit < fold.players; bit *= 2) {
		uint32_t member = coll_fold_member(&fold, fold.player ^ bit);

		coll_send_operand(call->b, coll_peer(call, member), sum.now, call->len);
		coll_relay_combine(call, &sum, member, true);
	}
	coll_fold_out(call, &fold, sum.now, call->len);
	if (!fold.sits_out)
		coll_copy(call->b, call->out, sum.now, call->len);
}
