/*
 * The vector goes down a tree, to the largest subtrees first.
 *
 * Source:  Thakur, Rabenseifner and Gropp, "Optimization of collective
 *          communication operations in MPICH", with any radix.
 * Suits:   short vectors; as "linear", any on ranks that share cores.
 * Scratch: none.
 * Cost:    the tree's depth in hops; the root sends n to each of its children.
 */
#include "util/lib/coll/algorithm.h"

void coll_bcast_knomial(const struct coll_call *call)
{
	struct coll_tree tree = coll_call_tree(call);
	struct coll_branch child;

	if (!coll_is_root(call))
		coll_recv(call->b, coll_peer(call, tree.parent), call->out, call->len);
	coll_share(call->b, call->out, call->len, tree.slots);
	for (uint32_t slot = tree.slots; slot--;)
		if (coll_tree_child(&tree, slot, &child))
			coll_send(call->b, coll_peer(call, child.member), call->out, call->len);
}
