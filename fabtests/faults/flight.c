#include <rdma/fi_rma.h>

#include "fabtests/endpoint/window.h"
#include "flight.h"
#include "process.h"

/* For the sender's thread to fill the link. */
#define FILL_MS 100

const enum flight_kind flight_kinds[] = { FLIGHT_SEND, FLIGHT_RECV, FLIGHT_WRITE, FLIGHT_READ };

static void prepare_rma(struct flight *flight, const struct window *win)
{
	struct iovec iov = { flight->fence->buf, FLIGHT_LEN };
	struct fi_rma_iov there = { win->addr, FLIGHT_LEN, win->key };
	struct fi_msg_rma msg = {
		&iov, NULL, 1, win->peer, &there, 1, test_sched_add(flight->sched), 0
	};

	CHECK_OK((flight->inbound ? fi_readmsg : fi_writemsg)(flight->sched->t->fab.ep, &msg,
							      FI_SCHEDULE));
}

struct flight *flight_open(struct test *t, enum flight_kind kind)
{
	struct flight *flight = test_alloc(t, sizeof(*flight));
	bool rma = kind == FLIGHT_WRITE || kind == FLIGHT_READ;
	struct window win = { 0 };
	char *buf;

	flight->inbound = (kind == FLIGHT_RECV || kind == FLIGHT_READ) == (t->rank == 0);
	flight->fence = fence_open(t, FLIGHT_LEN);
	buf = flight->fence->buf;
	if (!flight->inbound)
		test_fill(buf, FLIGHT_LEN, FLIGHT_KEY);
	if (rma)
		win = window_open(t, buf, FLIGHT_LEN);

	if (!rma || t->rank == 0) {
		flight->sched = test_sched_open(t, 1);
		if (rma)
			prepare_rma(flight, &win);
		else if (flight->inbound)
			test_sched_recv(flight->sched, buf, FLIGHT_LEN, !t->rank, FLIGHT_TAG);
		else
			test_sched_send(flight->sched, buf, FLIGHT_LEN, !t->rank, FLIGHT_TAG);
		CHECK_OK(test_sched_setup(flight->sched, 0));
	}

	op_connect(t);
	test_barrier(t);
	return flight;
}

void flight_start(struct flight *flight)
{
	if (flight->sched)
		CHECK_OK(fi_sched_run(flight->sched->fid));
}

static int do_nothing(struct fi_context *command, void *arg)
{
	(void)command;
	(void)arg;
	return 0;
}

/* A wait ends with the step of progress that makes the call. */
static void take_one_step(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 1);

	test_sched_call(s, do_nothing, NULL);
	CHECK_OK(test_sched_setup(s, 0));
	CHECK_OK(test_sched_run(s));
}

struct flight *flight_stall(struct test *t)
{
	struct flight *flight;

	if (t->rank == RECEIVER)
		setting("PROGRESS_THREAD", "0");
	test_open(t);
	flight = flight_open(t, FLIGHT_SEND);
	if (t->rank == SENDER) {
		flight_start(flight);
		op_send_marker(t, RECEIVER);
	} else if (t->core & TEST_RDMA) {
		/* This starts the first reads, and only later steps would start the rest. */
		op_await_marker(t, SENDER);
		flight_start(flight);
		take_one_step(t);
	} else {
		/* The sender is stopped while it is asked for the rest, so none of that is read. */
		op_await_marker(t, SENDER);
		rank_stop(t, SENDER);
		flight_start(flight);
		CHECK(test_cq_quiet(flight->sched->cq, OP_QUIET_MS));
		rank_resume(t, SENDER);
	}
	test_barrier(t);
	test_sleep_ms(FILL_MS);
	return flight;
}

int flight_wait(struct flight *flight)
{
	int err = test_sched_wait(flight->sched);

	if (!err)
		CHECK_FILL(flight->fence->buf, FLIGHT_LEN, FLIGHT_KEY);
	fence_raise(flight->fence);
	return err;
}
