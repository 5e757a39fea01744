/* Grids, run-time patterns and recommits, and how a commit moves their data. */
#include <string.h>

#include <rdma/fi_tagged.h>

#include "support.h"

#define TILE 5
#define GHOSTED (TILE + 2)
#define CELL(row, column) (((size_t)(row)*GHOSTED + (size_t)(column)) * sizeof(int))
#define NO_CELL (-1)

static int next_rank(const struct test *t, int rank)
{
	return (rank + 1) % t->size;
}

/* The number of a cell of the whole mesh, or NO_CELL beyond an open edge. */
static int cell_value(const struct fisched_grid *grid, int row, int column)
{
	int at[] = { row, column };

	for (int d = 0; d < 2; d++) {
		int len = (int)grid->dims[d] * TILE;

		if ((at[d] < 0 || at[d] >= len) && !(grid->periodic >> d & 1))
			return NO_CELL;
		at[d] = (at[d] + len) % len;
	}
	return at[0] * 1000 + at[1];
}

/* The edge or corner that faces a neighbour goes to that neighbour's ghost cells. */
static void declare_halo(struct fisched_pattern *pattern, const struct fisched_grid *grid)
{
	static const int from[] = { 1, 1, TILE }, to[] = { TILE + 1, 1, 0 };

	for (int row = 0; row < 3; row++) {
		for (int column = 0; column < 3; column++) {
			struct fisched_piece piece = {
				.from = { IN, CELL(from[row], from[column]), CELL(1, 0) },
				.to = { IN, CELL(to[row], to[column]), CELL(1, 0) },
				.len = CELL(0, column == 1 ? TILE : 1),
				.count = row == 1 ? TILE : 1,
			};

			CHECK_OK(fisched_pattern_shift(pattern, grid,
						       (int[]){ row - 1, column - 1 }, &piece));
		}
	}
}

static void check_halo(struct subject *s, const struct fisched_grid *grid)
{
	int top = s->t->rank / (int)grid->dims[1] * TILE - 1;
	int left = s->t->rank % (int)grid->dims[1] * TILE - 1;
	int(*mesh)[GHOSTED] = (void *)s->in;

	clear(s);
	declare_halo(s->pattern, grid);
	COMMIT(s);
	memset(s->in, NO_CELL, s->len);
	for (int row = 1; row <= TILE; row++) {
		for (int column = 1; column <= TILE; column++)
			mesh[row][column] = cell_value(grid, top + row, left + column);
	}
	CHECK_OK(fisched_pattern_start(s->pattern));
	CHECK_OK(fisched_pattern_wait(s->pattern));
	for (int row = 0; row < GHOSTED; row++) {
		for (int column = 0; column < GHOSTED; column++)
			CHECK_EQ(mesh[row][column], cell_value(grid, top + row, left + column));
	}
}

/* Every shape, with every mix of edges.  On 1 or 2 ranks, opposite neighbours are the same. */
static void grid(struct test *t)
{
	struct subject *s = open_subject(t, CELL(GHOSTED, 0), 0);

	for (uint32_t rows = 1; rows <= (uint32_t)t->size; rows++) {
		uint32_t dims[] = { rows, (uint32_t)t->size / rows };

		for (uint32_t periodic = 0; !((uint32_t)t->size % rows) && periodic < 4; periodic++)
			check_halo(s, &(struct fisched_grid){ 2, dims, periodic });
	}
}

static void long_steps_in_three_dimensions(struct test *t)
{
	static const int sources[] = { 5, 3, 4, 2, 0, 1 };
	struct fisched_grid torus = { 3, (uint32_t[]){ 2, 1, 3 }, 7 };
	struct fisched_piece piece = piece_of(0, 0, 1);
	struct subject *s = open_subject(t, 1, 0);

	CHECK_OK(fisched_pattern_shift(s->pattern, &torus, (int[]){ -7, INT32_MAX, -5 }, &piece));
	COMMIT(s);
	s->in[0] = (unsigned char)t->rank;
	CHECK_OK(fisched_pattern_start(s->pattern));
	CHECK_OK(fisched_pattern_wait(s->pattern));
	CHECK_EQ(s->out[0], sources[t->rank]);
}

static struct fisched_piece random_piece(uint64_t *seed, size_t array_len, size_t to)
{
	static const size_t lens[] = { 1, 4, 8, 16, 100, 3000, 16383, 16384, 65536, 150000 };
	static const size_t counts[] = { 1, 1, 1, 2, 5, 300, 9000 };
	struct fisched_piece piece = piece_of(0, to, lens[test_random(seed) % TEST_COUNT(lens)]);

	piece.count = counts[test_random(seed) % TEST_COUNT(counts)];
	piece.to.stride = piece.len + test_random(seed) % 3;
	piece.from.stride = test_random(seed) % 4 * piece.len / 2;
	while (piece.count * 2 * (piece.len + 1) > array_len / 2 && piece.count > 1)
		piece.count /= 2;
	piece.from.offset = test_random(seed) % (array_len / 2);
	return piece;
}

