/* Bad input and lost ranks: every rank gets an error that names the cause, and none hangs. */
#include <signal.h>
#include <time.h>

#include "support.h"

#define LEN 256
#define CULPRIT 5 /* a leaf of the tree, two steps from its root */

#define CHECK_COMMIT_FAILS(s, want, text) \
	CHECK_ERROR((s)->pattern, fisched_pattern_commit((s)->pattern), want, text)

static void recover(struct subject *s)
{
	CHECK_ERROR(s->pattern, fisched_pattern_start(s->pattern), -FI_EOPBADSTATE,
		    "not committed");
	clear(s);
	put(s, 0, 1, piece_of(0, 0, 8));
	get(s, 1, 0, piece_of(0, 0, 8));
	COMMIT(s);
	run_and_check(s);
}

static void bad_pieces(struct test *t)
{
	static const struct {
		uint32_t rank;
		bool at_once; /* the put itself is refused */
		struct fisched_piece piece;
		const char *text;
	} rows[] = {
		{ 6, true, { .len = 8 }, "rank 6 is out of range: there are 6 ranks" },
		{ UINT32_MAX, true, { .len = 8 }, "rank -1 is out of range" },
		{ 2, true, { .to.array = 256, .len = 8 }, "array 256 is out of range" },
		{ 2,
		  true,
		  { .len = 8, .count = 2 },
		  "overlapping destinations: blocks of 8 bytes" },
		{ 2, true, { .to.stride = 8, .len = 8, .count = SIZE_MAX / 4 }, "too large" },
		{ 2, false, { .from.array = 9, .len = 8 }, "on rank 5: array 9 is not bound" },
		{ 2, false, { .to.array = 9, .len = 8 }, "on rank 2: array 9 is not bound" },
		{ 2,
		  false,
		  { .from.offset = LEN - 7, .len = 8 },
		  "on rank 5: the piece for rank 2 at offset 249 runs past the end of array 0" },
		{ 2,
		  false,
		  { .to.offset = SIZE_MAX - 3, .len = 8 },
		  "on rank 2: the piece from rank 5" },
		{ 2, false, { .to.stride = 1ULL << 63, .len = 8, .count = 3 }, "past the end" },
		{ 2, false, { .to.stride = 1, .len = 1, .count = 1ULL << 60 }, "past the end" },
		{ 1,
		  false,
		  { .to = { OUT, 7, 0 }, .len = 8 },
		  "on rank 1: overlapping destinations: pieces from ranks 0 and 5 both write "
		  "offset 7 "
		  "of array 1" },
		{ 1,
		  false,
		  { .to = { IN, 4, 0 }, .len = 8 },
		  "on rank 1: a destination overlaps a source" },
		{ 5,
		  false,
		  { .to = { IN, 4, 0 }, .len = 8 },
		  "on rank 5: a destination overlaps a source" },
	};
	struct subject *s = open_subject(t, LEN, 0);

	for (size_t i = 0; i < TEST_COUNT(rows); i++) {
		if (t->rank == CULPRIT)
			CHECK_ERROR(s->pattern,
				    fisched_pattern_put(s->pattern, rows[i].rank, &rows[i].piece),
				    rows[i].at_once ? -FI_EINVAL : 0,
				    rows[i].at_once ? rows[i].text : "");
		CHECK_COMMIT_FAILS(s, -FI_EINVAL, rows[i].text);
		recover(s);
	}
}

static void overlap_is_exact(struct test *t)
{
	struct fisched_piece column = { { IN, 0, 8 }, { OUT, 0, 16 }, 8, LEN / 16 };
	struct subject *s = open_subject(t, LEN, 0);

	put(s, 1, 0, column);
	column.to.offset = 8;
	get(s, 2, 0, column);
	COMMIT(s);
	run_and_check(s);

	put(s, 2, 0, piece_of(0, LEN - 9, 1));
	CHECK_COMMIT_FAILS(s, -FI_EINVAL, "ranks 1 and 2 both write offset 247");
	recover(s);

	/* The same piece, declared from both ends. */
	get(s, 0, 1, piece_of(0, 0, 8));
	CHECK_COMMIT_FAILS(s, -FI_EINVAL, "overlapping destinations");
	recover(s);

	/* Through another name for the same memory. */
	CHECK_OK(fisched_pattern_array(s->pattern, 2, s->out + 4, 8));
	put(s, 2, 1, (struct fisched_piece){ .to.array = 2, .len = 8 });
	CHECK_COMMIT_FAILS(s, -FI_EINVAL, "overlapping destinations");
	recover(s);
}

