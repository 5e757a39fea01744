/* A run that fails or is cancelled while all ranks live: its buffers are free at the event. */
#include <sys/random.h>

#include "flight.h"

#define TAG 0x40

static const size_t sizes[] = { 8, 100 * TEST_KIB, OP_LARGE };

static int refuse(struct fi_context *command, void *arg)
{
	(void)command;
	(void)arg;
	return -FI_EDOMAIN;
}

static void expect_error(struct test_sched *s, int err, const struct fi_context *command)
{
	CHECK_EQ(test_sched_wait(s), err);
	CHECK(s->error.command == command);
}

/* The other cases are worth only as much as this. */
static void fence_sees_every_touch(struct test *t)
{
	struct fence *fence = fence_open(t, OP_LARGE);

	fence->buf[0] = 1;
	fence_raise(fence);
	CHECK(!fence_was_crossed(fence));
	CHECK_EQ(((volatile char *)fence->buf)[OP_LARGE - 1], 0);
	CHECK(fence_was_crossed(fence));

	fence_raise(fence);
	CHECK_EQ(getrandom(fence->buf + TEST_MIB, 1, 0), 1);
	CHECK(fence_was_crossed(fence));
	fence_raise(fence);
}

/* The receiver's run fails with one receive posted, and one that has not started. */
static void fail_two_receives(struct test *t, size_t len)
{
	struct test_sched *s = test_sched_open(t, 3);
	struct fence *fence = fence_open(t, len);
	struct fi_context *call;

	test_sched_recv(s, fence->buf, len, SENDER, TAG + 1);
	call = test_sched_call(s, refuse, NULL);
	test_sched_edge(s, call, test_sched_recv(s, fence->buf, len, SENDER, TAG), 0);
	CHECK_OK(test_sched_setup(s, 0));
	CHECK_OK(fi_sched_run(s->fid));
	expect_error(s, FI_EDOMAIN, call);
	fence_raise(fence);
}

/* Each discards exactly one message, whether that came before the failure or after. */
static void failed_receives_discard(struct test *t)
{
	for (size_t i = 0; i < TEST_COUNT(sizes); i++) {
		size_t len = sizes[i];
		struct op *before;

		if (t->rank == RECEIVER) {
			op_await_marker(t, SENDER);
			fail_two_receives(t, len);
			test_barrier(t);
			op_received(RECV(t, SENDER, .len = len, .tag = TAG), len, 1);
			op_received(RECV(t, SENDER, .len = len, .tag = TAG + 1), len, 2);
			continue;
		}
		before = SEND(t, RECEIVER, .len = len, .tag = TAG);
		op_send_marker(t, RECEIVER);
		test_barrier(t);
		op_sent(before);
		op_failed(SEND(t, RECEIVER, .len = len, .tag = TAG + 1,
			       .flags = FI_DELIVERY_COMPLETE),
			  FI_EREMOTEIO);
		op_sent(SEND(t, RECEIVER, .len = len, .tag = TAG, .key = 1));
		op_sent(SEND(t, RECEIVER, .len = len, .tag = TAG + 1, .key = 2));
	}
}

/* The send has started, and waits for a receive that is posted only after the event. */
static void failure_takes_back_started_send(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	struct fence *fence = fence_open(t, OP_LARGE);
	struct fi_context *call;

	if (t->rank == RECEIVER) {
		test_barrier(t);
		op_failed(RECV(t, SENDER, .len = OP_LARGE, .tag = TAG), FI_EREMOTEIO);
		return;
	}
	call = test_sched_call(s, refuse, NULL);
	test_sched_edge(s, test_sched_send(s, fence->buf, OP_LARGE, RECEIVER, TAG), call,
			FI_SCHED_EDGE_STARTED);
	CHECK_OK(test_sched_setup(s, 0));
	CHECK_OK(fi_sched_run(s->fid));
	expect_error(s, FI_EDOMAIN, call);
	fence_raise(fence);
	test_barrier(t);
}

/* Rank 0 cancels a transfer that is matched.  Its peer must not hang, nor get wrong data. */
static void cancel_during(struct test *t)
{
	struct flight *flight = flight_open(t, FLIGHT_KIND(t));
	int err;

	if (t->rank == 1) {
		flight_start(flight);
		op_send_marker(t, 0);
		op_await_marker(t, 0);
		op_send_marker(t, 0);
		err = flight->sched ? flight_wait(flight) : 0;
		CHECK(!err || (flight->inbound && err == FI_EREMOTEIO));
	} else {
		op_await_marker(t, 1);
		flight_start(flight);
		op_send_marker(t, 1);
		op_await_marker(t, 1);
		CHECK_OK(fi_sched_cancel(flight->sched->fid));
		err = flight_wait(flight);
		CHECK(!err || err == FI_ECANCELED);
	}

	/* What was still on its way has arrived after this. */
	op_connect(t);
}

static const struct test_case cases[] = {
	TEST_CASE(fence_sees_every_touch, 1, TEST_NO_ENDPOINT),
	TEST_CASE(failed_receives_discard, 2, TEST_QUICK),
	TEST_CASE(failure_takes_back_started_send, 2, TEST_OFI_SCHED),
	FLIGHT_CASES(cancel_during, 0),
};

TEST_SUITE(failure_suite, cases);
