/* FI_SCHEDULE_RECV_DISJOINT and FI_SCHEDULE_REMOTE_READY, seen from the peer and on the wire. */
#include "suites.h"
#include "support.h"

/* Longer than ofi_sched sends unasked, and shorter than its budget for early arrivals. */
#define HANDSHAKE_LEN TEST_MIB

/* Rank 0 receives two messages, one after the other, and rank 1 sends the second one first. */
static void second_message_first(struct test *t, uint64_t flags, bool watch_wire)
{
	char *buf = test_alloc_filled(t, HUGE_LEN, t->rank);
	struct test_sched *s;
	struct mark *mark;

	if (!t->rank) {
		s = test_sched_open(t, 3);
		test_sched_recv(s, NULL, 0, 1, 1);
		test_sched_edge(s, &s->cmds[0], test_sched_recv(s, buf, HUGE_LEN, 1, 2), 0);
		mark = mark_add(s);
		test_sched_edge(s, &s->cmds[1], mark->cmd, 0);
		start(s, flags);

		/* Only the peer knows that the data has landed; a call makes it ours to read. */
		test_barrier(t);
		make_progress(t);
		if (flags)
			CHECK_FILL(buf, HUGE_LEN, 1);
		CHECK_EQ(mark->runs, 0);
		test_barrier(t);
		CHECK_OK(test_sched_wait(s));
		CHECK_FILL(buf, HUGE_LEN, 1);
		CHECK_EQ(mark->runs, 1);
		return;
	}

	s = lone_send(t, buf, HUGE_LEN, 0, 2, FI_DELIVERY_COMPLETE);
	test_log_clear();
	CHECK_OK(fi_sched_run(s->fid));
	if (flags)
		CHECK_OK(test_sched_wait(s));
	else
		CHECK(test_cq_quiet(s->cq, 2 * QUIET_MS));
	if (watch_wire)
		CHECK_EQ(test_log_count("rx (PULL|DONE) ") > 0, flags != 0);
	test_barrier(t);
	test_barrier(t);
	test_send(t, NULL, 0, 0, 1);
	if (!flags)
		CHECK_OK(test_sched_wait(s));
}

static void disjoint_posts_every_receive(struct test *t)
{
	second_message_first(t, 0, false);
	second_message_first(t, FI_SCHEDULE_RECV_DISJOINT, false);
}

static void disjoint_on_the_wire(struct test *t)
{
	second_message_first(t, 0, true);
	second_message_first(t, FI_SCHEDULE_RECV_DISJOINT, true);
}

static void disjoint_posts_ancestors_first(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 3);
	char in[3] = { 0 };

	for (int i = 0; i < 3; i++) {
		test_sched_recv(s, &in[2 - i], 1, partner(t), 1);
		if (i)
			test_sched_edge(s, &s->cmds[i], &s->cmds[i - 1], 0);
	}
	start(s, FI_SCHEDULE_RECV_DISJOINT);
	for (int i = 0; i < 3; i++)
		test_send(t, &"abc"[i], 1, partner(t), 1);
	CHECK_OK(test_sched_wait(s));
	CHECK_BYTES(in, "abc", 3);
}

/*
 * Behind a receive that the partner holds back, a copy reads one buffer and writes another.
 * Below it, a receive overwrites the first, and another takes the second as its operand.
 */
