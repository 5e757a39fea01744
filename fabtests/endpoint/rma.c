/* fi_rma(3) and fi_atomic(3).  The target sleeps at a barrier throughout. */
#include <string.h>
#include <sys/param.h>

#include <rdma/fi_rma.h>

#include "counter.h"
#include "window.h"

#define OFFSET 24
#define DATA 0x12345678

enum rma_form {
	PLAIN,
	VECTOR,
	MESSAGE,
	FORMS
};

static void expect_entry(struct test *t, void *context, uint64_t flags)
{
	struct fi_cq_err_entry entry;

	CHECK_OK(-test_cq_next(t->fab.cq, &entry));
	CHECK(entry.op_context == context);
	CHECK_EQ(entry.flags & (FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE), flags);
}

static ssize_t post_rma(struct test *t, const struct window *win, enum rma_form form, bool write,
			char *buf, size_t len, void *context)
{
	struct iovec iov[] = { { buf, len / 3 }, { buf + len / 3, len - len / 3 } };
	struct fi_rma_iov there = { win->addr + OFFSET, len, win->key };
	size_t parts = MIN(TEST_COUNT(iov), t->fab.info->tx_attr->iov_limit);
	struct fi_msg_rma msg = { iov, NULL, parts, win->peer, &there, 1, context, 0 };
	struct fid_ep *ep = t->fab.ep;

	if (parts == 1)
		iov[0].iov_len = len;
	if (form == MESSAGE)
		return write ? fi_writemsg(ep, &msg, FI_DELIVERY_COMPLETE) :
			       fi_readmsg(ep, &msg, 0);
	if (form == VECTOR)
		return (write ? fi_writev : fi_readv)(ep, iov, NULL, parts, win->peer, there.addr,
						      win->key, context);
	return write ? fi_write(ep, buf, len, NULL, win->peer, there.addr, win->key, context) :
		       fi_read(ep, buf, len, NULL, win->peer, there.addr, win->key, context);
}

static void rma(struct test *t, const struct window *win, enum rma_form form, bool write, char *buf,
		size_t len)
{
	struct fi_context context;

	CHECK_POSTED(t, post_rma(t, win, form, write, buf, len, &context));
	expect_entry(t, &context, FI_RMA | (write ? FI_WRITE : FI_READ));
}

static void deliver_by_default(struct test *t)
{
	t->attr.hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
}

static void rma_forms(struct test *t)
{
	static const size_t sizes[] = { 3, 129, 64 * TEST_KIB + 1, OP_LARGE };
	char *region = test_alloc(t, OFFSET + OP_LARGE);
	char *buf = test_alloc(t, OP_LARGE);
	struct window win = window_open(t, region, OFFSET + OP_LARGE);
	size_t rounds = FORMS * TEST_COUNT(sizes);

	for (size_t i = 0; t->rank == SENDER && i < rounds; i++) {
		size_t len = sizes[i / FORMS];

		test_fill(buf, len, i);
		rma(t, &win, (enum rma_form)(i % FORMS), true, buf, len);
		memset(buf, 0, len);
		rma(t, &win, (enum rma_form)(i % FORMS), false, buf, len);
		CHECK_FILL(buf, len, i);
	}

	test_barrier(t);
	CHECK(test_cq_quiet(t->fab.cq, 0));
	if (t->rank == RECEIVER) {
		CHECK_BYTES(region, buf, OFFSET);
		CHECK_FILL(region + OFFSET, OP_LARGE, rounds - 1);
	}
}

static void expect_remote_data(struct test *t, uint64_t data)
{
	struct fi_cq_err_entry entry;

	CHECK_OK(-test_cq_next(t->fab.cq, &entry));
	CHECK(!entry.op_context);
	CHECK(entry.flags & FI_REMOTE_WRITE);
	CHECK(entry.flags & FI_REMOTE_CQ_DATA);
	CHECK_EQ(entry.data, data);
}

static void rma_write_with_data(struct test *t)
{
	char *region = test_alloc(t, OFFSET + OP_LARGE);
	char *buf = test_alloc_filled(t, OP_LARGE, 1);
	struct window win = window_open(t, region, OFFSET + OP_LARGE);
	struct fi_context context;

	if (t->rank == RECEIVER) {
		expect_remote_data(t, DATA);
		CHECK_FILL(region + OFFSET, OP_LARGE, 1);
		expect_remote_data(t, DATA + 1);
		CHECK_FILL(region, OFFSET, 1);
		return;
	}
	CHECK_POSTED(t, fi_writedata(t->fab.ep, buf, OP_LARGE, NULL, DATA, win.peer,
				     win.addr + OFFSET, win.key, &context));
	expect_entry(t, &context, FI_RMA | FI_WRITE);
	CHECK_POSTED(t, fi_inject_writedata(t->fab.ep, buf, OFFSET, DATA + 1, win.peer, win.addr,
					    win.key));
	memset(buf, 0, OFFSET);
	CHECK(test_cq_quiet(t->fab.cq, OP_QUIET_MS));
}

static void rma_counters(struct test *t)
{
	char *region = test_alloc(t, OFFSET + OFFSET);
	char *buf = test_alloc_filled(t, OFFSET, 1);
	struct fi_context context;
	struct fid_cntr *writes;
	struct fid_cntr *reads;
	struct window win;

	t->attr.cq_flags |= FI_SELECTIVE_COMPLETION;
	CHECK_OK(launch_fabric_create(t->job, &t->attr, &t->fab));
	writes = counter_bind(t, FI_WAIT_UNSPEC, FI_WRITE);
	reads = counter_bind(t, FI_WAIT_UNSPEC, FI_READ);
	CHECK_OK(launch_fabric_connect(&t->fab));
	win = window_open(t, region, OFFSET + OFFSET);

	CHECK_POSTED(t, fi_inject_write(t->fab.ep, buf, OFFSET, win.peer, win.addr, win.key));
	counter_expect(writes, 1);
	CHECK_POSTED(t, post_rma(t, &win, MESSAGE, true, buf, OFFSET, &context));
	counter_expect(writes, 2);
	memset(buf, 0, OFFSET);
	CHECK_POSTED(t, post_rma(t, &win, PLAIN, false, buf, OFFSET, &context));
	counter_expect(reads, 1);
	CHECK_FILL(buf, OFFSET, 1);

	test_barrier(t);
	CHECK(test_cq_quiet(t->fab.cq, 0));
	CHECK_FILL(region, OFFSET, 1);
}

