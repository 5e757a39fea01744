/* Every form of fi_msg(3) and fi_tagged(3), at every kind of size. */
#include <sys/param.h>

#include "op.h"

#define TAG 0x8000000000000007ULL
#define WINDOW 120

static uint64_t widest_data(const struct test *t)
{
	return 0xfedcba9876543210ULL >> (64 - 8 * MIN(t->fab.info->domain_attr->cq_data_size, 8));
}

static void transfer(struct test *t, struct op send, struct op recv, bool early)
{
	struct op *op;

	send.untagged = recv.untagged = t->arg;
	send.tag = recv.tag = TAG;
	send.key = send.len;
	send.data = widest_data(t);

	op = op_pair(t, &send, &recv, early);
	if (t->rank == SENDER) {
		op_sent(op);
		return;
	}
	op_wait(op);
	CHECK_EQ(op->entry.flags & FI_REMOTE_CQ_DATA, send.flags & FI_REMOTE_CQ_DATA);
	if (send.flags & FI_REMOTE_CQ_DATA)
		CHECK_EQ(op->entry.data, send.data);
	op_received(op, send.len, send.key);
}

static void each_form(struct test *t, size_t len, bool early)
{
	const struct op plain = { .form = OP_PLAIN, .len = len };
	const struct op vector = { .form = OP_VECTOR, .scattered = true, .len = len };
	const struct op roomy = { .scattered = true, .len = len + 100 };

	transfer(t, plain, vector, early);
	transfer(t, vector, roomy, early);
	transfer(t, (struct op){ .form = OP_PLAIN, .len = len, .flags = FI_REMOTE_CQ_DATA }, plain,
		 early);
	transfer(t, (struct op){ .scattered = true, .len = len, .flags = FI_REMOTE_CQ_DATA }, plain,
		 early);
}

static void forms(struct test *t)
{
	op_sweep(t, each_form);
}

/* The buffer is wiped as each call returns, and only FI_INJECT gives a completion. */
static void inject(struct test *t)
{
	size_t most = t->fab.info->tx_attr->inject_size;
	const struct op sends[] = {
		{ .form = OP_INJECT },
		{ .form = OP_INJECT, .len = most },
		{ .form = OP_INJECT, .flags = FI_REMOTE_CQ_DATA },
		{ .form = OP_INJECT, .len = most, .flags = FI_REMOTE_CQ_DATA },
		{ .len = most, .scattered = true, .flags = FI_INJECT },
		{ .len = most, .flags = FI_INJECT | FI_DELIVERY_COMPLETE | FI_REMOTE_CQ_DATA },
	};

	for (size_t i = 0; i < 2 * TEST_COUNT(sends); i++)
		transfer(t, sends[i / 2], (struct op){ .len = most }, i % 2);
	CHECK(test_cq_quiet(t->fab.cq, OP_QUIET_MS));
}

/* Near each power of two, with room for a header, to cross limits that are not documented. */
static void many_sizes(struct test *t)
{
	size_t count = 0;

	for (size_t power = 64; power <= 128 * TEST_KIB; power *= 2) {
		for (size_t len = power - 64; len <= power + 1; len += len < power - 2 ? 7 : 1)
			transfer(t, (struct op){ .len = len }, (struct op){ .len = len },
				 count++ % 2);
	}
}

static void without_iovecs(struct test *t)
{
	struct fi_context context;
	struct fi_cq_err_entry entry;
	fi_addr_t peer = test_addr(t, !t->rank);

	if (t->rank == SENDER)
		CHECK_POSTED(t, fi_tsendv(t->fab.ep, NULL, NULL, 0, peer, TAG, &context));
	else
		CHECK_POSTED(t, fi_trecvv(t->fab.ep, NULL, NULL, 0, peer, TAG, 0, &context));
	CHECK_OK(-test_cq_next(t->fab.cq, &entry));
	CHECK(entry.op_context == &context);
	CHECK(t->rank == SENDER || entry.len == 0);
}

static void one_to_self(struct test *t, size_t len, bool early)
{
	struct op *recv = early ? NULL : RECV(t, 0, .len = len, .scattered = true);
	struct op *send = SEND(t, 0, .len = len, .key = len);

	if (early) {
		op_send_marker(t, 0);
		op_await_marker(t, 0);
		recv = RECV(t, 0, .len = len, .scattered = true);
	}
	op_received(recv, len, len);
	op_sent(send);
}

static void to_self(struct test *t)
{
	op_sweep(t, one_to_self);
}

static void truncate_to(struct test *t, size_t len, size_t room, bool early)
{
	struct op send = { .untagged = t->arg, .len = len, .key = len, .tag = TAG };
	struct op recv = { .untagged = t->arg, .len = room, .scattered = true, .tag = TAG };
	struct op *op = op_pair(t, &send, &recv, early);

	if (t->rank == SENDER) {
		op_sent(op);
		return;
	}
	CHECK_EQ(op_wait(op), FI_ETRUNC);
	CHECK(op->entry.flags & FI_RECV);
	CHECK_EQ(op->entry.len, room);
	CHECK_EQ(op->entry.olen, len - room);
	CHECK(send.untagged || op->entry.tag == TAG);
	op_check_payload(op, room, len);
	op_free(op);
}