/* Many recommits of one pattern, of every mix of puts, gets, sizes and strides. */
static void random_patterns(struct test *t)
{
	struct subject *s = open_subject(t, TEST_MIB, t->arg ? FISCHED_PATTERN_ONE_SIDED : 0);
	size_t used[LAUNCH_MAX_RANKS] = { 0 }, reads = 0;
	uint64_t seed = t->seed;

	for (int round = 0; round < (t->quick ? 6 : 24); round++) {
		if (round % 3 == 0) {
			clear(s);
			memset(used, 0, sizeof(used));
		}
		for (int i = 0; i < (round % 3 == 2 ? 1 : 6 * t->size); i++) {
			int source = (int)(test_random(&seed) % (uint64_t)t->size);
			int target = (int)(test_random(&seed) % (uint64_t)t->size);
			struct fisched_piece piece = random_piece(&seed, s->len, used[target]);

			if (used[target] + piece.count * piece.to.stride > s->len)
				continue;
			used[target] += piece.count * piece.to.stride;
			(test_random(&seed) % 2 ? put : get)(s, source, target, piece);
		}
		COMMIT(s);
		reads += s->stats->reads;
		run_and_check(s);
		run_and_check(s);
	}
	CHECK(t->arg ? reads > 0 : !reads);
}

static void small_pieces_are_merged(struct test *t)
{
	struct subject *s = open_subject(t, 4096, 0);

	for (int rank = 0; rank < t->size; rank++) {
		for (size_t i = 0; i < 100; i++)
			(i % 2 ? put : get)(s, rank, next_rank(t, rank),
					    piece_of(i * 37 % 100 * 24, i * 40, 1 + i % 24));
	}
	COMMIT(s);
	CHECK_EQ(s->stats->sends, 1);
	run_and_check(s);
}

static void large_pieces_are_streamed(struct test *t)
{
	struct subject *s = open_subject(t, 3 * TEST_MIB, 0);
	struct fisched_piece scattered = { { IN, 0, 128 }, { OUT, 0, 72 }, 64, TEST_MIB / 64 };

	for (int rank = 0; rank < t->size; rank++)
		put(s, rank, next_rank(t, rank), scattered);
	COMMIT(s);
	CHECK_EQ(s->stats->sends, 1);
	run_and_check(s);

	/* Adjacent pieces become one, which is not packed. */
	clear(s);
	for (int rank = 0; rank < t->size; rank++) {
		for (size_t at = s->len; at; at -= 4096)
			put(s, rank, next_rank(t, rank), piece_of(at - 4096, at - 4096, 4096));
	}
	COMMIT(s);
	CHECK_EQ(s->stats->sends, 1);
	run_and_check(s);
}

static void empty_pieces_move_nothing(struct test *t)
{
	struct subject *s = open_subject(t, 64, 0);

	put(s, 0, 1, piece_of(0, 0, 0));
	put(s, 0, 1, (struct fisched_piece){ { IN, 0, 16 }, { OUT, 0, 16 }, 8, 0 });
	COMMIT(s);
	CHECK_EQ(s->stats->sends, 0);
	CHECK_OK(fisched_pattern_wait(s->pattern));
	run_and_check(s);
}

static void declare_ring(struct subject *s, size_t len)
{
	clear(s);
	for (int rank = 0; rank < s->t->size; rank++)
		put(s, rank, next_rank(s->t, rank), piece_of(0, 0, len));
}

static void recommit_tells_only_who_must_know(struct test *t)
{
	struct subject *s = open_subject(t, 64, 0);

	declare_ring(s, 8);
	COMMIT(s);
	CHECK_EQ(s->stats->ranks_told, 1);

	declare_ring(s, 8);
	COMMIT(s);
	CHECK_EQ(s->stats->ranks_told, 0);
	run_and_check(s);

	get(s, 0, 3, piece_of(8, 8, 8));
	COMMIT(s);
	CHECK_EQ(s->stats->ranks_told, t->rank == 3);
	CHECK_EQ(s->stats->sends, t->rank == 0 ? 2 : 1);
	run_and_check(s);

	if (t->rank == 3) {
		CHECK_OK(fisched_pattern_clear(s->pattern, 0));
		s->num_flows--;
	}
	COMMIT(s);
	CHECK_EQ(s->stats->ranks_told, t->rank == 3);
	CHECK_EQ(s->stats->sends, 1);
	run_and_check(s);

	if (t->rank == 2) {
		s->out = test_alloc(t, s->len);
		CHECK_OK(fisched_pattern_array(s->pattern, OUT, s->out, s->len));
	}
	COMMIT(s);
	CHECK_EQ(s->stats->ranks_told, 0);
	run_and_check(s);
}

