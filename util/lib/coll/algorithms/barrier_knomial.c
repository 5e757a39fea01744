/*
 * Arrivals go up a tree, and the release comes down it.
 *
 * Source:  Mellor-Crummey and Scott, "Algorithms for scalable synchronization on
 *          shared-memory multiprocessors".
 * Suits:   ranks that share cores, where the number of messages counts.
 * Scratch: none.
 * Cost:    twice the tree's depth in hops, and 2 (P - 1) messages in all.
 */
#include "util/lib/coll/algorithm.h"

void coll_barrier_arrive(const struct coll_call *call)
{
	struct coll_tree tree = coll_call_tree(call);
	struct coll_branch child;

	for (uint32_t slot = 0; slot < tree.slots; slot++)
		if (coll_tree_child(&tree, slot, &child))
			coll_wait(call->b, coll_peer(call, child.member));
	if (!coll_is_root(call))
		coll_signal(call->b, coll_peer(call, tree.parent));
}

void coll_barrier_release(const struct coll_call *call)
{
	struct coll_tree tree = coll_call_tree(call);
	struct coll_branch child;

	if (!coll_is_root(call))
		coll_wait(call->b, coll_peer(call, tree.parent));
	for (uint32_t slot = tree.slots; slot--;)
		if (coll_tree_child(&tree, slot, &child))
			coll_signal(call->b, coll_peer(call, child.member));
}

void coll_barrier_knomial(const struct coll_call *call)
{
	coll_barrier_arrive(call);
	coll_barrier_release(call);
}
