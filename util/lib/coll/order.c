#include "util/lib/coll/order.h"

#include <search.h>

/* How many edges the search for implied ones may follow, for each that it could drop. */
#define SEARCH_BUDGET 64

/* Bytes with one history.  Regions never overlap. */
struct region {
	uint32_t buffer;
	int64_t begin, end;
	uint32_t writer;
	uint32_t readers; /* since the writer: a list whose tail other regions may share */
};

/* Overlapping counts as equal, so a search finds some region that overlaps its key. */
static int compare_regions(const void *left, const void *right)
{
	const struct region *a = left, *b = right;

	if (a->buffer != b->buffer)
		return a->buffer < b->buffer ? -1 : 1;
	return a->end <= b->begin ? -1 : a->begin >= b->end;
}

static struct region untouched(struct fisched_place place, uint64_t len)
{
	return (struct region){ place.buffer, place.offset, place.offset + (int64_t)len, COLL_NONE,
				COLL_NONE };
}

static struct region *first_overlap(const struct coll_order *order, struct region key)
{
	struct region *first = NULL, **found;

	while (key.begin < key.end && (found = tfind(&key, &order->regions, compare_regions))) {
		first = *found;
		key.end = first->begin;
	}
	return first;
}

static struct region *insert(struct coll_order *order, struct region value)
{
	struct region *region = malloc(sizeof(*region));

	if (region) {
		*region = value;
		if (tsearch(region, &order->regions, compare_regions))
			return region;
	}
	free(region);
	order->no_memory = true;
	return NULL;
}

/* Cuts the region in two, and returns the second part. */
static struct region *cut(struct coll_order *order, struct region *region, int64_t at)
{
	struct region tail = *region;

	tail.begin = region->end = at;
	return insert(order, tail);
}

/* A region that starts where the range does and ends within it. */
static struct region *carve(struct coll_order *order, struct region range)
{
	struct region *region = first_overlap(order, range);

	if (!region || region->begin > range.begin) {
		range.end = region ? region->begin : range.end;
		return insert(order, range);
	}
	if (region->begin < range.begin)
		region = cut(order, region, range.begin);
	if (region && region->end > range.end)
		cut(order, region, range.end);
	return region;
}

void coll_order_after(struct coll_order *order, uint32_t op)
{
	if (op < order->nodes.count && !array_append(&order->needed, op))
		order->no_memory = true;
}

void coll_order_access(struct coll_order *order, struct fisched_place place, uint64_t len,
		       bool write)
{
	struct region whole = untouched(place, len), rest = whole, *region;
	uint32_t op = order->nodes.count;

	while (rest.begin < rest.end && (region = carve(order, rest))) {
		struct coll_reader reader = { op, region->readers };

		rest.begin = region->end;
		coll_order_after(order, region->writer);
		if (write) {
			for (uint32_t i = reader.next; i != COLL_NONE;
			     i = order->readers.items[i].next)
				coll_order_after(order, order->readers.items[i].op);
			tdelete(region, &order->regions, compare_regions);
			free(region);
		} else if (array_append(&order->readers, reader)) {
			region->readers = order->readers.count - 1;
		} else {
			order->no_memory = true;
		}
	}
	whole.writer = op;
	if (write && len && !order->no_memory)
		insert(order, whole);
}

uint32_t coll_order_parts(const struct coll_order *order, struct fisched_place place, uint64_t len)
{
	struct region rest = untouched(place, len);
	const struct region *region;
	uint32_t parts = 0;

	for (; (region = first_overlap(order, rest)); parts++)
		rest.begin = region->end;
	return parts;
}

/*
 * Marks the ancestors of the needed operations, since an edge from one of them
 * is implied.  The budget keeps building linear; running out only leaves an edge.
 */
static void mark_ancestors(struct coll_order *order, uint32_t op)
{
	size_t budget = SEARCH_BUDGET * order->needed.count;
	uint32_t oldest = op;

	order->queue.count = 0;
	for (size_t i = 0; i < order->needed.count; i++) {
		uint32_t needed = order->needed.items[i];

		oldest = needed < oldest ? needed : oldest;
		order->no_memory |= !array_append(&order->queue, needed);
	}
	for (size_t i = 0; i < order->queue.count; i++) {
		const struct coll_node *node = &order->nodes.items[order->queue.items[i]];

		for (size_t edge = node->first_edge; edge < node[1].first_edge; edge++) {
			uint32_t before = order->edges.items[edge].before;

			if (!budget--)
				return;
			if (before < oldest || order->nodes.items[before].reached_from == op)
				continue;
			order->nodes.items[before].reached_from = op;
			order->no_memory |= !array_append(&order->queue, before);
		}
	}
}

void coll_order_next(struct coll_order *order)
{
	uint32_t op = order->nodes.count;

	if (!array_append(&order->nodes, (struct coll_node){ order->edges.count, COLL_NONE })) {
		order->no_memory = true;
		return;
	}
	if (order->needed.count > 1)
		mark_ancestors(order, op);
	for (size_t i = 0; i < order->needed.count; i++) {
		uint32_t before = order->needed.items[i];

		if (order->nodes.items[before].reached_from == op)
			continue;
		order->nodes.items[before].reached_from = op;
		if (!array_append(&order->edges, (struct fi_sched_edge){ before, op, 0 }))
			order->no_memory = true;
	}
	order->needed.count = 0;
}

void coll_order_free(struct coll_order *order)
{
	tdestroy(order->regions, free);
	free(order->edges.items);
	free(order->nodes.items);
	free(order->readers.items);
	free(order->needed.items);
	free(order->queue.items);
}
