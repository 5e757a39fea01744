/* Blocking reads, wait objects, fi_trywait and poll sets. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

#include "counter.h"

#define ROUNDS 40

/* Some rounds are large, and some come after the waiter has gone to sleep. */
static size_t round_len(int round)
{
	return round % 10 == 5 ? OP_LARGE : 8;
}

static void pause_now_and_then(int round)
{
	if (round % 4 == 1)
		test_sleep_ms(5);
}

static void read_blocking(struct test *t, enum fi_wait_obj wait_obj)
{
	struct fi_cq_tagged_entry entry;
	uint64_t start;

	t->attr.cq.wait_obj = wait_obj;
	test_open(t);

	CHECK_EQ(fi_cq_sread(t->fab.cq, &entry, 1, NULL, 0), -FI_EAGAIN);
	start = launch_now_ns();
	CHECK_EQ(fi_cq_sread(t->fab.cq, &entry, 1, NULL, 20), -FI_EAGAIN);
	CHECK(launch_now_ns() - start >= 19000000);

	for (int round = 0; round < ROUNDS / 4; round++) {
		size_t len = round_len(round);

		if (t->rank == SENDER) {
			pause_now_and_then(round);
			op_sent(SEND(t, RECEIVER, .len = len, .key = round));
			op_await_marker(t, RECEIVER);
		} else {
			op_received(RECV(t, SENDER, .len = len), len, round);
			op_send_marker(t, SENDER);
		}
	}
	CHECK_OK(launch_fabric_close(&t->fab));
}

static void blocking_reads(struct test *t)
{
	read_blocking(t, FI_WAIT_UNSPEC);
	read_blocking(t, FI_WAIT_FD);
	read_blocking(t, FI_WAIT_YIELD);
}

static void *signal_later(void *cq)
{
	test_sleep_ms(OP_QUIET_MS);
	CHECK_OK(fi_cq_signal(cq));
	return NULL;
}

static void be_thread_safe(struct test *t)
{
	t->attr.hints->domain_attr->threading = FI_THREAD_SAFE;
}

static void signal_ends_blocking_read(struct test *t)
{
	struct fi_cq_tagged_entry entry;
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, signal_later, t->fab.cq));
	CHECK_EQ(fi_cq_sread(t->fab.cq, &entry, 1, NULL, -1), -FI_EAGAIN);
	CHECK_OK(pthread_join(thread, NULL));

	/* A signal that comes first is not lost. */
	CHECK_OK(fi_cq_signal(t->fab.cq));
	CHECK_EQ(fi_cq_sread(t->fab.cq, &entry, 1, NULL, -1), -FI_EAGAIN);
}

/* Whether fi_trywait allowed the wait, and the descriptor then stayed quiet for that long. */
static bool slept(struct test *t, struct fid *fid, int ms)
{
	struct pollfd pollfd = { .events = POLLIN };
	int ret = fi_trywait(t->fab.fabric, &fid, 1);

	if (ret == -FI_EAGAIN)
		return false;
	CHECK_OK(ret);
	CHECK_OK(fi_control(fid, FI_GETWAIT, &pollfd.fd));
	ret = poll(&pollfd, 1, ms);
	CHECK(ret >= 0 && !(pollfd.revents & POLLNVAL));
	return !ret;
}

static void poll_for(struct op *op, struct fid_cntr *cntr, uint64_t count)
{
	struct test *t = op->t;
	struct fi_cq_tagged_entry entry;
	ssize_t ret;

	while (cntr && fi_cntr_read(cntr) < count)
		CHECK(!slept(t, &cntr->fid, OP_PATIENCE_MS));
	while ((ret = fi_cq_read(t->fab.cq, &entry, 1)) == -FI_EAGAIN)
		CHECK(!slept(t, &t->fab.cq->fid, OP_PATIENCE_MS));
	CHECK_EQ(ret, 1);
	CHECK(entry.op_context == op);
}

/* No wake-up is lost, and once all is read the descriptor stops being ready. */
static void poll_descriptors(struct test *t, bool with_counter)
{
	struct fid_cntr *cntr = NULL;
	int attempts = 0;

	t->attr.cq.wait_obj = FI_WAIT_FD;
	CHECK_OK(launch_fabric_create(t->job, &t->attr, &t->fab));
	if (with_counter)
		cntr = counter_bind(t, FI_WAIT_FD, FI_SEND | FI_RECV);
	CHECK_OK(launch_fabric_connect(&t->fab));

	for (int round = 0; round < ROUNDS; round++) {
		struct op spec = { .len = round_len(round), .key = round };
		struct op *op;

		if (t->rank == round % 2) {
			pause_now_and_then(round);
			spec.flags = FI_TRANSMIT_COMPLETE;
			op = op_send(t, !t->rank, &spec);
		} else {
			op = op_recv(t, !t->rank, &spec);
		}
		poll_for(op, cntr, round + 1);
		op_check_payload(op, spec.len, round);
		op_free(op);
	}

	while (!slept(t, cntr ? &cntr->fid : &t->fab.cq->fid, OP_QUIET_MS)) {
		CHECK(test_cq_quiet(t->fab.cq, 0));
		CHECK(!cntr || fi_cntr_read(cntr) == ROUNDS);
		CHECK(++attempts < 1000);
		test_sleep_ms(1);
	}
}

static void cq_descriptor(struct test *t)
{
	poll_descriptors(t, false);
}