/* Which way wins is not asserted: only that all ranks follow the same measurement. */
static void commit_measures(struct test *t)
{
	struct subject *s = open_subject(t, 512 * TEST_KIB, 0);
	size_t reads;

	declare_ring(s, 8);
	COMMIT(s);
	CHECK_EQ(s->stats->two_sided_ns, 0);

	declare_ring(s, 128 * TEST_KIB);
	test_fill(s->out, s->len, 1);
	COMMIT(s);
	CHECK_FILL(s->out, s->len, 1);
	CHECK(s->stats->two_sided_ns && s->stats->one_sided_ns);
	check_same(t, s->stats->two_sided_ns);
	check_same(t, s->stats->one_sided_ns);
	reads = 5 * s->stats->one_sided_ns < 4 * s->stats->two_sided_ns;
	CHECK_EQ(s->stats->reads, reads);
	run_and_check(s);

	declare_ring(s, 200 * TEST_KIB);
	COMMIT(s);
	CHECK_EQ(s->stats->two_sided_ns, 0);
	CHECK_EQ(s->stats->reads, reads);
	run_and_check(s);

	declare_ring(s, s->len);
	COMMIT(s);
	CHECK(s->stats->two_sided_ns);
	run_and_check(s);
}

static void one_rank_rules_reads_out(struct test *t)
{
	struct subject *s = open_subject(
		t, TEST_MIB, t->rank == 1 ? FISCHED_PATTERN_TWO_SIDED : FISCHED_PATTERN_ONE_SIDED);

	declare_ring(s, s->len);
	COMMIT(s);
	CHECK_EQ(s->stats->reads, 0);
	CHECK_EQ(s->stats->sends, 1);
	run_and_check(s);
}

static void reads_follow_a_moved_source(struct test *t)
{
	struct subject *s = open_subject(t, 64 * TEST_KIB, FISCHED_PATTERN_ONE_SIDED);

	declare_ring(s, s->len);
	for (int round = 0; round < 3; round++) {
		if (t->rank == round) {
			s->in = test_alloc(t, s->len);
			CHECK_OK(fisched_pattern_array(s->pattern, IN, s->in, s->len));
		}
		COMMIT(s);
		CHECK_EQ(s->stats->reads, 1);
		CHECK_EQ(s->stats->sends, 0);
		run_and_check(s);
	}
}

static void test_is_pending_until_the_peer_starts(struct test *t)
{
	struct subject *s = open_subject(t, 64, 0);
	int ret;

	declare_ring(s, 8);
	COMMIT(s);
	if (t->rank == 0) {
		start_run(s);
		CHECK_EQ(fisched_pattern_test(s->pattern), -FI_EAGAIN);
	}
	test_barrier(t);
	if (t->rank == 1)
		start_run(s);
	while ((ret = fisched_pattern_test(s->pattern)) == -FI_EAGAIN)
		;
	CHECK_OK(ret);
	check_run(s);
}

static void spaces_keep_patterns_apart(struct test *t)
{
	struct fisched_pattern_attr attr = attr_of(t, 0);
	struct fi_context *wildcard = test_alloc(t, sizeof(*wildcard));
	struct fi_cq_tagged_entry entry;
	struct subject *pair[2];

	CHECK_OK(fi_trecv(t->fab.ep, test_alloc(t, 4096), 4096, NULL, FI_ADDR_UNSPEC, 0, ~0ULL,
			  wildcard));
	for (int i = 0; i < 2; i++, attr.space++) {
		pair[i] = open_subject_with(t, 64, &attr);
		pair[i]->round = 100 * (unsigned int)i;
		declare_ring(pair[i], 8);
		COMMIT(pair[i]);
	}
	start_run(pair[t->rank]);
	start_run(pair[!t->rank]);
	for (int i = 0; i < 2; i++) {
		CHECK_OK(fisched_pattern_wait(pair[i]->pattern));
		check_run(pair[i]);
	}
	CHECK_EQ(fi_cq_read(t->fab.cq, &entry, 1), -FI_EAGAIN);
}

static const struct test_case cases[] = {
	{ .name = "grid_of_1", .run = grid, .ranks = 1, .flags = TEST_QUICK },
	{ .name = "grid_of_2", .run = grid, .ranks = 2 },
	{ .name = "grid_of_6", .run = grid, .ranks = 6, .flags = TEST_QUICK },
	TEST_CASE(long_steps_in_three_dimensions, 6, 0),
	TEST_CASE(random_patterns, 3, TEST_QUICK),
	{ .name = "random_reads", .run = random_patterns, .ranks = 2, .caps = FI_RMA, .arg = "" },
	TEST_CASE(small_pieces_are_merged, 2, TEST_QUICK),
	TEST_CASE(large_pieces_are_streamed, 2, TEST_QUICK),
	TEST_CASE(empty_pieces_move_nothing, 2, 0),
	TEST_CASE(recommit_tells_only_who_must_know, 6, TEST_QUICK),
	TEST_CASE(commit_measures, 3, TEST_QUICK, .caps = FI_RMA),
	TEST_CASE(one_rank_rules_reads_out, 3, 0, .caps = FI_RMA),
	TEST_CASE(reads_follow_a_moved_source, 3, TEST_QUICK, .caps = FI_RMA),
	TEST_CASE(test_is_pending_until_the_peer_starts, 2, 0),
	TEST_CASE(spaces_keep_patterns_apart, 2, TEST_QUICK),
};

TEST_SUITE(static_suite, cases);
