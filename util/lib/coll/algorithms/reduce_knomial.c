/*
 * Each rank folds in its children's results, one after the other, and passes
 * its own up the tree.
 *
 * Source:  Thakur, Rabenseifner and Gropp, "Optimization of collective
 *          communication operations in MPICH", with any radix.
 * Suits:   short vectors; as "linear", any on ranks that share cores.
 * Scratch: n on inner ranks, and n more for a user's op.
 * Cost:    the tree's depth in hops; the root reduces n for each of its children.
 */
#include "util/lib/coll/algorithm.h"

void coll_reduce_knomial(const struct coll_call *call)
{
	struct coll_tree tree = coll_call_tree(call);
	struct fisched_place sum = call->in;
	struct coll_branch child;

	for (uint32_t slot = 0; slot < tree.slots; slot++) {
		if (!coll_tree_child(&tree, slot, &child))
			continue;
		coll_recv_operand(call->b, coll_peer(call, child.member), call->out, sum, call->len,
				  child.member < call->group.me);
		sum = call->out;
	}
	if (coll_is_root(call))
		coll_copy(call->b, call->out, sum, call->len);
	else
		coll_send_operand(call->b, coll_peer(call, tree.parent), sum, call->len);
}
