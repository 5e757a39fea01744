/* Finds the collectives that only move data, and of those the ones that have a root. */
#include "util/analysis/detect/moves.h"
#include "util/lib/base/array.h"

/* A piece as one side sees it. */
struct block {
	uint32_t memory; /* the same for one buffer */
	uint32_t rank, peer;
	int64_t begin, len;
};

static struct block block_of(const struct piece *piece, enum side side)
{
	const struct result *is = &piece->is;

	if (side == ROWS)
		return (struct block){ is->buffer, piece->rank, piece->source, is->offset,
				       is->len };
	return (struct block){ is->term, piece->source, piece->rank, is->position, is->len };
}

static bool adjacent(struct block a, struct block b)
{
	bool gap = a.peer < a.rank && a.rank < b.peer;

	return a.len == b.len && a.peer < b.peer && b.begin == a.begin + a.len * (1 + gap);
}

void moves_make_lines(struct found_moves *moves, enum side side, unsigned int flags)
{
	struct line *lines = moves->sides[side].lines, *line = NULL;
	uint32_t count = 0;
	struct block last = { 0 };

	memset(moves->marks, 0, moves->found->job->num_ranks * sizeof(*moves->marks));
	for (uint32_t i = 0, serial = 0; i < moves->count; i++) {
		uint32_t index = moves->sides[side].order[i];
		const struct piece *piece = moves_piece(moves, side, i);
		struct block block = block_of(piece, side);
		bool goes_on;

		moves->line_of[index][side] = JOB_NONE;
		if (piece->owner != JOB_NONE ||
		    (flags & LINES_OF_FANS && moves->fan[index] == JOB_NONE))
			continue;
		goes_on = line && block.memory == last.memory &&
			  block.begin >= last.begin + last.len &&
			  moves->marks[block.peer][0] != serial;
		if (goes_on && (!(flags & LINES_REGULAR) || adjacent(last, block))) {
			line->equal &= block.len == last.len;
			line->rising &= block.peer > last.peer;
			line->regular &= adjacent(last, block);
		} else {
			if (line && !line->remote)
				moves->line_of[moves->sides[side].order[line->first]][side] =
					JOB_NONE;
			else
				line = &lines[count++];
			*line = (struct line){ i, i, block.rank, 0, true, true, true };
			/* The rank's own block would lie before the start of the buffer. */
			if (block.peer > block.rank && block.begin >= 0 && block.begin < block.len)
				line->regular = false;
			serial++;
		}
		line->end = i + 1;
		line->remote += block.peer != block.rank;
		moves->marks[block.peer][0] = serial;
		moves->line_of[index][side] = count - 1;
		last = block;
	}
	if (line && !line->remote) {
		moves->line_of[moves->sides[side].order[line->first]][side] = JOB_NONE;
		count--;
	}
	moves->sides[side].num_lines = count;
}

/* Lists the line's rank and peers in found->ranks, and returns how many blocks it has. */
static uint32_t list_members(struct found_moves *moves, enum side side, const struct line *line)
{
	uint32_t *ranks = moves->found->ranks, blocks = 0;

	*ranks++ = line->rank;
	for (uint32_t i = line->first; i < line->end; i++) {
		uint32_t peer = block_of(moves_piece(moves, side, i), side).peer;

		if (moves->line_of[moves->sides[side].order[i]][side] == JOB_NONE)
			continue;
		if (peer != line->rank)
			*ranks++ = peer;
		blocks++;
	}
	return blocks;
}

static void claim_line(struct found_moves *moves, enum side side, const struct line *line)
{
	static const enum fisched_coll_kind kinds[2][2] = {
		[ROWS] = { FISCHED_GATHERV, FISCHED_GATHER },
		[COLUMNS] = { FISCHED_SCATTERV, FISCHED_SCATTER },
	};
	struct found *found = moves->found;
	struct collective collective = {
		.kind = kinds[side][line->regular],
		.root = line->rank,
		.members = found_members(found, line->remote + 1),
	};

	for (uint32_t i = line->first; i < line->end; i++) {
		struct piece *piece = moves_piece(moves, side, i);

		if (moves->line_of[moves->sides[side].order[i]][side] == JOB_NONE)
			continue;
		piece->owner = found->num_collectives;
		collective.len = piece->is.len + (line->regular ? 0 : collective.len);
	}
	found_add(found, collective);
}

/* Finds gathers or scatters of at least so many ranks. */
static void find_rooted(struct found_moves *moves, enum side side, unsigned int flags,
			uint32_t ranks)
{
	struct found *found = moves->found;
	const struct line *lines = moves->sides[side].lines;

	moves_make_lines(moves, side, flags);
	for (uint32_t i = 0; i < moves->sides[side].num_lines; i++) {
		list_members(moves, side, &lines[i]);
		for (uint32_t n = 1; lines[i].remote > 1 && n <= lines[i].remote; n++)
			moves->marks[found->ranks[n]][1] = true;
	}
	for (uint32_t i = 0; i < moves->sides[side].num_lines; i++) {
		const struct line *line = &lines[i];
		uint32_t blocks = list_members(moves, side, line), members = line->remote + 1;

		if (members < ranks || !enough_ranks(found, members) || blocks < 2)
			continue;
		/* Equal blocks out of order are a mistake more often than a gatherv. */
		if (line->equal && !line->rising)
			continue;
		/* In a halo exchange every rank hears from a few others, and none is a root. */
		if (members < found->job->num_ranks && blocks < members &&
		    moves->marks[line->rank][1])
			continue;
		claim_line(moves, side, line);
	}
}

