/* Each allocation of libfisched fails in turn, on one rank. */
#include "prov/sched/test/allocator.h"
#include "support.h"

#define VICTIM 1
#define BULK (64 * TEST_KIB)

/* Whether the victim got through with none failed, which ends the series. */
static bool disarm(struct test *t)
{
	unsigned int failed[LAUNCH_MAX_RANKS], mine = failed_allocations();

	fail_allocation(0, false);
	launch_allgather(t->job, &mine, failed, sizeof(mine));
	return !failed[VICTIM];
}

static void arm(const struct test *t, unsigned int nth)
{
	fail_allocation(t->rank == VICTIM ? nth : 0, nth % 2);
}

static void reopen(struct subject *s)
{
	struct fisched_pattern_attr attr = attr_of(s->t, 0);

	CHECK_OK(fisched_pattern_open(&attr, &s->pattern));
	CHECK_OK(fisched_pattern_array(s->pattern, IN, s->in, s->len));
	CHECK_OK(fisched_pattern_array(s->pattern, OUT, s->out, s->len));
	s->num_flows = 0;
}

/* Every way of moving data but a collective, and declarations that need two messages. */
static void declare_sparse(struct subject *s)
{
	for (int rank = 0; rank < s->t->size; rank++) {
		int next = (rank + 1) % s->t->size;

		put(s, rank, next, piece_of(0, 0, BULK));
		put(s, rank, rank, piece_of(0, BULK, 8));
		for (size_t i = 1; i < 60; i++)
			get(s, rank, next, piece_of(16 * i, BULK + 16 * i, 8));
		put(s, next, rank,
		    (struct fisched_piece){ { IN, 0, 1001 }, { OUT, 2 * BULK, 1002 }, 1000, 70 });
	}
}

static void declare_dense(struct subject *s)
{
	for (int rank = 0; rank < s->t->size; rank++)
		put(s, VICTIM, rank, piece_of(0, 0, 8));
}

/* One that fails does so everywhere, leaks nothing, and can be tried again. */
static void fail_commits(struct test *t, void (*declare)(struct subject *s))
{
	struct subject *s = open_subject(t, 4 * BULK, 0);
	unsigned int refused = 0;
	bool done = false;
	long live;

	CHECK_OK(fisched_pattern_close(s->pattern));
	live = live_allocations();
	for (unsigned int nth = 1; !done; nth += t->quick ? 5 : 1) {
		int ret;

		reopen(s);
		declare(s);
		arm(t, nth);
		ret = fisched_pattern_commit(s->pattern);
		done = disarm(t);
		check_same(t, (uint64_t)ret);
		if (ret) {
			CHECK_ERROR(s->pattern, ret, -FI_ENOMEM, "on rank 1: ");
			refused++;
			COMMIT(s);
		}
		run_and_check(s);
		CHECK_OK(fisched_pattern_close(s->pattern));
		CHECK_EQ(live_allocations(), live);
	}
	CHECK(refused > 0);
	s->pattern = NULL;
}

static void sparse_commit_without_memory(struct test *t)
{
	fail_commits(t, declare_sparse);
}

static void dense_commit_without_memory(struct test *t)
{
	fail_commits(t, declare_dense);
}

/* No rank waits for ever, and none takes a part of its messages for the whole. */
static void exchange_without_memory(struct test *t)
{
	struct subject *s = open_subject(t, 3 * TEST_MIB, 0);
	bool done = false;

	for (unsigned int nth = 1; !done; nth++) {
		const struct fisched_inbox *inbox;
		int ret;

		arm(t, nth);
		for (uint32_t rank = 0; rank < (uint32_t)t->size; rank++)
			fisched_pattern_post(s->pattern, rank, s->in, t->rank ? 8 : s->len);
		ret = fisched_pattern_exchange(s->pattern, &inbox);
		done = disarm(t);
		if (t->rank == VICTIM || done)
			CHECK_EQ(ret, done ? 0 : -FI_ENOMEM);
		CHECK_EQ(inbox->count, ret ? 0 : t->size);
	}
}

static void open_without_memory(struct test *t)
{
	struct fisched_pattern_attr attr = attr_of(t, 0);
	long live = live_allocations();
	bool done = false;

	for (unsigned int nth = 1; !done; nth++) {
		struct fisched_pattern *pattern = NULL;
		int ret;

		arm(t, nth);
		ret = fisched_pattern_open(&attr, &pattern);
		done = disarm(t);
		CHECK_EQ(ret, t->rank == VICTIM && !done ? -FI_ENOMEM : 0);
		CHECK_OK(fisched_pattern_close(pattern));
		CHECK_EQ(live_allocations(), live);
	}
}

static void a_run_allocates_nothing(struct test *t)
{
	struct subject *s = open_subject(t, 4 * BULK, 0);

	declare_sparse(s);
	COMMIT(s);
	fail_allocation(1, true);
	start_run(s);
	CHECK_OK(fisched_pattern_wait(s->pattern));
	CHECK(disarm(t));
	check_run(s);
}

static const struct test_case cases[] = {
	TEST_CASE(sparse_commit_without_memory, 2, TEST_QUICK, .caps = FI_RMA),
	TEST_CASE(dense_commit_without_memory, 3, TEST_QUICK),
	TEST_CASE(exchange_without_memory, 3, TEST_QUICK),
	TEST_CASE(open_without_memory, 2, TEST_QUICK),
	TEST_CASE(a_run_allocates_nothing, 2, 0),
};

TEST_SUITE(memory_suite, cases);
