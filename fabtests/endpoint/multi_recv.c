/* FI_MULTI_RECV: many messages in one buffer. */
#include "op.h"

#define BUFFERS 2
#define PER_BUFFER 4
#define MESSAGES ((size_t)BUFFERS * PER_BUFFER)

struct buffer {
	struct fi_context context;
	char *start;
	size_t len;
	size_t messages;
	bool released;
};

static void set_minimum(struct test *t, size_t minimum)
{
	struct fid *ep = &t->fab.ep->fid;
	size_t got = 0;
	size_t len = sizeof(got);

	CHECK_OK(fi_setopt(ep, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, sizeof(minimum)));
	CHECK_OK(fi_getopt(ep, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &got, &len));
	CHECK_EQ(got, minimum);
	CHECK_EQ(len, sizeof(got));
}

static struct buffer *post(struct test *t, size_t len)
{
	struct buffer *buffer = test_alloc(t, sizeof(*buffer));
	struct iovec iov = { test_alloc(t, len), len };
	struct fi_msg msg = { &iov, NULL, 1, FI_ADDR_UNSPEC, buffer, 0 };

	buffer->start = iov.iov_base;
	buffer->len = len;
	CHECK_POSTED(t, fi_recvmsg(t->fab.ep, &msg, FI_MULTI_RECV));
	return buffer;
}

/* Message i carries i as its CQ data and as its key.  Release may be an entry of its own. */
static void read_entry(struct test *t, struct buffer **buffers, size_t len)
{
	struct fi_cq_err_entry entry;
	struct buffer *buffer;

	CHECK_OK(-test_cq_next(t->fab.cq, &entry));
	buffer = entry.op_context;
	CHECK(buffer && !buffer->released);
	buffer->released = entry.flags & FI_MULTI_RECV;
	if (entry.flags == FI_MULTI_RECV)
		return;

	CHECK(entry.flags & FI_RECV);
	CHECK(entry.data < MESSAGES && buffer == buffers[entry.data / PER_BUFFER]);
	CHECK_EQ(entry.len, len);
	CHECK((char *)entry.buf >= buffer->start);
	CHECK((char *)entry.buf + len <= buffer->start + buffer->len);
	CHECK_FILL(entry.buf, len, entry.data);
	buffer->messages++;
}

static void send_all(struct test *t, size_t len)
{
	struct op *ops[MESSAGES];

	for (size_t i = 0; i < MESSAGES; i++)
		ops[i] = SEND(t, RECEIVER, .untagged = true, .len = len, .key = i, .data = i,
			      .flags = FI_REMOTE_CQ_DATA);
	op_send_marker(t, RECEIVER);
	for (size_t i = 0; i < MESSAGES; i++)
		op_sent(ops[i]);
}

/* Each buffer has half a message to spare, which is less than the minimum. */
static void fill_buffers(struct test *t, size_t len, bool early)
{
	struct buffer *buffers[BUFFERS];

	if (t->rank == SENDER) {
		if (!early)
			test_barrier(t);
		send_all(t, len);
		return;
	}

	set_minimum(t, len);
	if (early)
		op_await_marker(t, SENDER);
	for (size_t i = 0; i < BUFFERS; i++)
		buffers[i] = post(t, PER_BUFFER * len + len / 2);
	if (!early)
		test_barrier(t);

	for (size_t i = 0; i < BUFFERS; i++) {
		while (!buffers[i]->released)
			read_entry(t, buffers, len);
		CHECK_EQ(buffers[i]->messages, PER_BUFFER);
	}
	if (!early)
		op_await_marker(t, SENDER);
}

static void multi_recv(struct test *t)
{
	static const size_t sizes[] = { 64, 129, 64 * TEST_KIB + 1, 600 * TEST_KIB };

	for (size_t i = 0; i < 2 * TEST_COUNT(sizes); i++)
		fill_buffers(t, sizes[i / 2], i % 2);
}

/* The small message lands first, but the buffer is not free until the large one has. */
static void multi_recv_released_last(struct test *t)
{
	struct fi_cq_err_entry entry;
	struct buffer *buffer;
	struct op *large;
	size_t landed = 0;

	if (t->rank == SENDER) {
		large = SEND(t, RECEIVER, .untagged = true, .len = OP_LARGE, .key = OP_LARGE);
		op_sent(SEND(t, RECEIVER, .untagged = true, .len = 100, .key = 100));
		op_send_marker(t, RECEIVER);
		op_sent(large);
		return;
	}

	set_minimum(t, 100);
	op_await_marker(t, SENDER);
	buffer = post(t, OP_LARGE + 190);
	do {
		CHECK_OK(-test_cq_next(t->fab.cq, &entry));
		CHECK(entry.op_context == buffer);
		if (entry.flags & FI_RECV) {
			CHECK_FILL(entry.buf, entry.len, entry.len);
			landed += entry.len;
		}
	} while (!(entry.flags & FI_MULTI_RECV));
	CHECK_EQ(landed, OP_LARGE + 100);
}

static void multi_recv_cancel(struct test *t)
{
	struct fi_cq_err_entry entry;
	struct buffer *buffer;

	set_minimum(t, 64);
	buffer = post(t, 4096);
	op_sent(SEND(t, 0, .form = OP_INJECT, .untagged = true, .len = 32));
	test_wait(t, buffer);

	CHECK_OK(fi_cancel(&t->fab.ep->fid, buffer));
	CHECK_EQ(test_cq_next(t->fab.cq, &entry), FI_ECANCELED);
	CHECK(entry.op_context == buffer);
	op_sent(SEND(t, 0, .untagged = true, .len = 32, .key = 1));
	op_received(RECV(t, 0, .untagged = true, .len = 32), 32, 1);
}

static void select_receives(struct test *t)
{
	t->attr.cq_flags |= FI_SELECTIVE_COMPLETION;
}

static void multi_recv_release_is_never_suppressed(struct test *t)
{
	struct fi_cq_err_entry entry;
	struct buffer *buffer;

	set_minimum(t, 64);
	buffer = post(t, 160);
	for (int i = 0; i < 2; i++)
		op_sent(SEND(t, 0, .form = OP_INJECT, .untagged = true, .len = 64, .key = i));

	CHECK_OK(-test_cq_next(t->fab.cq, &entry));
	CHECK(entry.op_context == buffer);
	CHECK(entry.flags & FI_MULTI_RECV);
	CHECK_FILL(buffer->start, 64, 0);
	CHECK(test_cq_quiet(t->fab.cq, OP_QUIET_MS));
}

static const struct test_case cases[] = {
	TEST_CASE(multi_recv, 2, TEST_QUICK, .caps = FI_MULTI_RECV),
	TEST_CASE(multi_recv_released_last, 2, 0, .caps = FI_MULTI_RECV),
	TEST_CASE(multi_recv_cancel, 1, 0, .caps = FI_MULTI_RECV),
	TEST_CASE(multi_recv_release_is_never_suppressed, 1, 0, .caps = FI_MULTI_RECV,
		  .prepare = select_receives),
};

TEST_SUITE(multi_recv_suite, cases);
