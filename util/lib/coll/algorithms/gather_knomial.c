/*
 * Each rank collects the blocks of its subtree, and passes them up as one.
 *
 * Source:  Chan, Heimlich, Purkayastha and van de Geijn, "Collective
 *          communication: theory, practice, and experience", with any radix.
 * Suits:   short blocks on many ranks; as "linear", all others.
 * Scratch: the blocks of its subtree, on an inner rank.
 * Cost:    the tree's depth in hops; the root receives n.
 */
#include "util/lib/coll/algorithm.h"

void coll_gather_knomial(const struct coll_call *call)
{
	struct coll_tree tree = coll_call_tree(call);
	struct coll_branch child;

	if (!coll_is_root(call) && tree.self.hi - tree.self.lo == 1) {
		coll_send(call->b, coll_peer(call, tree.parent), call->in, coll_own_len(call));
		return;
	}
	for (uint32_t slot = 0; slot < tree.slots; slot++)
		if (coll_tree_child(&tree, slot, &child))
			coll_recv_blocks(call, child.member, call->out, child.lo, child.hi);
	coll_copy(call->b, coll_own(call, call->out), call->in, coll_own_len(call));
	if (!coll_is_root(call))
		coll_send_blocks(call, tree.parent, call->out, tree.self.lo, tree.self.hi);
}
