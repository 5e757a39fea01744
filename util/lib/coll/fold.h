/*
 * Brings a group down to a power of two, for algorithms that pair members by
 * bits.  The first members form pairs of neighbours, each of which is one player.
 */
#ifndef COLL_FOLD_H
#define COLL_FOLD_H

#include "util/lib/coll/call.h"

struct coll_fold {
	uint32_t players;
	uint32_t rounds; /* log2(players) */
	uint32_t pairs;
	uint32_t root;
	uint32_t player;  /* this member's */
	uint32_t partner; /* the other member of its pair, or COLL_NONE */
	bool sits_out;	  /* the partner plays for it */
};

static inline uint32_t coll_fold_player(const struct coll_fold *fold, uint32_t member)
{
	return member < 2 * fold->pairs ? member / 2 : member - fold->pairs;
}

/* The first member that a player stands for. */
static inline uint32_t coll_fold_first(const struct coll_fold *fold, uint32_t player)
{
	return player + coll_min(player, fold->pairs);
}

/* The member that plays.  The root always does. */
static inline uint32_t coll_fold_member(const struct coll_fold *fold, uint32_t player)
{
	return player == coll_fold_player(fold, fold->root) ? fold->root :
							      coll_fold_first(fold, player);
}

static inline struct coll_fold coll_fold(const struct coll_call *call)
{
	struct coll_fold fold = { .rounds = coll_bits(call->group.size / 2), .root = call->root };
	uint32_t me = call->group.me;

	fold.players = 1U << fold.rounds;
	fold.pairs = call->group.size - fold.players;
	fold.player = coll_fold_player(&fold, me);
	fold.partner = me < 2 * fold.pairs ? me ^ 1 : COLL_NONE;
	fold.sits_out = coll_fold_member(&fold, fold.player) != me;
	return fold;
}

/* Reduces a pair's vectors into work on the one that plays.  Returns where its vector then is. */
static inline struct fisched_place coll_fold_in(const struct coll_call *call,
						const struct coll_fold *fold,
						struct fisched_place work, uint64_t len)
{
	if (fold->partner == COLL_NONE)
		return call->in;
	if (fold->sits_out)
		coll_send_operand(call->b, coll_peer(call, fold->partner), call->in, len);
	else
		coll_recv_operand(call->b, coll_peer(call, fold->partner), work, call->in, len,
				  fold->partner < call->group.me);
	return work;
}

/* Passes the result to the one of a pair that sat out. */
static inline void coll_fold_out(const struct coll_call *call, const struct coll_fold *fold,
				 struct fisched_place result, uint64_t len)
{
	if (fold->sits_out)
		coll_recv(call->b, coll_peer(call, fold->partner), call->out, len);
	else if (fold->partner != COLL_NONE)
		coll_send(call->b, coll_peer(call, fold->partner), result, len);
}

#endif
