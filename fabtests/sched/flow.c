/* Flow control: messages that come long before their receives. */
#include "suites.h"
#include "support.h"

/* Each is short enough to go eagerly, and together they are well past a receiver's budget. */
#define COUNT 64
#define LEN (100 * TEST_KIB)

static int count_bytes(struct fi_context *cmd, void *sent)
{
	(void)cmd;
	*(atomic_size_t *)sent += LEN;
	return 0;
}

/* Rank 1 starts COUNT sends, and counts the bytes of those that are done. */
static struct test_sched *start_flood(struct test *t, uint64_t flags, atomic_size_t *sent)
{
	struct test_sched *s = test_sched_open(t, 2 * (size_t)COUNT);

	for (int i = 0; t->rank && i < COUNT; i++) {
		struct fi_context *send =
			test_sched_send(s, test_alloc_filled(t, LEN, i), LEN, 0, i);

		test_sched_edge(s, send, test_sched_call(s, count_bytes, sent), 0);
	}
	start(s, flags);

	/* This message comes after the flood, and must get through. */
	flush_pair(t);
	return s;
}

static void receive_flood_backwards(struct test *t, struct test_sched *s)
{
	char *in = test_alloc(t, LEN);

	for (int i = COUNT - 1; !t->rank && i >= 0; i--) {
		CHECK_EQ(test_recv(t, in, LEN, 1, i), LEN);
		CHECK_FILL(in, LEN, i);
	}
	CHECK_OK(test_sched_wait(s));
}

static void later_messages_pass_a_flood(struct test *t)
{
	atomic_size_t sent = 0;

	receive_flood_backwards(t, start_flood(t, 0, &sent));
	receive_flood_backwards(t, start_flood(t, FI_SCHEDULE_REMOTE_READY, &sent));
}

/* The second round shows that receiving gives the budget back. */
static void early_arrivals_have_a_budget(struct test *t)
{
	for (int round = 0; round < 2; round++) {
		atomic_size_t sent = 0;
		struct test_sched *s = start_flood(t, 0, &sent);

		if (t->rank) {
			AWAIT(t, sent >= TEST_MIB);
			CHECK(test_cq_quiet(s->cq, QUIET_MS));
			CHECK(sent <= 2 * TEST_MIB);
		}
		test_barrier(t);
		receive_flood_backwards(t, s);
		flush_pair(t);
	}
}

static const struct test_case cases[] = {
	TEST_CASE(later_messages_pass_a_flood, 2, 0),
	TEST_CASE(early_arrivals_have_a_budget, 2, TEST_OFI_SCHED),
};

TEST_SUITE(flow_suite, cases);