static void rma_with_wrong_key_fails(struct test *t)
{
	char *region = test_alloc_filled(t, OFFSET + OFFSET, 1);
	struct window win = window_open(t, region, OFFSET + OFFSET);
	struct fi_cq_err_entry entry;
	struct fi_context context;

	win.key++;
	if (t->rank == SENDER) {
		CHECK_POSTED(t, post_rma(t, &win, MESSAGE, true, region, OFFSET, &context));
		CHECK(test_cq_next(t->fab.cq, &entry));
		CHECK(entry.op_context == &context);
	}
	test_barrier(t);
	CHECK_FILL(region, OFFSET + OFFSET, 1);
}

/* Each step adds one, from 0 to 5. */
static void add_in_each_form(struct test *t, const struct window *win)
{
	uint64_t one = 1;
	uint64_t old = 0;
	struct fi_context context;
	struct fi_ioc operand = { &one, 1 };
	struct fi_ioc result = { &old, 1 };
	struct fi_rma_ioc there = { win->addr, 1, win->key };
	struct fi_msg_atomic msg = { &operand, NULL,	  1,	  win->peer, &there,
				     1,	       FI_UINT64, FI_SUM, &context,  0 };
	struct fid_ep *ep = t->fab.ep;

	CHECK_POSTED(t, fi_atomic(ep, &one, 1, NULL, win->peer, win->addr, win->key, FI_UINT64,
				  FI_SUM, &context));
	expect_entry(t, &context, FI_ATOMIC | FI_WRITE);
	CHECK_POSTED(t, fi_atomicv(ep, &operand, NULL, 1, win->peer, win->addr, win->key, FI_UINT64,
				   FI_SUM, &context));
	expect_entry(t, &context, FI_ATOMIC | FI_WRITE);
	CHECK_POSTED(t, fi_atomicmsg(ep, &msg, FI_DELIVERY_COMPLETE));
	expect_entry(t, &context, FI_ATOMIC | FI_WRITE);

	CHECK_POSTED(t, fi_fetch_atomic(ep, &one, 1, NULL, &old, NULL, win->peer, win->addr,
					win->key, FI_UINT64, FI_SUM, &context));
	expect_entry(t, &context, FI_ATOMIC | FI_READ);
	CHECK_EQ(old, 3);
	CHECK_POSTED(t, fi_fetch_atomicmsg(ep, &msg, &result, NULL, 1, 0));
	expect_entry(t, &context, FI_ATOMIC | FI_READ);
	CHECK_EQ(old, 4);
}

static uint64_t swap(struct test *t, const struct window *win, uint64_t expected, uint64_t value)
{
	struct fi_context context;
	uint64_t old = 0;

	CHECK_POSTED(t, fi_compare_atomic(t->fab.ep, &value, 1, NULL, &expected, NULL, &old, NULL,
					  win->peer, win->addr, win->key, FI_UINT64, FI_CSWAP,
					  &context));
	expect_entry(t, &context, FI_ATOMIC | FI_READ);
	return old;
}

static void atomics(struct test *t)
{
	uint64_t *word = test_alloc(t, sizeof(*word));
	struct window win = window_open(t, word, sizeof(*word));
	struct fi_atomic_attr attr;
	uint64_t operand = 100;
	size_t count = 0;

	CHECK_OK(fi_query_atomic(t->fab.domain, FI_UINT64, FI_SUM, &attr, 0));
	CHECK(attr.count && attr.size == sizeof(*word));
	CHECK_OK(fi_fetch_atomicvalid(t->fab.ep, FI_UINT64, FI_SUM, &count));
	CHECK(count);
	CHECK(fi_atomicvalid(t->fab.ep, FI_DOUBLE, FI_BXOR, &count) < 0);

	add_in_each_form(t, &win);
	CHECK_EQ(swap(t, &win, 4, 50), 5);
	CHECK_EQ(swap(t, &win, 5, 60), 5);
	CHECK_POSTED(t, fi_inject_atomic(t->fab.ep, &operand, 1, win.peer, win.addr, win.key,
					 FI_UINT64, FI_SUM));
	while (swap(t, &win, 160, 7) != 160)
		;

	test_barrier(t);
	CHECK(test_cq_quiet(t->fab.cq, 0));
	CHECK_EQ(*word, 7);
}

static const struct test_case cases[] = {
	TEST_CASE(rma_forms, 2, TEST_QUICK, .caps = FI_RMA, .prepare = deliver_by_default),
	TEST_CASE(rma_write_with_data, 2, 0, .caps = FI_RMA),
	TEST_CASE(rma_counters, 2, TEST_NO_ENDPOINT, .caps = FI_RMA),
	/* The shm and rxd cores drop such an operation without a word. */
	TEST_CASE(rma_with_wrong_key_fails, 2, TEST_TCP | TEST_RDMA, .caps = FI_RMA),
	TEST_CASE(atomics, 2, TEST_QUICK, .caps = FI_ATOMIC, .prepare = deliver_by_default),
};

TEST_SUITE(rma_suite, cases);
