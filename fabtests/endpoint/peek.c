/* FI_PEEK, FI_CLAIM and FI_DISCARD. */
#include "op.h"

#define TAG 0x1234
#define DATA 0x77665544
#define NEXT_LEN 9
#define NEXT_KEY 99

static struct op *peek(struct test *t, size_t len, uint64_t flags)
{
	struct op *op = RECV(t, TEST_ANY, .len = len, .tag = TAG & ~0xf, .ignore = 0xf,
			     .flags = FI_PEEK | flags);

	CHECK_OK(-op_wait(op));
	CHECK(op->entry.flags & FI_TAGGED);
	CHECK(op->entry.flags & FI_REMOTE_CQ_DATA);
	CHECK_EQ(op->entry.len, len);
	CHECK_EQ(op->entry.tag, TAG);
	CHECK_EQ(op->entry.data, DATA);
	CHECK_EQ(op->source, test_addr(t, SENDER));
	return op;
}

/*
 * Leaves two messages of one tag with the receiver, the only rank that gets true.
 * The first completes once it is matched or discarded.
 */
static bool two_arrive(struct test *t, size_t len)
{
	struct op *first;
	struct op *next;

	if (t->rank == RECEIVER) {
		op_await_marker(t, SENDER);
		return true;
	}
	first = SEND(t, RECEIVER, .len = len, .key = len, .tag = TAG, .data = DATA,
		     .flags = FI_REMOTE_CQ_DATA | (len % 2 ? FI_MATCH_COMPLETE : 0));
	next = SEND(t, RECEIVER, .len = NEXT_LEN, .key = NEXT_KEY, .tag = TAG);
	op_send_marker(t, RECEIVER);
	op_sent(first);
	op_sent(next);
	return false;
}

static void receive_next(struct test *t)
{
	op_received(RECV(t, SENDER, .len = NEXT_LEN, .tag = TAG), NEXT_LEN, NEXT_KEY);
}

static void one_peek(struct test *t, size_t len, bool claim)
{
	struct op *op;

	if (!two_arrive(t, len))
		return;
	op_free(peek(t, len, 0));
	if (claim) {
		op = peek(t, len, FI_CLAIM);
		receive_next(t);
		op_repost(op, FI_CLAIM);
		op_received(op, len, len);
	} else {
		op_received(RECV(t, SENDER, .len = len, .tag = TAG), len, len);
		receive_next(t);
	}
}

static void one_discard(struct test *t, size_t len, bool claim)
{
	struct op *op;

	if (!two_arrive(t, len))
		return;
	op = peek(t, len, claim ? FI_CLAIM : FI_DISCARD);
	if (claim) {
		op_repost(op, FI_CLAIM | FI_DISCARD);
		CHECK_OK(-op_wait(op));
	}
	receive_next(t);
	op_free(op);
}

static void peek_and_claim(struct test *t)
{
	op_sweep(t, one_peek);
}

static void peek_and_discard(struct test *t)
{
	op_sweep(t, one_discard);
}

static void peek_miss(struct test *t)
{
	if (!two_arrive(t, 8))
		return;
	op_failed(RECV(t, SENDER, .tag = TAG + 1, .flags = FI_PEEK), FI_ENOMSG);
	op_failed(RECV(t, SENDER, .tag = TAG + 1, .flags = FI_PEEK | FI_CLAIM), FI_ENOMSG);
	op_failed(RECV(t, RECEIVER, .tag = TAG, .flags = FI_PEEK | FI_DISCARD), FI_ENOMSG);
	op_received(RECV(t, SENDER, .len = 8, .tag = TAG), 8, 8);
	receive_next(t);

	/* A miss does not stay queued. */
	op_sent(SEND(t, RECEIVER, .len = 8, .tag = TAG, .key = 1));
	op_received(RECV(t, RECEIVER, .len = 8, .tag = TAG), 8, 1);
}

static const struct test_case cases[] = {
	TEST_CASE(peek_and_claim, 2, TEST_QUICK, .caps = FI_SOURCE),
	TEST_CASE(peek_and_discard, 2, 0, .caps = FI_SOURCE),
	TEST_CASE(peek_miss, 2, 0),
};

TEST_SUITE(peek_suite, cases);
