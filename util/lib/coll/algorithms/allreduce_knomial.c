/*
 * A reduce up a tree, then a broadcast down it.
 *
 * Source:  reduce_knomial.c and bcast_knomial.c.
 * Suits:   ranks that share cores, where the number of messages counts.
 * Scratch: n for a user's op.
 * Cost:    twice the tree's depth in hops, and 2 (P - 1) messages of n in all.
 */
#include "util/lib/coll/algorithm.h"

void coll_allreduce_knomial(const struct coll_call *call)
{
	coll_reduce_knomial(call);
	coll_bcast_knomial(call);
}
