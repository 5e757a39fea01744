/*
 * Finds allgather and alltoall.  Rows and columns that share pieces form a
 * matrix, which is one of them if it is full and each rank has one line of each
 * side.  The columns of an allgather are broadcasts.
 */
#include "util/analysis/detect/moves.h"
#include "util/lib/base/array.h"

struct matrix {
	uint32_t ranks;
	uint64_t remote, own; /* blocks */
	int64_t len;	      /* of any one */
	int64_t total;
	bool equal, rising, regular;
};

struct search {
	struct found_moves *moves;
	bool fans;
	uint32_t *parent; /* by row: a forest with a tree for each matrix */
	uint32_t *head;	  /* by root: the first piece of the matrix */
	uint32_t *next;	  /* by piece */
};

static uint32_t column_of(const struct search *search, uint32_t piece)
{
	return search->fans ? search->moves->fan[piece] : search->moves->line_of[piece][COLUMNS];
}

/* Whether a rank's input to an allgather lies apart from the blocks that it receives. */
static bool input_apart(const struct found_moves *moves, const struct piece *sent)
{
	uint32_t buffer = terms_get(&moves->found->terms, sent->is.term).left;
	uint32_t mark = moves->marks[sent->source][ROWS];
	const struct line *row;

	if (!mark)
		return true;
	row = &moves->sides[ROWS].lines[mark - 1];
	/* Two ranks that swap blocks between other buffers are no more than that. */
	if (moves_piece(moves, ROWS, row->first)->is.buffer != buffer)
		return moves->found->job->num_ranks > 2;
	for (uint32_t i = row->first; i < row->end; i++) {
		const struct result *got = &moves_piece(moves, ROWS, i)->is;

		if (got->offset < sent->is.position + sent->is.len &&
		    sent->is.position < got->offset + got->len)
			return false;
	}
	return true;
}

/* Notes that the rank has this line.  False if it has another. */
static bool add_line(const struct search *search, struct matrix *matrix, uint32_t rank,
		     enum side side, uint32_t index)
{
	struct found_moves *moves = search->moves;
	uint32_t *marks = moves->marks[rank];

	if (marks[side])
		return marks[side] == index + 1;
	if (!marks[!side])
		moves->found->ranks[matrix->ranks++] = rank;
	marks[side] = index + 1;
	if (side == ROWS || !search->fans) {
		matrix->rising &= moves->sides[side].lines[index].rising;
		matrix->regular &= moves->sides[side].lines[index].regular;
	}
	return true;
}

static bool measure(const struct search *search, uint32_t head, struct matrix *matrix)
{
	const struct found_moves *moves = search->moves;
	const struct piece *pieces = moves->found->pieces;
	uint64_t ranks;

	for (uint32_t i = head; i != JOB_NONE; i = search->next[i]) {
		const struct piece *piece = &pieces[i];

		if (!search->fans || !moves->marks[piece->source][COLUMNS])
			matrix->total += piece->is.len;
		if (!add_line(search, matrix, piece->rank, ROWS, moves->line_of[i][ROWS]) ||
		    !add_line(search, matrix, piece->source, COLUMNS, column_of(search, i)))
			return false;
		matrix->equal &= piece->is.len == matrix->len;
		matrix->own += piece->rank == piece->source;
		matrix->remote += piece->rank != piece->source;
	}
	ranks = matrix->ranks;
	if (!enough_ranks(moves->found, ranks) || (matrix->equal && !matrix->rising) ||
	    !enough_blocks(matrix->remote, ranks * (ranks - 1), matrix->equal) ||
	    (matrix->equal && matrix->own && matrix->own < ranks && !moves->found->job->is_excerpt))
		return false;
	if (!search->fans)
		return true;

	/* A rank may give nothing, but what it gives goes to all. */
	for (uint32_t i = 0; i < matrix->ranks; i++) {
		uint32_t fan = moves->marks[moves->found->ranks[i]][COLUMNS];

		ranks -= !fan;
		/* In a real program that is more often one broadcast after another. */
		if (!fan && moves->found->job->is_excerpt)
			return false;
		if (fan && !matrix->own && !input_apart(moves, &pieces[fan - 1]))
			return false;
	}
	return matrix->remote == ranks * (matrix->ranks - 1);
}

static void try_matrix(const struct search *search, uint32_t head)
{
	static const enum fisched_coll_kind kinds[2][2] = {
		{ FISCHED_ALLTOALLV, FISCHED_ALLTOALL },
		{ FISCHED_ALLGATHERV, FISCHED_ALLGATHER },
	};
	struct found *found = search->moves->found;
	struct matrix matrix = {
		.len = found->pieces[head].is.len, .equal = true, .rising = true, .regular = true
	};

	if (measure(search, head, &matrix)) {
		bool regular = matrix.regular && matrix.equal;
		struct collective collective = {
			.kind = kinds[search->fans][regular],
			.root = JOB_NONE,
			.members = found_members(found, matrix.ranks),
			.len = regular ? matrix.len : matrix.total,
		};
		uint32_t owner = found_add(found, collective);

		for (uint32_t i = head; i != JOB_NONE; i = search->next[i])
			found->pieces[i].owner = owner;
	}
	for (uint32_t i = 0; i < matrix.ranks; i++)
		memset(search->moves->marks[found->ranks[i]], 0, sizeof(*search->moves->marks));
}

static void search_matrices(const struct search *search)
{
	struct found_moves *moves = search->moves;
	uint32_t rows = moves->sides[ROWS].num_lines, last = JOB_NONE;

	for (uint32_t row = 0; row < rows; row++) {
		search->parent[row] = row;
		search->head[row] = JOB_NONE;
	}
	/* The first round joins the rows of each column, and the second lists the pieces. */
	for (uint32_t n = 0; n < 2 * moves->count; n++) {
		uint32_t i = moves->sides[COLUMNS].order[n < moves->count ? n : n - moves->count];
		uint32_t row = moves->line_of[i][ROWS];

		if (row == JOB_NONE || column_of(search, i) == JOB_NONE)
			continue;
		row = forest_root(search->parent, row);
		if (n >= moves->count) {
			search->next[i] = search->head[row];
			search->head[row] = i;
		} else if (last != JOB_NONE && column_of(search, last) == column_of(search, i)) {
			search->parent[row] =
				forest_root(search->parent, moves->line_of[last][ROWS]);
		}
		last = i;
	}
	memset(moves->marks, 0, moves->found->job->num_ranks * sizeof(*moves->marks));
	for (uint32_t row = 0; row < rows; row++) {
		if (search->head[row] != JOB_NONE)
			try_matrix(search, search->head[row]);
	}
}

void find_exchanges(struct found_moves *moves, unsigned int flags)
{
	struct search search = {
		.moves = moves,
		.fans = flags & LINES_OF_FANS,
		.parent = calloc(moves->count, sizeof(uint32_t)),
		.head = calloc(moves->count, sizeof(uint32_t)),
		.next = calloc(moves->found->num_pieces, sizeof(uint32_t)),
	};

	moves_make_lines(moves, ROWS, flags);
	if (!search.fans)
		moves_make_lines(moves, COLUMNS, flags);
	if (search.parent && search.head && search.next)
		search_matrices(&search);
	else
		moves->found->error = -FI_ENOMEM;
	free(search.parent);
	free(search.head);
	free(search.next);
}
