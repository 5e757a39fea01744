/*
 * A gather up a tree, then a broadcast down it.
 *
 * Source:  gather_knomial.c and bcast_knomial.c.
 * Suits:   short blocks on ranks that share cores.
 * Scratch: none, or n if the blocks do not lie end to end.
 * Cost:    twice the tree's depth in hops, and 2 (P - 1) messages in all.
 */
#include "util/lib/coll/algorithm.h"

void coll_allgather_knomial(const struct coll_call *call)
{
	struct coll_call whole = *call;

	coll_gather_knomial(call);
	whole.len = coll_total_len(call);
	coll_bcast_knomial(&whole);
}
