/* fi_cntr(3), for ordinary transfers. */
#include <pthread.h>

#include "counter.h"

#define LEN 16

struct bound_counter {
	struct test *t;
	struct fid_cntr *cntr;
};

static void close_after_endpoint(void *arg)
{
	struct bound_counter *bound = arg;
	struct launch_fabric *fab = &bound->t->fab;

	if (fab->ep) {
		CHECK_EQ(fi_close(&bound->cntr->fid), -FI_EBUSY);
		CHECK_OK(fi_close(&fab->ep->fid));
		fab->ep = NULL;
	}
	CHECK_OK(fi_close(&bound->cntr->fid));
}

struct fid_cntr *counter_bind(struct test *t, enum fi_wait_obj wait_obj, uint64_t events)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP, .wait_obj = wait_obj };
	struct bound_counter *bound = test_alloc(t, sizeof(*bound));

	bound->t = t;
	CHECK_OK(fi_cntr_open(t->fab.domain, &attr, &bound->cntr, NULL));
	CHECK_OK(fi_ep_bind(t->fab.ep, &bound->cntr->fid, events));
	test_defer(t, close_after_endpoint, bound);
	return bound->cntr;
}

void counter_expect(struct fid_cntr *cntr, uint64_t value)
{
	CHECK_OK(fi_cntr_wait(cntr, value, OP_PATIENCE_MS));
	CHECK_EQ(fi_cntr_read(cntr), value);
}

/* Every transfer counts, with or without a CQ entry. */
static void counters_count_transfers(struct test *t)
{
	static const struct op sends[] = {
		{ .len = LEN },
		{ .len = LEN, .form = OP_INJECT },
		{ .len = LEN, .form = OP_PLAIN, .untagged = true },
		{ .len = OP_LARGE },
	};
	struct fid_cntr *sent;
	struct fid_cntr *received;

	t->attr.cq_flags |= FI_SELECTIVE_COMPLETION;
	CHECK_OK(launch_fabric_create(t->job, &t->attr, &t->fab));
	sent = counter_bind(t, FI_WAIT_UNSPEC, FI_SEND);
	received = counter_bind(t, FI_WAIT_UNSPEC, FI_RECV);
	CHECK_OK(launch_fabric_connect(&t->fab));

	for (size_t i = 0; i < TEST_COUNT(sends); i++) {
		struct op recv = { .len = sends[i].len, .untagged = sends[i].untagged };
		struct op *op = op_pair(t, &sends[i], &recv, false);

		counter_expect(t->rank == SENDER ? sent : received, i + 1);
		op_check_payload(op, op->form == OP_INJECT ? 0 : op->len, 0);
		op_free(op);
	}
	CHECK_EQ(fi_cntr_read(t->rank == SENDER ? received : sent), 0);
	CHECK_EQ(fi_cntr_readerr(sent) + fi_cntr_readerr(received), 0);
	CHECK(test_cq_quiet(t->fab.cq, 0));
}

static struct fid_cntr *open_with_counter(struct test *t)
{
	struct fid_cntr *cntr;

	CHECK_OK(launch_fabric_create(t->job, &t->attr, &t->fab));
	cntr = counter_bind(t, FI_WAIT_UNSPEC, FI_RECV);
	CHECK_OK(launch_fabric_connect(&t->fab));
	return cntr;
}

static void counter_counts_errors(struct test *t)
{
	struct fid_cntr *cntr = open_with_counter(t);
	struct op *op = RECV(t, 0, .len = LEN);

	CHECK_OK(fi_cancel(&t->fab.ep->fid, op));
	op_failed(op, FI_ECANCELED);
	op_sent(SEND(t, 0, .len = LEN + 1));
	op_failed(RECV(t, 0, .len = LEN), FI_ETRUNC);
	CHECK_EQ(fi_cntr_readerr(cntr), 2);
	CHECK_EQ(fi_cntr_read(cntr), 0);
}

static void counter_arithmetic(struct test *t)
{
	struct fid_cntr *cntr = open_with_counter(t);
	uint64_t start;

	CHECK_OK(fi_cntr_set(cntr, 1ULL << 40));
	CHECK_OK(fi_cntr_add(cntr, 3));
	counter_expect(cntr, (1ULL << 40) + 3);
	CHECK_OK(fi_cntr_wait(cntr, 1, 0));
	CHECK_OK(fi_cntr_set(cntr, 2));
	CHECK_EQ(fi_cntr_wait(cntr, 3, 0), -FI_ETIMEDOUT);

	start = launch_now_ns();
	CHECK_EQ(fi_cntr_wait(cntr, 3, 30), -FI_ETIMEDOUT);
	CHECK(launch_now_ns() - start >= 29000000);

	CHECK_OK(fi_cntr_seterr(cntr, 5));
	CHECK_OK(fi_cntr_adderr(cntr, 2));
	CHECK_EQ(fi_cntr_readerr(cntr), 7);
	CHECK_EQ(fi_cntr_read(cntr), 2);
}

/* The errors go on until the waiter has seen one, since it may start late. */
static void *add_then_fail(void *cntr)
{
	test_sleep_ms(OP_QUIET_MS);
	CHECK_OK(fi_cntr_add(cntr, 1));
	while (fi_cntr_read(cntr) < 2)
		test_sleep_ms(1);
	while (fi_cntr_read(cntr) < 3) {
		test_sleep_ms(OP_QUIET_MS);
		CHECK_OK(fi_cntr_adderr(cntr, 1));
	}
	return NULL;
}

static void counter_wakes_its_waiter(struct test *t)
{
	struct fid_cntr *cntr;
	pthread_t thread;

	t->attr.hints->domain_attr->threading = FI_THREAD_SAFE;
	cntr = open_with_counter(t);
	CHECK_OK(pthread_create(&thread, NULL, add_then_fail, cntr));
	CHECK_OK(fi_cntr_wait(cntr, 1, -1));
	CHECK_OK(fi_cntr_add(cntr, 1));
	CHECK_EQ(fi_cntr_wait(cntr, 3, -1), -FI_EAVAIL);
	CHECK_OK(fi_cntr_add(cntr, 1));
	CHECK_OK(pthread_join(thread, NULL));
}

static const struct test_case cases[] = {
	TEST_CASE(counters_count_transfers, 2, TEST_NO_ENDPOINT | TEST_QUICK),
	TEST_CASE(counter_counts_errors, 1, TEST_NO_ENDPOINT),
	TEST_CASE(counter_arithmetic, 1, TEST_NO_ENDPOINT),
	TEST_CASE(counter_wakes_its_waiter, 1, TEST_NO_ENDPOINT),
};

TEST_SUITE(counter_suite, cases);
