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

	op_connect(t);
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

/* Runs of one message each, which the receiver leaves until it has had one in another space. */
static void run_passes_runs_at_the_cap(struct test *t)
{
	const size_t count = 90000;
	const size_t len = 128;
	struct test_sched *later = test_sched_open(t, 1);
	struct fid_sched **runs = test_alloc(t, count * sizeof(struct fid_sched *));
	struct fi_context *sends = test_alloc(t, count * sizeof(*sends));
	char *buf = test_alloc(t, count * len);
	struct fi_cq_err_entry entry;

	for (size_t i = 0; t->rank == SENDER && i < count; i++) {
		struct fi_context *send = &sends[i];

		test_fill(buf + i * len, len, i);
		CHECK_OK(test_post_send(t, buf + i * len, len, RECEIVER, TAG, send, FI_SCHEDULE));
		CHECK_OK(fi_sched_open(t->fab.ep, &runs[i], NULL));
		CHECK_OK(fi_sched_bind(runs[i], &t->fab.cq->fid, 0));
		CHECK_OK(fi_sched_setup_graph(runs[i], &send, 1, NULL, 0, 0));
		CHECK_OK(fi_sched_run(runs[i]));
	}
	if (t->rank == SENDER)
		test_sched_send(later, NULL, 0, RECEIVER, TAG);
	else
		test_sched_recv(later, NULL, 0, SENDER, TAG);
	CHECK_OK(fi_sched_set_space(later->fid, 1));
	CHECK_OK(test_sched_setup(later, 0));
	CHECK_OK(-test_sched_run(later));

	for (size_t i = 0; i < count; i++) {
		if (t->rank == SENDER) {
			CHECK_OK(-test_cq_next(t->fab.cq, &entry));
			continue;
		}
		CHECK_EQ(test_recv(t, buf, len, SENDER, TAG), len);
		CHECK_FILL(buf, len, i);
	}
	for (size_t i = 0; t->rank == SENDER && i < count; i++)
		CHECK_OK(fi_close(&runs[i]->fid));
}

static int refuse(struct fi_context *command, void *arg)
{
	(void)command;
	(void)arg;
	return -FI_EIO;
}

/* At the cap, a failure still spreads, and even an empty send is done only once it is matched. */
static void commands_at_the_cap(struct test *t)
{
	struct test_sched *failing = test_sched_open(t, 2);
	struct test_sched *empty = test_sched_open(t, 1);

	usage_once_connected(t);
	if (t->rank == RECEIVER) {
		op_failed(RECV(t, SENDER, .len = 8, .tag = TAG + 1), FI_EREMOTEIO);
		test_barrier(t);
		CHECK_EQ(test_recv(t, NULL, 0, SENDER, TAG + 2), 0);
		return;
	}
	send_until_held_back(t);
	test_sched_send(empty, NULL, 0, RECEIVER, TAG + 2);
	CHECK_OK(test_sched_setup(empty, 0));
	CHECK_OK(fi_sched_run(empty->fid));
	test_sched_call(failing, refuse, NULL);
	test_sched_edge(failing, failing->cmds,
			test_sched_send(failing, NULL, 0, RECEIVER, TAG + 1), 0);
	CHECK_OK(test_sched_setup(failing, 0));
	CHECK_EQ(test_sched_run(failing), FI_EIO);
	CHECK(test_cq_quiet(empty->cq, HELD_BACK_MS));
	test_barrier(t);
	CHECK_OK(-test_sched_wait(empty));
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
	TEST_CASE(run_passes_runs_at_the_cap, 2, TEST_OFI_SCHED, .timeout = 180),
	TEST_CASE(commands_at_the_cap, 2, TEST_OFI_SCHED),
};

TEST_SUITE(long_flood_suite, long_cases);
