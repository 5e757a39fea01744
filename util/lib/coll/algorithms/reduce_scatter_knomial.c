/*
 * A reduce up a tree, then a scatter down it.
 *
 * Source:  reduce_knomial.c and scatter_knomial.c.
 * Suits:   short blocks, in rank order or on ranks that share cores.
 * Scratch: n on inner ranks, or none in place; n more for a user's op.
 * Cost:    twice the tree's depth in hops, and 2 (P - 1) messages in all.
 */
#include "util/lib/coll/algorithm.h"

void coll_reduce_scatter_knomial(const struct coll_call *call)
{
	struct coll_call phase = *call;

	phase.out = call->work.buffer ? call->work : coll_scratch(call->b);
	phase.len = coll_total_len(call);
	coll_reduce_knomial(&phase);

	phase.in = phase.out;
	phase.out = call->out;
	coll_scatter_knomial(&phase);
}
