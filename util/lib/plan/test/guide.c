/* The code of fi_sched_guide(7), on an allreduce by recursive doubling. */
#include "util/lib/plan/test/guide_code.h"

#include "fabtests/common/transfer.h"

#define RANKS 4
#define STEPS 2
#define COUNT 50000

static void allreduce(struct test *t, bool is_dag)
{
	double *sum = test_alloc(t, COUNT * sizeof(double));
	double *scratch = test_alloc(t, COUNT * sizeof(double));
	struct fi_context commands[3 * STEPS];
	struct entry entries[3 * STEPS];
	struct fid_sched *sched;
	uint64_t sequence = 0;

	for (uint32_t step = 0, at = 0; step < STEPS; step++, at += 3) {
		fi_addr_t peer = test_addr(t, t->rank ^ 1 << step);

		entries[at] =
			(struct entry){ SEND, sum, NULL, COUNT, peer, false, { at - 1 }, !!at };
		entries[at + 1] =
			(struct entry){ RECV, scratch, NULL, COUNT, peer, true, { at - 1 }, !!at };
		entries[at + 2] =
			(struct entry){ SUM, sum, scratch, COUNT, 0, true, { at, at + 1 }, 2 };
	}
	CHECK_OK(offload(t->fab.ep, t->fab.cq, 5, is_dag, entries, commands, 3 * STEPS, t, &sched));
	for (int run = 0; run < 3; run++) {
		for (int i = 0; i < COUNT; i++)
			sum[i] = (1 << t->rank) * (i + run);
		CHECK_OK(start_collective(sched, &sequence));
		test_wait(t, t);
		for (int i = 0; i < COUNT; i++)
			CHECK_EQ(sum[i], ((1 << RANKS) - 1) * (i + run));
	}
	CHECK_OK(fi_close(&sched->fid));

	/* A failure leaves no schedule open, or the endpoint would not close. */
	entries[3].peer = RANKS;
	CHECK_EQ(offload(t->fab.ep, t->fab.cq, 5, is_dag, entries, commands, 3 * STEPS, t, &sched),
		 -FI_EINVAL);
}

static void guide_rounds(struct test *t)
{
	allreduce(t, false);
}

static void guide_dag(struct test *t)
{
	allreduce(t, true);
}

static const struct test_case cases[] = {
	TEST_CASE(guide_rounds, RANKS, TEST_QUICK),
	TEST_CASE(guide_dag, RANKS, TEST_QUICK),
};

TEST_SUITE(guide_suite, cases);
