/*
 * Reduce and allreduce.  Partners at doubling distances halve the vector between
 * them, which keeps rank order; the same exchanges in reverse collect the results.
 *
 * Source:  Rabenseifner, "Optimization of collective reduction operations".
 * Suits:   long vectors on many ranks, best a power of two.
 * Scratch: none for allreduce; up to n off the root for reduce; n / 2 for a user's op.
 * Cost:    2 log P hops; each rank sends 2 n and reduces n.  Ranks past a power
 *          of two add two hops of n.
 */
#include "util/lib/coll/algorithm.h"
#include "util/lib/coll/fold.h"

struct halves {
	uint32_t peer;
	struct fisched_block kept, given;
};

#define MAX_ROUNDS 32

/* Leaves this player's share of the result in the output. */
static void halve(const struct coll_call *call, const struct coll_fold *fold,
		  struct fisched_place sum, struct halves *rounds)
{
	struct fisched_block share = { 0, call->len };

	for (uint32_t i = 0; i < fold->rounds; i++) {
		struct coll_split split = coll_split_evenly(call, share.len, 2);
		uint32_t upper = fold->player >> i & 1;
		struct halves *round = &rounds[i];

		round->peer = coll_peer(call, coll_fold_member(fold, fold->player ^ 1U << i));
		round->kept = coll_block(&split, upper);
		round->given = coll_block(&split, !upper);
		round->kept.offset += share.offset;
		round->given.offset += share.offset;
		share = round->kept;

		coll_send_operand(call->b, round->peer, coll_at(sum, round->given.offset),
				  round->given.len);
		coll_recv_operand(call->b, round->peer, coll_at(call->out, share.offset),
				  coll_at(sum, share.offset), share.len, upper);
		sum = call->out;
	}
	coll_copy(call->b, call->out, sum, call->len);
}

static void rabenseifner(const struct coll_call *call, const struct coll_fold *fold, bool to_all)
{
	uint32_t from_root = fold->player ^ coll_fold_player(fold, call->root);
	struct fisched_place sum = coll_fold_in(call, fold, call->out, call->len);
	struct halves rounds[MAX_ROUNDS];

	if (fold->sits_out)
		return;
	halve(call, fold, sum, rounds);
	for (uint32_t i = fold->rounds; i--;) {
		const struct halves *round = &rounds[i];

		if (to_all || from_root >> i == 1)
			coll_send(call->b, round->peer, coll_at(call->out, round->kept.offset),
				  round->kept.len);
		if (to_all || from_root >> i == 0)
			coll_recv(call->b, round->peer, coll_at(call->out, round->given.offset),
				  round->given.len);
	}
}

void coll_reduce_rabenseifner(const struct coll_call *call)
{
	struct coll_fold fold = coll_fold(call);

	rabenseifner(call, &fold, false);
}

void coll_allreduce_rabenseifner(const struct coll_call *call)
{
	struct coll_fold fold = coll_fold(call);

	rabenseifner(call, &fold, true);
	coll_fold_out(call, &fold, call->out, call->len);
}