static int make_bad_call(struct fisched_pattern *pattern, size_t which)
{
	struct fisched_piece piece = piece_of(0, 0, 8);
	struct fisched_grid grid = { 2, (uint32_t[]){ 2, 2 }, 0 };
	int steps[] = { 0, 1 };

	switch (which) {
	case 0:
		return fisched_pattern_shift(pattern, &grid, steps, &piece);
	case 1:
		grid.num_dims = 0;
		return fisched_pattern_shift(pattern, &grid, steps, &piece);
	case 2:
		return fisched_pattern_array(pattern, 3, NULL, 8);
	case 3:
		return fisched_pattern_get(pattern, 0, NULL);
	case 4:
		return fisched_pattern_clear(pattern, 77);
	case 5:
		return fisched_pattern_post(pattern, 99, &piece, 8);
	case 6:
		return fisched_pattern_post(pattern, 0, NULL, 8);
	default:
		return fisched_pattern_post(pattern, 0, &piece, SIZE_MAX);
	}
}

static void bad_calls(struct test *t)
{
	static const char *const texts[] = {
		"do not multiply to the number of ranks, 3",
		"1 to 32 dimensions",
		"array 3 is NULL",
		"the piece is NULL",
		"rank 77 is out of range",
		"rank 99 is out of range",
		"a message of 8 bytes is NULL",
		"a message cannot have",
	};
	struct subject *s = open_subject(t, LEN, 0);
	const struct fisched_inbox *inbox;

	for (size_t i = 0; i < TEST_COUNT(texts); i++) {
		CHECK_OK(fisched_pattern_post(s->pattern, 2, "", 1));
		if (t->rank == 2)
			CHECK_ERROR(s->pattern, make_bad_call(s->pattern, i), -FI_EINVAL, texts[i]);
		CHECK_ERROR(s->pattern, fisched_pattern_exchange(s->pattern, &inbox), -FI_EINVAL,
			    texts[i]);
		CHECK_EQ(inbox->count, 0);
		CHECK_OK(fisched_pattern_exchange(s->pattern, &inbox));
		CHECK_EQ(inbox->total, 0);
	}
	CHECK_ERROR(s->pattern, fisched_pattern_exchange(s->pattern, t->rank == 2 ? NULL : &inbox),
		    -FI_EINVAL, "on rank 2: the place for the inbox is NULL");
	CHECK_ERROR(s->pattern,
		    t->rank ? fisched_pattern_commit(s->pattern) :
			      fisched_pattern_exchange(s->pattern, &inbox),
		    -FI_EINVAL, "some ranks commit while others exchange");
	recover(s);
}

static void calls_out_of_order(struct test *t)
{
	struct subject *s = open_subject(t, LEN, 0);

	CHECK_ERROR(s->pattern, fisched_pattern_start(s->pattern), -FI_EOPBADSTATE,
		    "a start before commit");
	recover(s);
	put(s, t->rank, t->rank, piece_of(8, 8, 8));
	CHECK_ERROR(s->pattern, fisched_pattern_start(s->pattern), -FI_EOPBADSTATE,
		    "changed since its last commit");
	COMMIT(s);

	start_run(s);
	CHECK_ERROR(s->pattern, fisched_pattern_start(s->pattern), -FI_EBUSY,
		    "a start during a run");
	CHECK_ERROR(s->pattern, fisched_pattern_close(s->pattern), -FI_EBUSY,
		    "a close during a run");
	if (t->rank == 0)
		CHECK_OK(fisched_pattern_wait(s->pattern));
	CHECK_COMMIT_FAILS(s, -FI_EBUSY, "on rank 1: a commit during a run");
	CHECK_OK(fisched_pattern_wait(s->pattern));
	check_run(s);
	recover(s);
}

static void capture_warnings(struct test *t)
{
	(void)t;
	test_log_capture(FI_LOG_WARN);
}

static void check_refused(struct test *t, struct fisched_pattern_attr *attr, int want,
			  const char *text)
{
	struct fisched_pattern *pattern;

	test_log_clear();
	CHECK_EQ(fisched_pattern_open(attr, &pattern), want);
	CHECK_EQ(test_log_count(text), 1);
	*attr = attr_of(t, 0);
}

static void bad_attributes(struct test *t)
{
	struct fisched_pattern_attr attr = attr_of(t, FISCHED_PATTERN_ONE_SIDED);

	check_refused(t, &attr, -FI_EOPNOTSUPP, "need FI_RMA");
	attr.flags = FISCHED_PATTERN_ONE_SIDED | FISCHED_PATTERN_TWO_SIDED;
	check_refused(t, &attr, -FI_EINVAL, "unknown or at odds");
	CHECK_EQ(fisched_pattern_open(&attr, NULL), -FI_EINVAL);
	attr.rank = 1;
	check_refused(t, &attr, -FI_EINVAL, "rank 1 is out of range");
	attr.space = 0;
	check_refused(t, &attr, -FI_EINVAL, "not space 0");
	attr.domain = NULL;
	check_refused(t, &attr, -FI_EINVAL, "needs an info, a domain and an endpoint");
}