static void each_truncation(struct test *t, size_t len, bool early)
{
	if (!len)
		return;
	truncate_to(t, len, 0, early);
	truncate_to(t, len, len / 3, early);
	truncate_to(t, len, len - 1, early);
}

static void truncation(struct test *t)
{
	op_sweep(t, each_truncation);
	transfer(t, (struct op){ .len = 100 }, (struct op){ .len = 100 }, false);
}

static size_t random_size(uint64_t seed)
{
	uint64_t bits = test_random(&seed) % 21;

	return test_random(&seed) % ((size_t)2 << bits);
}

/* Both ways at once, with half of the receives posted late, so small ones chase large ones. */
static void order(struct test *t)
{
	const size_t count = WINDOW;
	struct op *sends[WINDOW];
	struct op *recvs[WINDOW];
	int peer = !t->rank;

	for (size_t i = 0; i < count / 2; i++)
		recvs[i] = RECV(t, peer, .untagged = t->arg, .len = random_size(t->seed + i));
	for (size_t i = 0; i < count; i++)
		sends[i] = SEND(t, peer, .untagged = t->arg, .len = random_size(t->seed + i),
				.key = i, .flags = i + 1 < count ? FI_MORE : 0);
	op_send_marker(t, peer);
	op_await_marker(t, peer);
	for (size_t i = count / 2; i < count; i++)
		recvs[i] = RECV(t, peer, .untagged = t->arg, .len = random_size(t->seed + i));

	for (size_t i = 0; i < count; i++) {
		op_received(recvs[i], random_size(t->seed + i), i);
		op_sent(sends[i]);
	}
}

/* The early ones take all the room that the receiver has, and the last must still get through. */
static void received_in_reverse(struct test *t)
{
	struct op *sends[WINDOW];
	size_t len = 200 * TEST_KIB;

	if (t->rank == RECEIVER) {
		for (size_t i = WINDOW; i--;)
			op_received(RECV(t, SENDER, .len = len, .tag = i), len, i);
		return;
	}
	for (size_t i = 0; i < WINDOW; i++)
		sends[i] = SEND(t, RECEIVER, .len = len, .tag = i, .key = i);
	for (size_t i = 0; i < WINDOW; i++)
		op_sent(sends[i]);
}

static void refused_transfers(struct test *t)
{
	const struct fi_info *info = t->fab.info;
	size_t too_long = info->tx_attr->inject_size + 1;
	size_t too_many = MAX(info->tx_attr->iov_limit, info->rx_attr->iov_limit) + 1;
	struct iovec *iov = test_alloc(t, too_many * sizeof(*iov));
	char *buf = test_alloc(t, too_long);
	fi_addr_t self = test_addr(t, 0);
	struct fid_ep *ep = t->fab.ep;
	struct fi_context context;

	CHECK_EQ(fi_sendv(ep, iov, NULL, too_many, self, &context), -FI_EINVAL);
	CHECK_EQ(fi_tsendv(ep, iov, NULL, too_many, self, 0, &context), -FI_EINVAL);
	CHECK_EQ(fi_recvv(ep, iov, NULL, too_many, self, &context), -FI_EINVAL);
	CHECK_EQ(fi_trecvv(ep, iov, NULL, too_many, self, 0, 0, &context), -FI_EINVAL);
	CHECK_EQ(fi_send(ep, buf, 1, NULL, self + 1, &context), -FI_EINVAL);
	CHECK_EQ(fi_tsend(ep, buf, 1, NULL, FI_ADDR_UNSPEC, 0, &context), -FI_EINVAL);
	CHECK_EQ(fi_trecv(ep, buf, 1, NULL, self + 1, 0, 0, &context), -FI_EINVAL);
	CHECK_EQ(fi_inject(ep, buf, too_long, self), -FI_EMSGSIZE);
	CHECK_EQ(fi_tinject(ep, buf, too_long, self, 0), -FI_EMSGSIZE);
	CHECK_EQ(test_post_send(t, buf, too_long, 0, 0, &context, FI_INJECT), -FI_EMSGSIZE);
	CHECK_EQ(test_post_send(t, buf, 1, 0, 0, &context, FI_TRIGGER), -FI_EINVAL);

	CHECK(test_cq_quiet(t->fab.cq, OP_QUIET_MS));
	one_to_self(t, 8, true);
}

#define UNTAGGED(function, case_flags)                                                      \
	{                                                                                   \
		.name = #function "_untagged", .run = (function), .ranks = 2, .arg = "msg", \
		.flags = (case_flags)                                                       \
	}

static const struct test_case cases[] = {
	TEST_CASE(forms, 2, TEST_QUICK),
	UNTAGGED(forms, 0),
	TEST_CASE(inject, 2, 0),
	UNTAGGED(inject, TEST_QUICK),
	TEST_CASE(truncation, 2, 0),
	UNTAGGED(truncation, 0),
	TEST_CASE(order, 2, TEST_QUICK),
	UNTAGGED(order, 0),
	TEST_CASE(many_sizes, 2, 0),
	TEST_CASE(without_iovecs, 2, 0),
	TEST_CASE(to_self, 1, 0),
	TEST_CASE(received_in_reverse, 2, 0),
	TEST_CASE(refused_transfers, 1, TEST_OFI_SCHED),
};

TEST_SUITE(messages_suite, cases);
