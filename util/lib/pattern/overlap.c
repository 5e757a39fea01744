/* Overlap is found by address and block by block: arrays may alias, and pieces may interleave. */
#include <inttypes.h>

#include "util/lib/pattern/moves.h"

struct interval {
	uintptr_t begin, end;
	const struct move *move;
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
static int refuse(struct team *team, const struct interval *target, const struct interval *other)
{
	const struct move *move = target->move;
	uint64_t offset = move->piece.ends[TO].offset +
			  (MAX(target->begin, other->begin) - (uintptr_t)move->mine.at);

	if (other->move->side == TO)
		return team_fail(team, -FI_EINVAL,
				 "overlapping destinations: pieces from ranks %u and %u both write "
				 "offset %" PRIu64 " of array %" PRIu64,
				 MIN(move->peer, other->move->peer),
				 MAX(move->peer, other->move->peer), offset,
				 move->piece.ends[TO].array);
	return team_fail(
		team, -FI_EINVAL,
		"a destination overlaps a source: a piece from rank %u writes offset %" PRIu64
		" of array %" PRIu64 ", which a piece for rank %u reads",
		move->peer, offset, move->piece.ends[TO].array, other->move->peer);
}

static int sort_targets(const struct vec *moves, struct team *team, struct vec *targets)
{
	struct interval *sorted;

	vec_for_each (const struct move, move, moves) {
		for (size_t i = 0; move->side == TO && i < move->mine.count; i++) {
			struct interval block = block_of(move, i);

			if (!vec_append(targets, &block, sizeof(block)))
				return team_no_memory(team);
		}
	}
	sorted = targets->data;
	if (!sorted)
		return 0;
	qsort(sorted, vec_count(targets, struct interval), sizeof(*sorted), compare_begins);
	for (size_t i = 1; i < vec_count(targets, struct interval); i++) {
		if (sorted[i].begin < sorted[i - 1].end)
			return refuse(team, &sorted[i - 1], &sorted[i]);
	}
	return 0;
}

static const struct interval *find_target(const struct vec *targets, const struct interval *key)
{
	return bsearch(key, targets->data, vec_count(targets, struct interval), sizeof(*key),
		       compare_disjoint);
}

static int check_source(const struct move *move, struct team *team, const struct vec *targets)
{
	struct interval whole = block_of(move, 0);

	whole.end = whole.begin + blocks_span(&move->mine);
	if (!find_target(targets, &whole))
		return 0;
	for (size_t i = 0; i < move->mine.count; i++) {
		struct interval block = block_of(move, i);
		const struct interval *target = find_target(targets, &block);

		if (target)
			return refuse(team, target, &block);
	}
	return 0;
}

int moves_check_overlap(const struct vec *moves, struct team *team)
{
	struct vec targets = { 0 };
	int ret = sort_targets(moves, team, &targets);

	vec_for_each (const struct move, move, moves) {
		if (!ret && targets.len && move->side == FROM)
			ret = check_source(move, team, &targets);
	}
	vec_free(&targets);
	return ret;
}