static void check_lost(int ret)
{
	if (ret != -FI_EHOSTUNREACH && ret != -FI_EREMOTEIO)
		FAIL("got %d, which does not tell of a lost rank", ret);
}

static void post_to_all(struct subject *s, size_t len)
{
	for (uint32_t rank = 0; rank < (uint32_t)s->t->size; rank++)
		CHECK_OK(fisched_pattern_post(s->pattern, rank, s->in, len));
}

/* The provider takes seconds to give up a rank that it has never met. */
static void meet_all(struct subject *s)
{
	const struct fisched_inbox *inbox;

	post_to_all(s, 1);
	CHECK_OK(fisched_pattern_exchange(s->pattern, &inbox));
	test_barrier(s->t);
}

/* Each rank has letters for all the others, of which some will never be taken. */
static void lost_rank(struct test *t)
{
	int victim = *(const int *)t->arg;
	struct subject *s = open_subject(t, 16 * TEST_KIB, 0);
	const struct fisched_inbox *inbox;

	put(s, victim, 3, piece_of(0, 0, 8));
	COMMIT(s);
	meet_all(s);
	if (t->rank == victim)
		launch_kill(t->job, victim);

	start_run(s);
	if (t->rank == 3)
		CHECK_ERROR(s->pattern, fisched_pattern_wait(s->pattern), -FI_EHOSTUNREACH,
			    victim ? "a transfer with rank 5 failed" :
				     "a transfer with rank 0 failed");
	CHECK_OK(fisched_pattern_wait(s->pattern));

	for (int round = 0; round < 2; round++) {
		post_to_all(s, round ? 1 : s->len);
		check_lost(fisched_pattern_exchange(s->pattern, &inbox));
		get(s, 2, 4, piece_of(0, 8 * (size_t)round, 8));
		check_lost(fisched_pattern_commit(s->pattern));
	}
}

static void doom_one_rank(struct test *t)
{
	struct sigevent death = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	uint64_t seed = t->seed;
	timer_t timer;

	if (t->rank == (int)(test_random(&seed) % (uint64_t)t->size)) {
		struct itimerspec delay = { .it_value.tv_nsec =
						    1 + test_random(&seed) % 200000000 };

		launch_expect_kill(t->job, t->rank);
		CHECK_OK(timer_create(CLOCK_MONOTONIC, &death, &timer));
		CHECK_OK(timer_settime(timer, 0, &delay, NULL));
	}
}

/*
 * The victim dies at any point of a commit.  A rank that sees this stays alive but makes
 * no further call, and those that got through that vote must not wait for it in the next.
 */
static void lost_during_commits(struct test *t)
{
	struct subject *s = open_subject(t, 128 * TEST_KIB, 0);
	int ret = 0;

	meet_all(s);
	doom_one_rank(t);
	for (unsigned int round = 0; !ret; round++) {
		size_t len = round % 32 ? 8 + round % 2 : s->len >> round / 32 % 2;

		clear(s);
		put(s, t->rank, (t->rank + 1) % t->size, piece_of(0, 0, len));
		ret = fisched_pattern_commit(s->pattern);
	}
	check_lost(ret);
}

/* The same, while the ranks agree on why each commit fails. */
static void lost_during_refusals(struct test *t)
{
	struct subject *s = open_subject(t, LEN, 0);
	int ret;

	meet_all(s);
	doom_one_rank(t);
	do {
		if (t->rank == CULPRIT)
			fisched_pattern_get(s->pattern, 0, NULL);
		ret = fisched_pattern_commit(s->pattern);
	} while (ret == -FI_EINVAL);
	check_lost(ret);
}

static const struct test_case cases[] = {
	TEST_CASE(bad_pieces, 6, TEST_QUICK),
	TEST_CASE(overlap_is_exact, 3, TEST_QUICK),
	TEST_CASE(bad_calls, 3, TEST_QUICK),
	TEST_CASE(calls_out_of_order, 2, TEST_QUICK),
	TEST_CASE(bad_attributes, 1, TEST_QUICK, .prepare = capture_warnings),
	{ .name = "lost_leaf",
	  .run = lost_rank,
	  .ranks = 7,
	  .flags = TEST_QUICK,
	  .arg = &(const int){ CULPRIT } },
	{ .name = "lost_root", .run = lost_rank, .ranks = 7, .arg = &(const int){ 0 } },
	TEST_CASE(lost_during_commits, 7, 0, .timeout = 20, .caps = FI_RMA),
	TEST_CASE(lost_during_refusals, 7, 0, .timeout = 20),
};

TEST_SUITE(errors_suite, cases);
