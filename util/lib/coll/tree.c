#include "util/lib/coll/tree.h"

static struct coll_branch branch(uint32_t size, uint32_t member, uint64_t width)
{
	uint64_t lo = member - member % width;

	return (struct coll_branch){ member, lo, lo + width < size ? lo + width : size };
}

struct coll_tree coll_tree(uint32_t size, uint32_t radix, uint32_t root, uint32_t member)
{
	struct coll_tree tree = { .size = size, .radix = radix < size ? radix : size };
	uint64_t width = 1;

	for (tree.parent = member; width < size; width *= tree.radix) {
		struct coll_branch run = branch(size, member, width * tree.radix);

		tree.parent = run.lo <= root && root < run.hi ? root : run.lo;
		if (tree.parent != member)
			break;
		tree.slots += tree.radix - 1;
	}
	tree.self = branch(size, member, width);
	return tree;
}

bool coll_tree_child(const struct coll_tree *tree, uint32_t slot, struct coll_branch *child)
{
	uint64_t width = 1, run, digit;

	for (; slot >= tree->radix - 1; slot -= tree->radix - 1)
		width *= tree->radix;
	run = tree->self.member / width;
	digit = run % tree->radix;
	run = slot < digit ? run - 1 - slot : run - digit + slot + 1;
	if (run * width >= tree->size)
		return false;
	*child = branch(tree->size, run * width, width);
	return true;
}