static void land_after_an_ancestor(struct test *t, size_t len)
{
	struct test_sched *s = test_sched_open(t, 5);
	struct test_sched *sends = test_sched_open(t, 2);
	char *source = test_alloc_filled(t, len, 1);
	char *payload = test_alloc_filled(t, len, 2);
	char *copied = test_alloc(t, len);
	struct iovec sum = { test_alloc(t, len), len };
	struct fi_msg_tagged msg = { &sum, NULL, 1, test_addr(t, partner(t)), 3, 0, NULL, 0 };
	struct fi_context *last = test_sched_recv(s, NULL, 0, partner(t), 1);

	last = test_sched_edge(s, last, test_sched_copy(s, copied, source, len), 0);
	last = test_sched_edge(s, last, test_sched_noop(s), 0);
	test_sched_edge(s, last, test_sched_recv(s, source, len, partner(t), 2), 0);
	msg.context = test_sched_edge(s, last, test_sched_add(s), 0);
	CHECK_OK(fi_atomic_recv(t->fab.ep, &msg, copied, FI_SCHEDULE));
	start(s, FI_SCHEDULE_RECV_DISJOINT);

	test_sched_send(sends, payload, len, partner(t), 2);
	test_sched_send_reduce(sends, payload, len, partner(t), 3, FI_UINT32, FI_SUM);
	start(sends, 0);
	flush_pair(t);
	test_send(t, NULL, 0, partner(t), 1);

	CHECK_OK(test_sched_wait(s));
	CHECK_OK(test_sched_wait(sends));
	CHECK_FILL(copied, len, 1);
	CHECK_FILL(source, len, 2);
	check_sum(sum.iov_base, len, 1, 2);
}

static void disjoint_lands_after_an_ancestor(struct test *t)
{
	land_after_an_ancestor(t, 8);
	land_after_an_ancestor(t, HUGE_LEN);
}

/* Nobody knows what a call touches, so the receive matches early but does not land. */
static void disjoint_matches_early_below_a_call(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	struct gate *gate = gate_add(s);
	struct fi_context context;
	char scheduled = 0, ordinary = 0;

	test_sched_edge(s, gate->cmd, test_sched_recv(s, &scheduled, 1, partner(t), 1), 0);
	start(s, FI_SCHEDULE_RECV_DISJOINT);
	test_send(t, "a", 1, partner(t), 1);
	test_send(t, "b", 1, partner(t), 1);
	CHECK_POSTED(t, test_post_recv(t, &ordinary, 1, partner(t), 1, &context, 0));
	test_wait(t, &context);
	CHECK(ordinary == 'b' && !scheduled);

	gate_open(gate, 0);
	CHECK_OK(test_sched_wait(s));
	CHECK_EQ(scheduled, 'a');
}

static void disjoint_lets_one_node_share_a_buffer(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 4);
	int32_t sum = 1, term = 10;

	for (int i = 0; i < 2; i++) {
		test_sched_recv(s, &sum, sizeof(sum), partner(t), 1);
		test_sched_send_reduce(s, &term, sizeof(term), partner(t), 1, FI_INT32, FI_SUM);
	}
	CHECK_OK(fi_sched_setup(s->fid, &(struct fi_sched_ops){ s->cmds, 4, NULL, 0 },
				FI_SCHEDULE_RECV_DISJOINT));
	CHECK_OK(test_sched_run(s));
	CHECK_EQ(sum, 21);
}

/* Rank 1 adds its numbers to rank 0's. */
static struct test_sched *open_sum(struct test *t, char *buf, size_t len, uint64_t flags)
{
	struct test_sched *s = test_sched_open(t, 1);

	test_fill(buf, len, t->rank);
	if (t->rank)
		test_sched_send_reduce(s, buf, len, 0, 1, FI_UINT32, FI_SUM);
	else
		test_sched_recv(s, buf, len, 1, 1);
	CHECK_OK(test_sched_setup(s, flags));
	return s;
}

/* The receiver starts first if the promise is kept; if not, once the sender has done its worst. */
static void transfer_sum(struct test *t, char *buf, size_t len, uint64_t flags, bool kept)
{
	struct test_sched *s = open_sum(t, buf, len, flags);
	bool first = t->rank == (kept ? 0 : 1);

	if (first)
		CHECK_OK(fi_sched_run(s->fid));
	flush_pair(t);
	if (!first) {
		test_sleep_ms(kept ? 0 : QUIET_MS);
		CHECK_OK(fi_sched_run(s->fid));
	}
	CHECK_OK(test_sched_wait(s));
	check_sum(buf, len, t->rank, 1);
}