/* Lists the source and the free holders of a group in found->ranks, and returns their number. */
static uint32_t list_holders(struct found *found, uint32_t first, uint32_t end)
{
	uint32_t count = 1;

	found->ranks[0] = found->pieces[first].source;
	for (uint32_t i = first; i < end; i++) {
		if (found->pieces[i].owner == JOB_NONE && found->pieces[i].rank != found->ranks[0])
			found->ranks[count++] = found->pieces[i].rank;
	}
	return count;
}

static void find_bcasts(struct found_moves *moves, uint32_t ranks)
{
	struct found *found = moves->found;
	uint32_t first = moves->sides[COLUMNS].order[0];

	for (uint32_t i = first, end; i < first + moves->count; i = end) {
		struct collective bcast = { .kind = FISCHED_BCAST };
		uint32_t count, owner;

		end = found_group_end(found, i);
		count = list_holders(found, i, end);
		if (count < ranks || !enough_ranks(found, count))
			continue;
		bcast.root = found->pieces[i].source;
		bcast.len = found->pieces[i].is.len;
		bcast.members = found_members(found, count);
		for (owner = found_add(found, bcast); i < end; i++) {
			if (found->pieces[i].owner == JOB_NONE)
				found->pieces[i].owner = owner;
		}
	}
}

static int compare_places(const void *a, const void *b, void *arg)
{
	const struct piece *pieces = arg;
	const struct result *x = &pieces[*(const uint32_t *)a].is;
	const struct result *y = &pieces[*(const uint32_t *)b].is;

	return x->buffer != y->buffer ? COMPARE(x->buffer, y->buffer) :
					COMPARE(x->offset, y->offset);
}

/* A pattern is tried before those that it is made of, and a strict one before a loose one. */
static void find_all(struct found_moves *moves, uint32_t first)
{
	struct found *found = moves->found;
	uint32_t everyone = found->job->num_ranks;

	for (uint32_t i = first, end; i < first + moves->count; i = end) {
		uint32_t fan;

		end = found_group_end(found, i);
		fan = enough_ranks(found, list_holders(found, i, end)) ? i : JOB_NONE;
		for (; i < end; i++) {
			moves->fan[i] = fan;
			moves->sides[ROWS].order[i - first] = i;
			moves->sides[COLUMNS].order[i - first] = i;
		}
	}
	qsort_r(moves->sides[ROWS].order, moves->count, sizeof(uint32_t), compare_places,
		found->pieces);

	find_exchanges(moves, LINES_REGULAR | LINES_OF_FANS);
	find_exchanges(moves, LINES_REGULAR);
	find_exchanges(moves, LINES_OF_FANS);
	find_bcasts(moves, everyone > 2 ? everyone : JOB_NONE);
	find_exchanges(moves, 0);
	find_rooted(moves, ROWS, LINES_REGULAR, everyone);
	find_rooted(moves, COLUMNS, LINES_REGULAR, everyone);
	find_bcasts(moves, 3);
	find_rooted(moves, ROWS, 0, 0);
	find_rooted(moves, COLUMNS, 0, 0);
	find_rooted(moves, ROWS, LINES_REGULAR, 0);
	find_rooted(moves, COLUMNS, LINES_REGULAR, 0);
	find_bcasts(moves, 2);
}

void find_moves(struct found *found)
{
	struct found_moves moves = { .found = found };
	uint32_t first = 0;
	bool room;

	for (uint32_t i = 0; i < found->num_pieces; i++) {
		first += found->pieces[i].inputs > 1;
		moves.count += found->pieces[i].inputs == 1;
	}
	if (!moves.count)
		return;
	moves.line_of = calloc(found->num_pieces, sizeof(*moves.line_of));
	moves.fan = calloc(found->num_pieces, sizeof(*moves.fan));
	moves.marks = calloc(found->job->num_ranks, sizeof(*moves.marks));
	room = moves.line_of && moves.fan && moves.marks;
	for (int side = ROWS; side <= COLUMNS; side++) {
		moves.sides[side].order = calloc(moves.count, sizeof(uint32_t));
		moves.sides[side].lines = calloc(moves.count, sizeof(struct line));
		room &= moves.sides[side].order && moves.sides[side].lines;
	}
	if (room)
		find_all(&moves, first);
	else
		found->error = -FI_ENOMEM;
	for (int side = ROWS; side <= COLUMNS; side++) {
		free(moves.sides[side].order);
		free(moves.sides[side].lines);
	}
	free(moves.line_of);
	free(moves.fan);
	free(moves.marks);
}
