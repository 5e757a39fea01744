/* Which receive a message meets: tags, sources, order and fi_cancel. */
#include "op.h"

#define LEN 24

static void each_tag_bit(struct test *t)
{
	uint64_t format = t->fab.info->ep_attr->mem_tag_format;
	int bits = format ? 64 - __builtin_clzll(format) : 64;

	if (t->rank == SENDER) {
		op_sent(SEND(t, RECEIVER, .len = LEN, .key = 64));
		for (int i = 0; i < bits; i++)
			op_sent(SEND(t, RECEIVER, .len = LEN, .tag = 1ULL << i, .key = i));
		return;
	}
	for (int i = bits; i--;)
		op_received(RECV(t, SENDER, .len = LEN, .tag = 1ULL << i), LEN, i);
	op_received(RECV(t, SENDER, .len = LEN), LEN, 64);
}

/* A message takes the oldest receive that fits, exact or wildcard, and the other way round. */
static void wildcards(struct test *t, bool early)
{
	static const uint64_t tags[] = { 0x21, 0x11, 0x11, 0x12, 0x11, 0x31 };
	static const struct {
		int peer;
		uint64_t tag;
		uint64_t ignore;
		size_t message;
	} wanted[] = {
		{ SENDER, 0x1f, 0x0f, 1 },   { SENDER, 0x11, 0, 2 },	{ TEST_ANY, 0x11, 0, 4 },
		{ TEST_ANY, 0xf1, 0xf0, 0 }, { SENDER, 0x00, 0xff, 3 }, { TEST_ANY, 7, ~0ULL, 5 },
	};
	struct op *ops[TEST_COUNT(tags)];

	if (t->rank == SENDER) {
		if (!early)
			test_barrier(t);
		for (size_t i = 0; i < TEST_COUNT(tags); i++)
			op_sent(SEND(t, RECEIVER, .len = LEN, .tag = tags[i], .key = i));
		op_send_marker(t, RECEIVER);
		return;
	}

	if (early)
		op_await_marker(t, SENDER);
	for (size_t i = 0; i < TEST_COUNT(wanted); i++)
		ops[i] = RECV(t, wanted[i].peer, .len = LEN, .tag = wanted[i].tag,
			      .ignore = wanted[i].ignore, .form = (enum op_form)(i % OP_INJECT));
	if (!early) {
		test_barrier(t);
		op_await_marker(t, SENDER);
	}
	for (size_t i = 0; i < TEST_COUNT(wanted); i++) {
		op_wait(ops[i]);
		CHECK_EQ(ops[i]->entry.tag, tags[wanted[i].message]);
		op_received(ops[i], LEN, wanted[i].message);
	}
}

static void wildcard_order(struct test *t)
{
	wildcards(t, false);
	wildcards(t, true);
}

static void tagged_and_untagged_apart(struct test *t)
{
	for (int untagged = 0; untagged <= 1; untagged++) {
		struct op *other = RECV(t, TEST_ANY, .untagged = !untagged, .len = LEN,
					.ignore = untagged ? ~0ULL : 0);

		op_sent(SEND(t, 0, .untagged = untagged, .len = LEN, .key = 1));
		op_received(RECV(t, TEST_ANY, .untagged = untagged, .len = LEN), LEN, 1);
		op_sent(SEND(t, 0, .untagged = !untagged, .len = LEN, .key = 2));
		op_received(other, LEN, 2);
	}
}

static void received_from(struct op *op, int peer)
{
	op_wait(op);
	CHECK_EQ(op->source, test_addr(op->t, peer));
	op_received(op, op->len, peer);
}

