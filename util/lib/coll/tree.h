/*
 * K-nomial trees whose every subtree is a range of members, for any root: of
 * each aligned run of radix^level members, the root leads its own, and the first
 * member any other.  So data needs no rotating, and a reduction keeps rank order.
 */
#ifndef COLL_TREE_H
#define COLL_TREE_H

#include <stdbool.h>
#include <stdint.h>

/* A radix that makes every member a child of the root. */
#define COLL_LINEAR UINT32_MAX

/* A member and its subtree, [lo, hi). */
struct coll_branch {
	uint32_t member;
	uint32_t lo, hi;
};

struct coll_tree {
	uint32_t size, radix;
	struct coll_branch self;
	uint32_t parent; /* the root is its own */
	uint32_t slots;	 /* each may hold a child */
};

struct coll_tree coll_tree(uint32_t size, uint32_t radix, uint32_t root, uint32_t member);

/*
 * False if the slot is empty.  Small subtrees come first, and each one borders
 * on the range that the member and the earlier ones cover.
 */
bool coll_tree_child(const struct coll_tree *tree, uint32_t slot, struct coll_branch *child);

#endif