static void remote_ready_kept_or_broken(struct test *t)
{
	static const size_t lens[] = { 8, HANDSHAKE_LEN, 2 * HUGE_LEN };
	char *buf = test_alloc(t, 2 * HUGE_LEN);

	for (size_t i = 0; i < TEST_COUNT(lens); i++) {
		transfer_sum(t, buf, lens[i], FI_SCHEDULE_REMOTE_READY, true);
		transfer_sum(t, buf, lens[i], FI_SCHEDULE_REMOTE_READY, false);
	}
}

/* The flag lets a message of this length go without its receive, and none needs a PULL. */
static void remote_ready_with_reads(struct test *t)
{
	char *buf = test_alloc(t, HANDSHAKE_LEN);

	for (uint64_t flags = 0; flags <= FI_SCHEDULE_REMOTE_READY;
	     flags += FI_SCHEDULE_REMOTE_READY) {
		struct test_sched *s = open_sum(t, buf, HANDSHAKE_LEN, flags);

		if (t->rank) {
			CHECK_OK(fi_sched_run(s->fid));
			CHECK(flags ? !test_sched_wait(s) : test_cq_quiet(s->cq, 2 * QUIET_MS));
		}
		test_barrier(t);
		if (!t->rank || !flags)
			CHECK_OK(t->rank ? test_sched_wait(s) : test_sched_run(s));
		check_sum(buf, HANDSHAKE_LEN, t->rank, 1);
	}
	CHECK_EQ(test_log_count("[tr]x PULL "), 0);
}

static void remote_ready_on_the_wire(struct test *t)
{
	char *buf = test_alloc(t, 2 * HUGE_LEN);
	struct test_sched *s;

	flush_pair(t);
	if (t->core & TEST_RDMA && test_log_count("link to .*: core provider")) {
		remote_ready_with_reads(t);
		return;
	}
	test_log_clear();
	transfer_sum(t, buf, HANDSHAKE_LEN, FI_SCHEDULE_REMOTE_READY, true);
	CHECK(test_log_count(t->rank ? "tx DATA " : "rx DATA "));
	CHECK_EQ(test_log_count("[tr]x (PULL|DONE) "), 0);

	transfer_sum(t, buf, HANDSHAKE_LEN, 0, true);
	CHECK_EQ(test_log_count(t->rank ? "rx PULL " : "tx PULL "), 1);

	/* Past the budget the sender streams on although nobody has answered, so bytes go twice. */
	flush_pair(t);
	s = open_sum(t, buf, 2 * HUGE_LEN, FI_SCHEDULE_REMOTE_READY);
	test_log_clear();
	test_barrier(t);
	if (t->rank) {
		CHECK_OK(fi_sched_run(s->fid));
		AWAIT(t, test_log_count("tx DATA .*offset [3-9][0-9]{6}"));
		CHECK_EQ(test_log_count("rx PULL "), 0);
	} else {
		AWAIT(t, test_log_count("rx DATA .*offset [3-9][0-9]{6}"));
	}
	test_barrier(t);
	if (!t->rank)
		CHECK_OK(fi_sched_run(s->fid));
	CHECK_OK(test_sched_wait(s));
	check_sum(buf, 2 * HUGE_LEN, t->rank, 1);
	CHECK(test_log_count(t->rank ? "rx PULL " : "tx PULL "));
}

static const struct test_case cases[] = {
	TEST_CASE(disjoint_posts_every_receive, 2, 0),
	TEST_CASE(disjoint_on_the_wire, 2, TEST_OFI_SCHED, .prepare = capture_frames),
	TEST_CASE(disjoint_posts_ancestors_first, 2, 0),
	TEST_CASE(disjoint_lands_after_an_ancestor, 2, 0),
	TEST_CASE(disjoint_matches_early_below_a_call, 2, 0),
	TEST_CASE(disjoint_lets_one_node_share_a_buffer, 2, 0),
	TEST_CASE(remote_ready_kept_or_broken, 2, 0),
	TEST_CASE(remote_ready_on_the_wire, 2, TEST_QUICK | TEST_OFI_SCHED,
		  .prepare = capture_frames),
};

TEST_SUITE(flags_suite, cases);
