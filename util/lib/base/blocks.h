/* Lists of strided blocks, as fi_sched_layout_open takes them. */
#ifndef BASE_BLOCKS_H
#define BASE_BLOCKS_H

#include <rdma/fi_sched.h>

#include "util/lib/base/array.h"

struct block_list {
	ARRAY_OF(struct fi_sched_blocks);
};

/* Makes a single block part of the ones before it, if it continues them. */
static inline bool blocks_extend(struct fi_sched_blocks *last, const struct fi_sched_blocks *next)
{
	size_t distance = (size_t)next->offset - (size_t)last->offset;

	if (next->count > 1 || next->inner != last->inner)
		return false;
	if (!last->inner && last->count == 1 && distance == last->len) {
		last->len += next->len;
		return true;
	}
	if (last->len != next->len ||
	    (last->count > 1 && distance != last->count * (size_t)last->stride))
		return false;
	if (last->count++ == 1)
		last->stride = (ptrdiff_t)distance;
	return true;
}

/* Adds to the layout that starts at entry `first`, in few entries.  False if memory ran out. */
static inline bool blocks_append(struct block_list *list, uint32_t first,
				 struct fi_sched_blocks next)
{
	if (!next.len || !next.count)
		return true;
	if (!next.inner && next.stride == (ptrdiff_t)next.len) {
		next.len *= next.count;
		next.count = 1;
	}
	return (list->count > first && blocks_extend(array_end(list) - 1, &next)) ||
	       array_append(list, next);
}

#endif
