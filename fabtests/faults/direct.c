/* Which messages a core receives straight into the user's buffer, and which are copied. */
#include <string.h>

#include "process.h"

#define PIECE_LINE "rx DATA .* flags 0x2 "
#define WINDOW (512 * TEST_KIB)
#define LEN (WINDOW + 1)
/* More than the provider lends to the core at once. */
#define MANY 140

static void over_the_core(struct test *t)
{
	(void)t;
	setting("SHM", "0");
	test_log_capture(FI_LOG_DEBUG);
}

/* Only net and tcp can give a posted buffer back. */
static bool comes_direct(const struct test *t)
{
	const char *name = t->fab.info->fabric_attr->prov_name;

	return t->rank == RECEIVER && t->core & TEST_TCP && !strstr(name, "ofi_rxm") &&
	       !strstr(name, "sockets");
}

/* Returns how many pieces came directly. */
static size_t pass(struct test *t, struct op send, struct op recv, bool early)
{
	struct op *op;

	test_log_clear();
	op = op_pair(t, &send, &recv, early);
	if (t->rank == SENDER)
		op_sent(op);
	else
		op_received(op, send.len, 0);
	return test_log_count(PIECE_LINE);
}

static void large_messages_come_directly(struct test *t)
{
	const struct op large = { .len = OP_LARGE },
			scattered = { .len = OP_LARGE, .scattered = true };
	const struct op matched = { .len = WINDOW, .flags = FI_MATCH_COMPLETE };

	for (int early = 0; early < 2; early++) {
		CHECK_EQ(pass(t, large, large, early), comes_direct(t) ? 3 : 0);
		CHECK_EQ(pass(t, matched, large, early), comes_direct(t));
		CHECK_EQ(pass(t, large, scattered, early), 0);
		CHECK_EQ(pass(t, scattered, large, early), 0);
	}
}

/* Direct placement would make it wait for its receive. */
static void a_window_goes_whole(struct test *t)
{
	if (t->rank == SENDER)
		op_sent(SEND(t, RECEIVER, .len = WINDOW));
	test_barrier(t);
	if (t->rank == RECEIVER)
		op_received(RECV(t, SENDER, .len = WINDOW), WINDOW, 0);
}

static void sender_without_thread_is_copied(struct test *t)
{
	const struct op large = { .len = OP_LARGE };

	if (t->rank == SENDER)
		setting("PROGRESS_THREAD", "0");
	test_open(t);
	CHECK_EQ(pass(t, large, large, false), 0);
}

/* The sender is stopped while they are matched, so none can end before the last has begun. */
static void messages_past_the_limit_are_copied(struct test *t)
{
	struct op *ops[MANY];

	if (t->rank == SENDER) {
		for (int i = 0; i < MANY; i++)
			ops[i] = SEND(t, RECEIVER, .len = LEN, .tag = i, .key = i);
		op_send_marker(t, RECEIVER);
		for (int i = 0; i < MANY; i++)
			op_sent(ops[i]);
		return;
	}
	op_await_marker(t, SENDER);
	rank_stop(t, SENDER);
	for (int i = MANY; i--;)
		ops[i] = RECV(t, SENDER, .len = LEN, .tag = i);
	rank_resume(t, SENDER);
	for (int i = 0; i < MANY; i++)
		op_received(ops[i], LEN, i);
	CHECK_EQ(test_log_count(PIECE_LINE), comes_direct(t) ? 128 : 0);
}

static const struct test_case cases[] = {
	TEST_CASE(large_messages_come_directly, 2, TEST_OFI_SCHED | TEST_QUICK,
		  .prepare = over_the_core),
	TEST_CASE(a_window_goes_whole, 2, TEST_OFI_SCHED, .prepare = over_the_core),
	TEST_CASE(sender_without_thread_is_copied, 2, TEST_OFI_SCHED | TEST_NO_ENDPOINT,
		  .prepare = over_the_core),
	TEST_CASE(messages_past_the_limit_are_copied, 2, TEST_OFI_SCHED, .prepare = over_the_core),
};

TEST_SUITE(direct_suite, cases);
