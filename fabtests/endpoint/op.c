#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "op.h"

#define MAX_PIECES 4
#define GUARD_LEN 64
#define MARKER_TAG 0x6d61726b6572ULL

/* The pieces are uneven, and the second is empty. */
static size_t describe(const struct op *op, struct iovec *iov)
{
	const struct fi_info *info = op->t->fab.info;
	size_t limit = MIN(MIN(info->tx_attr->iov_limit, info->rx_attr->iov_limit), MAX_PIECES);
	size_t count = op->scattered ? limit : 1;
	size_t left = op->len;

	for (size_t i = 0; i < count; i++) {
		size_t len = i == 1 ? 0 : left / 3;

		if (i == count - 1)
			len = left;
		left -= len;
		iov[i] = (struct iovec){ op->buf + left, len };
	}
	return count;
}

/* Copies between the pieces and the message in its natural order. */
static void shuffle(const struct op *op, char *message, bool to_pieces)
{
	struct iovec iov[MAX_PIECES];
	size_t count = describe(op, iov);

	for (size_t i = 0; i < count; message += iov[i++].iov_len) {
		if (to_pieces)
			memcpy(iov[i].iov_base, message, iov[i].iov_len);
		else
			memcpy(message, iov[i].iov_base, iov[i].iov_len);
	}
}

static void *allocate(size_t len)
{
	void *memory = calloc(1, len + GUARD_LEN);

	CHECK(memory);
	return memory;
}

static struct op *create(struct test *t, int peer, const struct op *spec)
{
	struct op *op = allocate(sizeof(*op));

	*op = *spec;
	op->t = t;
	op->addr = test_addr(t, peer);
	op->buf = allocate(op->len);
	return op;
}

void op_free(struct op *op)
{
	free(op->buf);
	free(op);
}

static ssize_t post_msg(struct op *op, const struct iovec *iov, size_t count, bool send)
{
	struct fi_msg plain = { iov, NULL, count, op->addr, op, op->data };
	struct fi_msg_tagged tagged = { iov,	 NULL,	     count, op->addr,
					op->tag, op->ignore, op,    op->data };

	if (op->untagged)
		return (send ? fi_sendmsg : fi_recvmsg)(op->t->fab.ep, &plain, op->flags);
	return (send ? fi_tsendmsg : fi_trecvmsg)(op->t->fab.ep, &tagged, op->flags);
}

static ssize_t post_with_data(struct op *op)
{
	struct fid_ep *ep = op->t->fab.ep;

	if (op->form == OP_INJECT)
		return op->untagged ?
			       fi_injectdata(ep, op->buf, op->len, op->data, op->addr) :
			       fi_tinjectdata(ep, op->buf, op->len, op->data, op->addr, op->tag);
	return op->untagged ?
		       fi_senddata(ep, op->buf, op->len, NULL, op->data, op->addr, op) :
		       fi_tsenddata(ep, op->buf, op->len, NULL, op->data, op->addr, op->tag, op);
}

static ssize_t post_send(struct op *op)
{
	struct fid_ep *ep = op->t->fab.ep;
	struct iovec iov[MAX_PIECES];
	size_t count = describe(op, iov);

	if (op->form == OP_MSG)
		return post_msg(op, iov, count, true);
	if (op->flags & FI_REMOTE_CQ_DATA)
		return post_with_data(op);
	if (op->form == OP_VECTOR)
		return op->untagged ? fi_sendv(ep, iov, NULL, count, op->addr, op) :
				      fi_tsendv(ep, iov, NULL, count, op->addr, op->tag, op);
	if (op->form == OP_INJECT)
		return op->untagged ? fi_inject(ep, op->buf, op->len, op->addr) :
				      fi_tinject(ep, op->buf, op->len, op->addr, op->tag);
	return op->untagged ? fi_send(ep, op->buf, op->len, NULL, op->addr, op) :
			      fi_tsend(ep, op->buf, op->len, NULL, op->addr, op->tag, op);
}

static ssize_t post_recv(struct op *op)
{
	struct fid_ep *ep = op->t->fab.ep;
	struct iovec iov[MAX_PIECES];
	size_t count = describe(op, iov);

	if (op->form == OP_MSG)
		return post_msg(op, iov, count, false);
	if (op->form == OP_VECTOR)
		return op->untagged ?
			       fi_recvv(ep, iov, NULL, count, op->addr, op) :
			       fi_trecvv(ep, iov, NULL, count, op->addr, op->tag, op->ignore, op);
	return op->untagged ?
		       fi_recv(ep, op->buf, op->len, NULL, op->addr, op) :
		       fi_trecv(ep, op->buf, op->len, NULL, op->addr, op->tag, op->ignore, op);
}

struct op *op_send(struct test *t, int peer, const struct op *spec)
{
	struct op *op = create(t, peer, spec);
	char *message = allocate(op->len);

	test_fill(message, op->len, op->key);
	shuffle(op, message, true);
	free(message);

	CHECK_POSTED(t, post_send(op));
	if (op->form == OP_INJECT || (op->flags & FI_INJECT))
		memset(op->buf, 0, op->len);
	return op;
}

struct op *op_recv(struct test *t, int peer, const struct op *spec)
{
	struct op *op = create(t, peer, spec);