static void counter_descriptor(struct test *t)
{
	poll_descriptors(t, true);
}

static void cq_descriptor_without_thread(struct test *t)
{
	CHECK_OK(setenv("FI_OFI_SCHED_PROGRESS_THREAD", "0", 1));
	poll_descriptors(t, false);
}

/* Sleeps on another CQ of the domain until its time is up, and then lets the peer send. */
static void *wait_elsewhere(void *arg)
{
	struct fi_cq_attr attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fi_cq_entry entry;
	struct test *t = arg;
	struct fid_cq *cq;

	CHECK_OK(fi_cq_open(t->fab.domain, &attr, &cq, NULL));
	test_sleep_ms(OP_QUIET_MS);
	CHECK_EQ(fi_cq_sread(cq, &entry, 1, NULL, 20), -FI_EAGAIN);
	CHECK_OK(fi_close(&cq->fid));
	test_barrier(t);
	return NULL;
}

static void make_progress(void *cq)
{
	fi_cq_read(cq, NULL, 0);
}

static void descriptor_outlasts_another_wait(struct test *t)
{
	pthread_t thread;
	struct op *op;

	CHECK_OK(setenv("FI_OFI_SCHED_PROGRESS_THREAD", "0", 1));
	be_thread_safe(t);
	t->attr.cq.wait_obj = FI_WAIT_FD;
	test_open(t);
	op_connect(t);
	/* With no thread, the core sends only while it is polled. */
	launch_barrier_polling(t->job, make_progress, t->fab.cq);

	if (t->rank == SENDER) {
		test_barrier(t);
		op_sent(SEND(t, RECEIVER, .len = 8, .key = 1));
	} else {
		op = RECV(t, SENDER, .len = 8);
		CHECK_OK(pthread_create(&thread, NULL, wait_elsewhere, t));
		poll_for(op, NULL, 0);
		CHECK_OK(pthread_join(thread, NULL));
		op_check_payload(op, 8, 1);
		op_free(op);
	}
	launch_barrier_polling(t->job, make_progress, t->fab.cq);
}

static void use_descriptor(struct test *t)
{
	t->attr.cq.wait_obj = FI_WAIT_FD;
}

static void trywait_sees_queued_entries(struct test *t)
{
	struct op *op = RECV(t, 0, .len = 8);
	struct fid *cq = &t->fab.cq->fid;
	enum fi_wait_obj wait_obj;

	CHECK_OK(fi_control(cq, FI_GETWAITOBJ, &wait_obj));
	CHECK_EQ(wait_obj, FI_WAIT_FD);

	CHECK_OK(fi_cancel(&t->fab.ep->fid, op));
	CHECK(!slept(t, cq, OP_PATIENCE_MS));
	CHECK_EQ(fi_trywait(t->fab.fabric, &cq, 1), -FI_EAGAIN);
	op_failed(op, FI_ECANCELED);
}

static void poll_set(struct test *t)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP };
	struct op *op = RECV(t, 0, .len = 8);
	struct fid_cntr *cntr;
	struct fid_poll *set;
	void *contexts[2];
	int found;

	CHECK_OK(fi_cntr_open(t->fab.domain, &attr, &cntr, t));
	CHECK_OK(fi_poll_open(t->fab.domain, &(struct fi_poll_attr){ 0 }, &set));
	CHECK_OK(fi_poll_add(set, &t->fab.cq->fid, 0));
	CHECK_OK(fi_poll_add(set, &cntr->fid, 0));
	CHECK_EQ(fi_poll(set, contexts, 2), 0);

	CHECK_OK(fi_cntr_add(cntr, 1));
	CHECK_EQ(fi_poll(set, contexts, 2), 1);
	CHECK(contexts[0] == t);
	CHECK_EQ(fi_close(&cntr->fid), -FI_EBUSY);
	CHECK_OK(fi_poll_del(set, &cntr->fid, 0));
	CHECK_OK(fi_close(&cntr->fid));

	op_sent(SEND(t, 0, .form = OP_INJECT, .len = 8, .key = 1));
	while (!(found = fi_poll(set, contexts, 2)))
		;
	CHECK(found == 1 && contexts[0] == t->fab.cq->fid.context);
	op_received(op, 8, 1);
	CHECK_EQ(fi_poll(set, contexts, 2), 0);

	CHECK_OK(fi_poll_del(set, &t->fab.cq->fid, 0));
	CHECK_OK(fi_close(&set->fid));
}

static const struct test_case cases[] = {
	TEST_CASE(blocking_reads, 2, TEST_NO_ENDPOINT),
	TEST_CASE(signal_ends_blocking_read, 1, 0, .prepare = be_thread_safe),
	TEST_CASE(cq_descriptor, 2, TEST_NO_ENDPOINT | TEST_QUICK),
	TEST_CASE(counter_descriptor, 2, TEST_NO_ENDPOINT),
	TEST_CASE(cq_descriptor_without_thread, 2, TEST_NO_ENDPOINT | TEST_OFI_SCHED),
	TEST_CASE(descriptor_outlasts_another_wait, 2, TEST_NO_ENDPOINT | TEST_OFI_SCHED),
	TEST_CASE(trywait_sees_queued_entries, 1, 0, .prepare = use_descriptor),
	TEST_CASE(poll_set, 1, TEST_OFI_SCHED),
};

TEST_SUITE(waits_suite, cases);
