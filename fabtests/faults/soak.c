/* Memory stays flat over many runs, good or bad. */
#include "process.h"
#include "stress.h"

#define WARM_UP 500

/* Less than the smallest allocation for each of the default number of runs. */
#define SLACK (64 * (int64_t)TEST_KIB)

static uint64_t total_runs;

/* Each rank adds its round to the other's total, under a new tag every time. */
static void runs_keep_memory_flat(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	struct usage before = { 0 };
	uint64_t total = 0;
	uint64_t round = 0;

	test_sched_recv(s, &total, sizeof(total), !t->rank, 0);
	test_sched_send_reduce(s, &round, sizeof(round), !t->rank, 0, FI_UINT64, FI_SUM);
	CHECK_OK(test_sched_setup(s, 0));

	for (round = 0; round < WARM_UP + total_runs; round++) {
		if (round == WARM_UP)
			before = usage_now();
		CHECK_OK(fi_sched_run_offset(s->fid, round));
		CHECK_OK(-test_sched_wait(s));
		CHECK_EQ(total, round * (round + 1) / 2);
	}
	usage_check_growth(&before, SLACK);
}

/* A new schedule each time, which is cancelled, and then fails on a NULL buffer. */
static void open_fail_close(struct test *t, uint64_t tag)
{
	struct fi_context cmds[3];
	struct fi_sched_ops after = { &cmds[1], 2, NULL, 0 };
	struct fi_sched_ops root = { &cmds[0], 1, &after, 1 };
	struct fi_cq_err_entry entry;
	struct fid_sched *sched;
	uint64_t word = 0;

	CHECK_OK(test_post_recv(t, &word, sizeof(word), 0, tag, &cmds[0], FI_SCHEDULE));
	CHECK_OK(test_post_send(t, NULL, sizeof(word), 0, ~tag, &cmds[1], FI_SCHEDULE));
	CHECK_OK(test_post_recv(t, &word, sizeof(word), 0, ~tag, &cmds[2], FI_SCHEDULE));
	CHECK_OK(fi_sched_open(t->fab.ep, &sched, NULL));
	CHECK_OK(fi_sched_bind(sched, &t->fab.cq->fid, 0));
	CHECK_OK(fi_sched_setup(sched, &root, 0));

	CHECK_OK(fi_sched_run(sched));
	CHECK_OK(fi_sched_cancel(sched));
	CHECK_EQ(test_cq_next(t->fab.cq, &entry), FI_ECANCELED);

	CHECK_OK(fi_sched_run(sched));
	CHECK_POSTED(t, fi_tinject(t->fab.ep, &tag, sizeof(tag), test_addr(t, 0), tag));
	CHECK_EQ(test_cq_next(t->fab.cq, &entry), FI_EINVAL);
	CHECK_OK(fi_close(&sched->fid));
}

static void failures_keep_memory_flat(struct test *t)
{
	struct usage before = { 0 };

	for (uint64_t round = 0; round < WARM_UP + total_runs; round++) {
		if (round == WARM_UP)
			before = usage_now();
		open_fail_close(t, round);
	}
	usage_check_growth(&before, SLACK);
}

struct test_suite soak_suite(uint64_t runs)
{
	static struct test_case cases[] = {
		TEST_CASE(runs_keep_memory_flat, 2, 0),
		TEST_CASE(failures_keep_memory_flat, 1, 0),
	};

	total_runs = runs;
	for (size_t i = 0; i < TEST_COUNT(cases); i++)
		cases[i].timeout = TEST_DEFAULT_TIMEOUT + (unsigned int)(runs / 1000);
	return (struct test_suite){ cases, TEST_COUNT(cases) };
}