	op_repost(op, op->flags);
	return op;
}

void op_repost(struct op *op, uint64_t flags)
{
	op->flags = flags;
	op->done = false;
	CHECK_POSTED(op->t, post_recv(op));
}

static void read_entry(struct fid_cq *cq, int ms)
{
	struct fi_cq_err_entry entry = { 0 };
	fi_addr_t source = FI_ADDR_NOTAVAIL;
	ssize_t ret = fi_cq_sreadfrom(cq, &entry, 1, &source, NULL, ms);
	struct op *op;

	if (ret == -FI_EAGAIN)
		return;
	if (ret == -FI_EAVAIL)
		ret = fi_cq_readerr(cq, &entry, 0);
	CHECK_EQ(ret, 1);

	op = entry.op_context;
	CHECK(op && !op->done);
	op->done = true;
	op->entry = entry;
	op->source = source;
}

bool op_done_within(struct op *op, int ms)
{
	uint64_t start = launch_now_ns();

	for (int left = ms; !op->done && left > 0;
	     left = ms - (int)((launch_now_ns() - start) / 1000000))
		read_entry(op->t->fab.cq, left);
	return op->done;
}

int op_wait(struct op *op)
{
	if (!op_done_within(op, OP_PATIENCE_MS))
		FAIL("a transfer of %zu bytes, tag %#" PRIx64 ", flags %#" PRIx64 " never ended",
		     op->len, op->tag, op->flags);
	return op->entry.err;
}

static void expect(struct op *op, int err)
{
	if (op_wait(op) != err)
		FAIL("a transfer of %zu bytes, tag %#" PRIx64 " ended with '%s', not '%s'", op->len,
		     op->tag, fi_strerror(op->entry.err), fi_strerror(err));
}

static void expect_success(struct op *op, uint64_t direction)
{
	uint64_t kind = op->untagged ? FI_MSG : FI_TAGGED;

	/* Some of libfabric's own providers set FI_MSG on tagged completions too. */
	uint64_t kinds = op->t->on_ofi_sched ? FI_MSG | FI_TAGGED : kind;

	expect(op, 0);
	CHECK_EQ(op->entry.flags & (FI_SEND | FI_RECV | FI_MULTI_RECV | kinds), direction | kind);
}

void op_check_payload(const struct op *op, size_t len, uint64_t key)
{
	char *message = allocate(op->len);
	char *zeros = allocate(op->len - len);

	shuffle(op, message, false);
	CHECK_FILL(message, len, key);
	CHECK_BYTES(message + len, zeros, op->len - len);
	CHECK_BYTES(op->buf + op->len, zeros, GUARD_LEN);
	free(zeros);
	free(message);
}

void op_sent(struct op *op)
{
	if (op->form != OP_INJECT)
		expect_success(op, FI_SEND);
	op_free(op);
}

void op_received(struct op *op, size_t len, uint64_t key)
{
	expect_success(op, FI_RECV);
	CHECK_EQ(op->entry.len, len);
	if (!op->untagged)
		CHECK_EQ(op->entry.tag & ~op->ignore, op->tag & ~op->ignore);
	op_check_payload(op, len, key);
	op_free(op);
}

void op_failed(struct op *op, int err)
{
	expect(op, err);
	op_free(op);
}

void op_send_marker(struct test *t, int peer)
{
	op_sent(SEND(t, peer, .form = OP_INJECT, .tag = MARKER_TAG));
}

void op_await_marker(struct test *t, int peer)
{
	op_received(RECV(t, peer, .tag = MARKER_TAG, .flags = FI_COMPLETION), 0, 0);
}

/* A marker may wait for the connection, but the last finds it made. */
void op_connect(struct test *t)
{
	for (int sender = 0; sender < 3; sender++) {
		if (sender % 2 == t->rank)
			op_send_marker(t, !t->rank);
		else
			op_await_marker(t, !t->rank);
	}
}

struct op *op_pair(struct test *t, const struct op *send, const struct op *recv, bool early)
{
	struct op *op;

	if (t->rank == SENDER) {
		if (!early)
			test_barrier(t);
		op = op_send(t, RECEIVER, send);
		if (early)
			op_send_marker(t, RECEIVER);
	} else {
		if (early)
			op_await_marker(t, SENDER);
		op = op_recv(t, SENDER, recv);
		if (!early)
			test_barrier(t);
	}
	return op;
}

void op_sweep(struct test *t, void (*fn)(struct test *t, size_t len, bool early))
{
	/*
	 * Nothing, the inject size, a ring entry, a slot, a frame of the core, the two eager
	 * limits, a lead and one piece in place, the budget.
	 */
	static const size_t thresholds[] = { 0,
					     128,
					     4 * TEST_KIB,
					     64 * TEST_KIB,
					     254 * TEST_KIB,
					     256 * TEST_KIB,
					     512 * TEST_KIB,
					     1052 * TEST_KIB,
					     2 * TEST_MIB };

	for (size_t i = 0; i < TEST_COUNT(thresholds); i++) {
		for (size_t len = thresholds[i]; len <= thresholds[i] + 1; len++) {
			fn(t, len, false);
			fn(t, len, true);
		}
	}
}
