/*
 * Each rank gets the blocks of its subtree as one, and passes on its children's.
 *
 * Source:  Chan, Heimlich, Purkayastha and van de Geijn, "Collective
 *          communication: theory, practice, and experience", with any radix.
 * Suits:   short blocks on many ranks; as "linear", all others.
 * Scratch: the blocks of its subtree, on an inner rank.
 * Cost:    the tree's depth in hops; the root sends n.
 */
#include "util/lib/coll/algorithm.h"

void coll_scatter_knomial(const struct coll_call *call)
{
	struct coll_tree tree = coll_call_tree(call);
	struct coll_branch child;

	if (!coll_is_root(call) && tree.self.hi - tree.self.lo == 1) {
		coll_recv(call->b, coll_peer(call, tree.parent), call->out, coll_own_len(call));
		return;
	}
	if (!coll_is_root(call))
		coll_recv_blocks(call, tree.parent, call->in, tree.self.lo, tree.self.hi);
	for (uint32_t slot = tree.slots; slot--;)
		if (coll_tree_child(&tree, slot, &child))
			coll_send_blocks(call, child.member, call->in, child.lo, child.hi);
	coll_copy(call->b, call->out, coll_own(call, call->in), coll_own_len(call));
}