/* Rank 1 sends first, yet the receive for rank 2, which is older, must not take its message. */
static void direct(struct test *t, bool untagged, size_t len)
{
	struct op spec = { .untagged = untagged, .len = len, .key = t->rank };
	struct op *ops[2];

	if (t->rank) {
		if (t->rank == 2)
			op_await_marker(t, 0);
		ops[0] = op_send(t, 0, &spec);
		ops[1] = op_send(t, 0, &spec);
		op_send_marker(t, 0);
		op_sent(ops[0]);
		op_sent(ops[1]);
		test_barrier(t);
		return;
	}

	ops[0] = op_recv(t, 2, &spec);
	op_await_marker(t, 1);
	op_send_marker(t, 2);
	op_await_marker(t, 2);
	received_from(ops[0], 2);
	received_from(op_recv(t, 2, &spec), 2);
	received_from(op_recv(t, TEST_ANY, &spec), 1);
	received_from(op_recv(t, 1, &spec), 1);
	test_barrier(t);
}

static void directed_and_source(struct test *t)
{
	direct(t, false, LEN);
	direct(t, true, LEN);
	direct(t, false, OP_LARGE);
	direct(t, true, OP_LARGE);
}

static void drop_directed_recv(struct test *t)
{
	t->attr.hints->caps &= ~FI_DIRECTED_RECV;
}

static void undirected_ignores_address(struct test *t)
{
	CHECK(!(t->fab.info->caps & FI_DIRECTED_RECV));
	for (int untagged = 0; untagged <= 1; untagged++) {
		if (t->rank == SENDER)
			op_sent(SEND(t, RECEIVER, .untagged = untagged, .len = LEN, .key = 1));
		else
			op_received(RECV(t, RECEIVER, .untagged = untagged, .len = LEN), LEN, 1);
	}
}

static void cancel_one(struct test *t, struct op spec, int peer)
{
	struct op *cancelled = op_recv(t, peer, &spec);
	struct op *kept = op_recv(t, peer, &spec);

	CHECK_OK(fi_cancel(&t->fab.ep->fid, cancelled));
	CHECK_EQ(op_wait(cancelled), FI_ECANCELED);
	CHECK(cancelled->entry.flags & FI_RECV);

	op_sent(op_send(t, 0, &spec));
	op_received(kept, spec.len, spec.key);
	op_check_payload(cancelled, 0, 0);
	op_free(cancelled);
}

static void cancel_receive(struct test *t)
{
	cancel_one(t, (struct op){ .len = LEN, .tag = 5 }, 0);
	cancel_one(t, (struct op){ .len = LEN, .tag = 5 }, TEST_ANY);
	cancel_one(t, (struct op){ .len = LEN, .ignore = 0xff }, TEST_ANY);
	cancel_one(t, (struct op){ .len = LEN, .untagged = true }, TEST_ANY);
}

/* The cancel races with the message: whichever wins, there is one completion and no loss. */
static void race_cancel(struct test *t, size_t len, bool early)
{
	struct op spec = { .len = len, .key = len };
	struct op *op = op_pair(t, &spec, &spec, early);

	if (t->rank == SENDER) {
		op_sent(op);
		return;
	}
	fi_cancel(&t->fab.ep->fid, op);
	if (op_wait(op) == FI_ECANCELED)
		op_repost(op, 0);
	op_received(op, len, len);
}

static void cancel_races_with_arrival(struct test *t)
{
	op_sweep(t, race_cancel);
	CHECK(test_cq_quiet(t->fab.cq, OP_QUIET_MS));
}

static const struct test_case cases[] = {
	TEST_CASE(each_tag_bit, 2, 0),
	TEST_CASE(wildcard_order, 2, TEST_QUICK),
	TEST_CASE(tagged_and_untagged_apart, 1, 0),
	TEST_CASE(directed_and_source, 3, TEST_QUICK, .caps = FI_SOURCE),
	TEST_CASE(undirected_ignores_address, 2, 0, .prepare = drop_directed_recv),
	TEST_CASE(cancel_receive, 1, 0),
	TEST_CASE(cancel_races_with_arrival, 2, 0),
};

TEST_SUITE(matching_suite, cases);
