/* Faults that meet a transfer stuck halfway. */
#include "flight.h"
#include "process.h"

/* What was left of the last message must not be in the way. */
static void check_link(struct test *t)
{
	struct op spec = { .len = OP_LARGE, .tag = FLIGHT_TAG, .key = 1 };

	if (t->rank == SENDER)
		op_sent(op_send(t, RECEIVER, &spec));
	else
		op_received(op_recv(t, SENDER, &spec), OP_LARGE, 1);
	op_connect(t);
}

static void receiver_cancels_halfway(struct test *t)
{
	struct flight *flight = flight_stall(t);

	if (t->rank == RECEIVER)
		CHECK_OK(fi_sched_cancel(flight->sched->fid));
	CHECK_EQ(flight_wait(flight), t->rank == RECEIVER ? FI_ECANCELED : 0);
	check_link(t);
}

static void sender_cancels_halfway(struct test *t)
{
	struct flight *flight = flight_stall(t);

	if (t->rank == SENDER)
		CHECK_OK(fi_sched_cancel(flight->sched->fid));
	test_barrier(t);
	CHECK_EQ(flight_wait(flight), t->rank == SENDER ? FI_ECANCELED : FI_EREMOTEIO);
	check_link(t);
}

static void both_cancel_halfway(struct test *t)
{
	struct flight *flight = flight_stall(t);

	CHECK_OK(fi_sched_cancel(flight->sched->fid));
	test_barrier(t);
	CHECK_EQ(flight_wait(flight), FI_ECANCELED);
	check_link(t);
}

static void expect_death(struct test *t, struct flight *flight, bool may_go_on)
{
	int err;

	if (t->rank == SENDER)
		launch_kill(t->job, SENDER);
	launch_wait_gone(t->job, SENDER);
	err = flight_wait(flight);
	if (err || !may_go_on)
		CHECK_EQ(err, FI_EHOSTUNREACH);
	CHECK(test_cq_quiet(flight->sched->cq, OP_QUIET_MS));
}

static void sender_dies_halfway(struct test *t)
{
	expect_death(t, flight_stall(t), false);
}

/* The child keeps the connection open: TCP waits for the rest for ever, and a card may send it. */
static void sender_dies_halfway_and_leaves_a_child(struct test *t)
{
	struct flight *flight = flight_stall(t);

	if (t->rank == SENDER)
		leave_child(t, RECEIVER);
	expect_death(t, flight, t->core & TEST_RDMA);
}

#define HALFWAY (TEST_NO_ENDPOINT | TEST_OFI_SCHED)

static const struct test_case cases[] = {
	TEST_CASE(receiver_cancels_halfway, 2, HALFWAY | TEST_QUICK),
	TEST_CASE(sender_cancels_halfway, 2, HALFWAY | TEST_QUICK),
	TEST_CASE(both_cancel_halfway, 2, HALFWAY),
	TEST_CASE(sender_dies_halfway, 2, HALFWAY),
	TEST_CASE(sender_dies_halfway_and_leaves_a_child, 2, HALFWAY | TEST_QUICK),
};

TEST_SUITE(halfway_suite, cases);
