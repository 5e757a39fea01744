/* Patterns that are dense collectives, and some that nearly are. */
#include <string.h>
#include <sys/mman.h>

#include "support.h"

#define ROOT 1
#define MAX_BLOCK ((size_t)20000)

enum pairs {
	FROM_ROOT,
	TO_ROOT,
	ALL_PAIRS
};

enum layout {
	SAME,	  /* one block for all */
	ROW,	  /* in rank order */
	BACKWARDS /* in the opposite order */
};

struct shape {
	const char *collective;
	enum pairs pairs;
	enum layout from, to;
	bool own;    /* a rank has a piece for itself too */
	bool ragged; /* lengths differ by source */
};

static const struct shape shapes[] = {
	{ "bcast", FROM_ROOT, SAME, SAME, false, false },
	{ "bcast", FROM_ROOT, SAME, ROW, true, false },
	{ "scatter", FROM_ROOT, ROW, SAME, true, false },
	{ "scatter", FROM_ROOT, ROW, SAME, false, false },
	{ "scatterv", FROM_ROOT, BACKWARDS, SAME, true, false },
	{ "gather", TO_ROOT, SAME, ROW, true, false },
	{ "gather", TO_ROOT, SAME, ROW, false, false },
	{ "gatherv", TO_ROOT, SAME, ROW, true, true },
	{ "gatherv", TO_ROOT, SAME, BACKWARDS, false, false },
	{ "allgather", ALL_PAIRS, SAME, ROW, true, false },
	{ "allgatherv", ALL_PAIRS, SAME, ROW, false, false },
	{ "allgatherv", ALL_PAIRS, SAME, BACKWARDS, true, true },
	{ "alltoall", ALL_PAIRS, ROW, ROW, true, false },
	{ "alltoallv", ALL_PAIRS, ROW, ROW, false, false },
	{ "alltoallv", ALL_PAIRS, BACKWARDS, ROW, true, true },
};

static size_t offset_of(const struct test *t, enum layout layout, int rank, size_t len)
{
	return 3 + len * (size_t)(layout == SAME ? 0 : layout == ROW ? rank : t->size - 1 - rank);
}

static void declare(struct subject *s, const struct shape *shape, size_t len)
{
	const struct test *t = s->t;

	clear(s);
	for (int source = 0; source < t->size; source++) {
		for (int target = 0; target < t->size; target++) {
			if ((shape->pairs == FROM_ROOT && source != ROOT) ||
			    (shape->pairs == TO_ROOT && target != ROOT) ||
			    (source == target && !shape->own))
				continue;
			(target % 2 ? put :
				      get)(s, source, target,
					   piece_of(offset_of(t, shape->from, target, len),
						    offset_of(t, shape->to, source, len),
						    len - (shape->ragged ? (size_t)source : 0)));
		}
	}
}

static void check_collective(const struct subject *s, const char *want)
{
	const char *got = s->stats->collective ? s->stats->collective : "none";

	if (strcmp(got, want))
		FAIL("the collective is %s, not %s", got, want);
}

static void collectives_are_found(struct test *t)
{
	struct subject *s = open_subject(t, (size_t)(t->size + 1) * MAX_BLOCK, 0);

	for (size_t i = 0; i < 2 * TEST_COUNT(shapes); i++) {
		declare(s, &shapes[i / 2], i % 2 ? MAX_BLOCK : 24);
		COMMIT(s);
		check_collective(s, shapes[i / 2].collective);
		run_and_check(s);
		run_and_check(s);
	}
}

/* One more piece, which only two ranks know of, spoils each of them for all. */
static void near_misses_are_sparse(struct test *t)
{
	struct subject *s = open_subject(t, 1024, 0);

	for (size_t i = 0; i < TEST_COUNT(shapes); i++) {
		declare(s, &shapes[i], 24);
		COMMIT(s);
		put(s, 2, 3, piece_of(1000, 1000, 8));
		COMMIT(s);
		check_collective(s, "none");
		run_and_check(s);
	}
}

/* Each rank's block lies on a page of its own, which that rank cannot write. */
static void allgather_in_place_writes_no_source(struct test *t)
{
	size_t page = 64 * TEST_KIB, mine = page * (size_t)t->rank, len = page * (size_t)t->size;
	char *all = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct subject *s = open_subject(t, 1, 0);

	CHECK(all != MAP_FAILED);
	test_fill(all + mine, page, (uint64_t)t->rank);
	CHECK_OK(mprotect(all + mine, page, PROT_READ));
	CHECK_OK(fisched_pattern_array(s->pattern, IN, all, len));
	CHECK_OK(fisched_pattern_array(s->pattern, OUT, all, len));
	for (size_t used = 8; used <= page; used *= page / 8) {
		struct fisched_piece piece = piece_of(mine, mine, used);

		clear(s);
		for (int rank = 0; rank < t->size; rank++)
			CHECK_OK(fisched_pattern_put(s->pattern, (uint32_t)rank, &piece));
		COMMIT(s);
		check_collective(s, used == page ? "allgather" : "allgatherv");
		CHECK_OK(fisched_pattern_start(s->pattern));
		CHECK_OK(fisched_pattern_wait(s->pattern));
		for (int rank = 0; rank < t->size; rank++)
			CHECK_FILL(all + page * (size_t)rank, used, (uint64_t)rank);
	}
	CHECK_OK(munmap(all, len));
}

static const struct test_case cases[] = {
	{ .name = "collectives_of_3", .run = collectives_are_found, .ranks = 3 },
	{ .name = "collectives_of_4",
	  .run = collectives_are_found,
	  .ranks = 4,
	  .flags = TEST_QUICK },
	{ .name = "collectives_of_7", .run = collectives_are_found, .ranks = 7 },
	TEST_CASE(near_misses_are_sparse, 4, 0),
	TEST_CASE(allgather_in_place_writes_no_source, 5, 0),
};

TEST_SUITE(dense_suite, cases);
