/* Messages that nobody receives yet: the sender is slowed, and memory stays bounded. */
#include "process.h"

#define TAG 0x60
#define HELD_BACK_MS 200

/* ofi_sched keeps about 150,000 small messages, and 2 MiB of larger ones, for each sender. */
#define MOST_KEPT 200000
#define SMALL_BOUND ((int64_t)MOST_KEPT * 512)
#define MOST_BYTES_KEPT (2 * TEST_MIB)

/* Far more, because the pools of ofi_rxm grow by 17 MB at a time. */
#define LARGE_BOUND (64 * (int64_t)TEST_MIB)

/* Injects numbers until the provider has refused for a while, and returns how many it took. */
static uint64_t send_until_held_back(struct test *t)
{
	uint64_t last_sent = launch_now_ns();
	uint64_t count = 0;

	while (elapsed_ms(last_sent) < HELD_BACK_MS) {
		ssize_t ret =
			fi_tinject(t->fab.ep, &count, sizeof(count), test_addr(t, RECEIVER), TAG);

		if (ret == -FI_EAGAIN) {
			CHECK(test_cq_quiet(t->fab.cq, 1));
			continue;
		}
		CHECK_OK(ret);
		CHECK(++count <= MOST_KEPT);
		last_sent = launch_now_ns();
	}
	return count;
}

static struct usage usage_once_connected(struct test *t)
{
	struct usage usage;

	op_send_marker(t, !t->rank);
	op_await_marker(t, !t->rank);
	usage = usage_now();
	test_barrier(t);
	return usage;
}

/* The first number past the cap goes as a command, which waits instead of being refused. */
static void flood(struct test *t, uint64_t total)
{
	struct test_sched *s = test_sched_open(t, 1);
	struct usage before = usage_once_connected(t);
	uint64_t number = 0;

	if (t->rank == SENDER) {
		number = send_until_held_back(t);
		test_sched_send(s, &number, sizeof(number), RECEIVER, TAG);
		CHECK_OK(test_sched_setup(s, 0));
		CHECK_OK(fi_sched_run(s->fid));
	}
	test_barrier(t);
	usage_check_growth(&before, SMALL_BOUND);

	if (t->rank == SENDER) {
		CHECK_OK(-test_sched_wait(s));
		while (++number < total)
			CHECK_POSTED(t, fi_tinject(t->fab.ep, &number, sizeof(number),
						   test_addr(t, RECEIVER), TAG));
	}
	for (uint64_t i = 0; t->rank == RECEIVER && i < total; i++) {
		test_recv(t, &number, sizeof(number), SENDER, TAG);
		CHECK_EQ(number, i);
	}
	usage_check_growth(&before, SMALL_BOUND);
}

static void flood_past_the_cap(struct test *t)
{
	flood(t, MOST_KEPT + 1);
}

static void flood_of_a_million(struct test *t)
{
	flood(t, 1000000);
}

/* Credit is given back in large batches, which must not keep a sender at the cap waiting. */
static void sender_resumes_below_the_cap(struct test *t)
{
	const uint64_t few = 16;
	uint64_t number = 0;

	usage_once_connected(t);
	if (t->rank == SENDER)
		number = send_until_held_back(t);
	test_barrier(t);
	for (uint64_t i = 0; t->rank == RECEIVER && i < few; i++)
		test_recv(t, &number, sizeof(number), SENDER, TAG);
	if (t->rank == SENDER)
		CHECK_POSTED(t, fi_tinject(t->fab.ep, &number, sizeof(number),
					   test_addr(t, RECEIVER), TAG));
}

/* 256 MiB from one buffer.  Most of the sends must wait, since the receiver keeps little. */
static void flood_of_large_messages(struct test *t)
{
	const size_t count = 512;
	const size_t len = 512 * TEST_KIB;
	struct fi_context *contexts = test_alloc(t, count * sizeof(*contexts));
	char *buf = test_alloc_filled(t, len, t->rank);
	struct usage before = usage_once_connected(t);
	struct fi_cq_err_entry entry;
	size_t done = 0;

	if (t->rank == RECEIVER) {
		op_await_marker(t, SENDER);
	} else {
		for (size_t i = 0; i < count; i++)
			CHECK_POSTED(t,
				     test_post_send(t, buf, len, RECEIVER, TAG, &contexts[i], 0));
		op_send_marker(t, RECEIVER);
		while (!test_cq_quiet(t->fab.cq, OP_QUIET_MS))
			done++;
		CHECK(done * len <= MOST_BYTES_KEPT);
	}
	test_barrier(t);
	usage_check_growth(&before, LARGE_BOUND);
	test_barrier(t);

	for (; done < count; done++) {
		if (t->rank == RECEIVER)
			CHECK_EQ(test_recv(t, buf, len, SENDER, TAG), len);
		else
			CHECK_OK(-test_cq_next(t->fab.cq, &entry));
	}
	CHECK_FILL(buf, len, SENDER);
}

static const struct test_case cases[] = {
	TEST_CASE(flood_past_the_cap, 2, TEST_OFI_SCHED, .timeout = 180),
	TEST_CASE(flood_of_large_messages, 2, TEST_OFI_SCHED | TEST_QUICK),
};

TEST_SUITE(flood_suite, cases);

/* Too slow to repeat on every core and link. */
static const struct test_case long_cases[] = {
	TEST_CASE(flood_of_a_million, 2, TEST_OFI_SCHED, .timeout = 300),
	TEST_CASE(sender_resumes_below_the_cap, 2, TEST_OFI_SCHED),
};

TEST_SUITE(long_flood_suite, long_cases);
