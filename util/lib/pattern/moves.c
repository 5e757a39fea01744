#include <inttypes.h>

#include "util/lib/pattern/moves.h"

struct builder {
	struct moves *moves;
	struct member *member;
	const struct array *arrays;
};

static int locate(const struct builder *builder, struct move *move)
{
	const struct declaration *piece = &move->piece;
	const char *way = move->side == FROM ? "for" : "from";
	uint64_t id = piece->ends[move->side].array;
	uint64_t offset = piece->ends[move->side].offset;
	uint64_t stride = piece->ends[move->side].stride;
	const struct array *array = id < FISCHED_PATTERN_ARRAYS ? &builder->arrays[id] : NULL;
	uint64_t end;

	if (!array || !array->base)
		return member_fail(builder->member, -FI_EINVAL,
				   "array %" PRIu64
				   " is not bound, but a piece %s rank %u lies in it",
				   id, way, move->peer);
	if (__builtin_mul_overflow(piece->count - 1, stride, &end) ||
	    __builtin_add_overflow(end, piece->len, &end) ||
	    __builtin_add_overflow(end, offset, &end) || end > array->len)
		return member_fail(builder->member, -FI_EINVAL,
				   "the piece %s rank %u at offset %" PRIu64
				   " runs past the end of array %" PRIu64 ", which has %zu bytes",
				   way, move->peer, offset, id, array->len);
	move->mine = (struct blocks){ array->base + offset, piece->len, piece->count, stride };
	return 0;
}

static int add_move(const struct builder *builder, const struct declaration *piece, uint32_t peer,
		    enum side side)
{
	const struct member *member = builder->member;
	struct move *move = array_extend(builder->moves, 1);

	if (!move)
		return member_no_memory(builder->member);
	*move = (struct move){
		.piece = *piece,
		.side = side,
		.peer = peer,
		.distance = peer >= member->group.rank ?
				    peer - member->group.rank :
				    peer + (member->group.size - member->group.rank),
	};
	return locate(builder, move);
}

static int add_within_rank(const struct builder *builder, const struct declaration *piece)
{
	int ret = add_move(builder, piece, builder->member->group.rank, FROM);
	const struct move *pair;

	if (!ret)
		ret = add_move(builder, piece, builder->member->group.rank, TO);
	if (ret)
		return ret;
	/* A piece that goes to where it is, as a rank's own block often does, has no work to do. */
	pair = array_end(builder->moves) - 2;
	if (!memcmp(&pair[FROM].mine, &pair[TO].mine, sizeof(struct blocks)))
		builder->moves->count -= 2;
	return 0;
}

static int add_bag(const struct builder *builder, const struct bag *bag, bool is_mine)
{
	array_for_each (letter, bag) {
		const struct declaration *pieces = (const void *)letter->bytes.items;

		for (size_t i = 0; i < letter->bytes.count / sizeof(*pieces); i++) {
			enum side side = (pieces[i].side == FROM) == is_mine ? FROM : TO;
			int ret = 0;

			if (letter->rank != builder->member->group.rank)
				ret = add_move(builder, &pieces[i], letter->rank, side);
			else if (is_mine)
				ret = add_within_rank(builder, &pieces[i]);
			if (ret)
				return ret;
		}
	}
	return 0;
}

/* By distance, so that the ranks do not all send to the same one first. */
static int compare_moves(const void *left, const void *right)
{
	const struct move *a = left, *b = right;
	const uint64_t keys[][2] = {
		{ a->side, b->side },
		{ a->distance, b->distance },
		{ a->piece.ends[TO].array, b->piece.ends[TO].array },
		{ a->piece.ends[TO].offset, b->piece.ends[TO].offset },
	};

	for (size_t i = 0; i < countof(keys); i++) {
		if (keys[i][0] != keys[i][1])
			return keys[i][0] < keys[i][1] ? -1 : 1;
	}
	return 0;
}

static bool same_route(const struct move *a, const struct move *b)
{
	return a->side == b->side && a->peer == b->peer;
}

/* By offsets, not addresses, so that both ranks give the same answer. */
static bool continues(const struct declaration *first, const struct declaration *next)
{
	for (int side = FROM; side <= TO; side++) {
		if (first->ends[side].array != next->ends[side].array ||
		    first->ends[side].offset + first->len != next->ends[side].offset)
			return false;
	}
	return first->count == 1 && next->count == 1;
}

static void join_adjacent(struct moves *moves)
{
	struct move *first = moves->items, *last = first;

	for (struct move *move = first + 1; move != array_end(moves); move++) {
		if (same_route(last, move) && continues(&last->piece, &move->piece))
			last->mine.len = last->piece.len += move->piece.len;
		else
			*++last = *move;
	}
	moves->count = (uint32_t)(last + 1 - first);
}

int moves_build(struct moves *moves, struct member *member, const struct array *arrays,
		const struct bag *told, const struct bag *heard)
{
	const struct builder builder = { moves, member, arrays };
	int ret;

	moves->count = 0;
	ret = add_bag(&builder, told, true);
	if (!ret)
		ret = add_bag(&builder, heard, false);
	if (!ret && moves->count) {
		qsort(moves->items, moves->count, sizeof(struct move), compare_moves);
		ret = moves_check_overlap(moves, member);
		join_adjacent(moves);
	}
	if (ret)
		moves->count = 0;
	return ret;
}

bool moves_next_route(const struct moves *moves, struct route *route)
{
	const struct move *end = array_end(moves);

	route->moves = route->moves ? route->moves + route->count : moves->items;
	if (route->moves == end)
		return false;
	route->count = 1;
	while (route->moves + route->count != end &&
	       same_route(route->moves, &route->moves[route->count]))
		route->count++;
	return true;
}
