/* Overlap is found by address and block by block: arrays may alias, and pieces may interleave. */
#include <inttypes.h>

#include "util/lib/pattern/moves.h"

struct interval {
	uintptr_t begin, end;
	const struct move *move;
};

struct intervals {
	ARRAY_OF(struct interval);
};

static struct interval block_of(const struct move *move, size_t index)
{
	uintptr_t begin = (uintptr_t)move->mine.at + index * move->mine.stride;

	return (struct interval){ begin, begin + move->mine.len, move };
}

static int compare_begins(const void *left, const void *right)
{
	const struct interval *a = left, *b = right;

	return (a->begin > b->begin) - (a->begin < b->begin);
}

/* Among intervals that do not overlap each other, 0 means that the two do. */
static int compare_disjoint(const void *left, const void *right)
{
	const struct interval *a = left, *b = right;

	return (a->begin >= b->end) - (a->end <= b->begin);
}

/* Names the first byte that a destination shares with another block. */
static int refuse(struct member *member, const struct interval *target,
		  const struct interval *other)
{
	const struct move *move = target->move;
	uint64_t offset = move->piece.ends[TO].offset +
			  (MAX(target->begin, other->begin) - (uintptr_t)move->mine.at);

	if (other->move->side == TO)
		return member_fail(
			member, -FI_EINVAL,
			"overlapping destinations: pieces from ranks %u and %u both write "
			"offset %" PRIu64 " of array %" PRIu64,
			MIN(move->peer, other->move->peer), MAX(move->peer, other->move->peer),
			offset, move->piece.ends[TO].array);
	return member_fail(
		member, -FI_EINVAL,
		"a destination overlaps a source: a piece from rank %u writes offset %" PRIu64
		" of array %" PRIu64 ", which a piece for rank %u reads",
		move->peer, offset, move->piece.ends[TO].array, other->move->peer);
}

static int sort_targets(const struct moves *moves, struct member *member, struct intervals *targets)
{
	struct interval *sorted;

	array_for_each (move, moves) {
		for (size_t i = 0; move->side == TO && i < move->mine.count; i++) {
			if (!array_append(targets, block_of(move, i)))
				return member_no_memory(member);
		}
	}
	sorted = targets->items;
	if (!sorted)
		return 0;
	qsort(sorted, targets->count, sizeof(*sorted), compare_begins);
	for (size_t i = 1; i < targets->count; i++) {
		if (sorted[i].begin < sorted[i - 1].end)
			return refuse(member, &sorted[i - 1], &sorted[i]);
	}
	return 0;
}

static const struct interval *find_target(const struct intervals *targets,
					  const struct interval *key)
{
	return bsearch(key, targets->items, targets->count, sizeof(*key), compare_disjoint);
}

static int check_source(const struct move *move, struct member *member,
			const struct intervals *targets)
{
	struct interval whole = block_of(move, 0);

	whole.end = whole.begin + blocks_span(&move->mine);
	if (!find_target(targets, &whole))
		return 0;
	for (size_t i = 0; i < move->mine.count; i++) {
		struct interval block = block_of(move, i);
		const struct interval *target = find_target(targets, &block);

		if (target)
			return refuse(member, target, &block);
	}
	return 0;
}

int moves_check_overlap(const struct moves *moves, struct member *member)
{
	struct intervals targets = { 0 };
	int ret = sort_targets(moves, member, &targets);

	array_for_each (move, moves) {
		if (!ret && targets.count && move->side == FROM)
			ret = check_source(move, member, &targets);
	}
	array_free(&targets);
	return ret;
}
