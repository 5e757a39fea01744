/* What a failed or cancelled run does to its peers. */
#include "suites.h"
#include "support.h"

static void failure_spreads_down_a_chain(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	struct gate *gate = t->rank ? NULL : gate_add(s);
	int word = t->rank ? 0 : 42;

	if (t->rank)
		test_sched_recv(s, &word, sizeof(word), t->rank - 1, 7);
	if (t->rank < t->size - 1)
		test_sched_edge(s, s->cmds, test_sched_send(s, &word, sizeof(word), t->rank + 1, 7),
				0);
	start(s, 0);
	if (gate)
		gate_open(gate, -FI_EIO);
	check_failure(s, gate ? FI_EIO : FI_EREMOTEIO, s->cmds);
	CHECK(gate || (s->error.peer == test_addr(t, t->rank - 1) && s->error.tag == 7));

	CHECK_OK(fi_sched_run_offset(s->fid, 1));
	if (gate)
		gate_open(gate, 0);
	CHECK_OK(test_sched_wait(s));
	CHECK_EQ(word, 42);
}

static void run_that_is_only_failed(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	int out = 1, in = 0;
	struct fi_context *recv;

	test_sched_send(s, &out, sizeof(out), partner(t), 7);
	recv = test_sched_recv(s, &in, sizeof(in), partner(t), 7);
	start(s, 0);
	CHECK_OK(test_sched_wait(s));

	out = 2;
	CHECK_OK(fi_sched_run_flags(s->fid, 0, t->rank ? 0 : FI_SCHED_RUN_FAIL));
	check_failure(s, t->rank ? FI_EREMOTEIO : FI_ECANCELED, t->rank ? recv : NULL);
	CHECK_EQ(in, 1);

	out = 3;
	CHECK_OK(fi_sched_run(s->fid));
	CHECK_OK(test_sched_wait(s));
	CHECK_EQ(in, 3);
}

static void failure_reaches_a_late_ordinary_receive(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 3);
	struct gate *gate = gate_add(s);
	char *buf = test_alloc(t, HUGE_LEN);
	struct fi_cq_err_entry entry;
	struct fi_context context;

	/* One send has started when the run fails, and one never does. */
	CHECK_OK(test_post_send(t, buf, HUGE_LEN, partner(t), 1, test_sched_add(s),
				FI_SCHEDULE | FI_DELIVERY_COMPLETE));
	test_sched_edge(s, gate->cmd, test_sched_send(s, buf, 8, partner(t), 2), 0);
	start(s, 0);
	gate_open(gate, -FI_EIO);
	check_failure(s, FI_EIO, gate->cmd);
	flush_pair(t);

	for (int tag = 1; tag <= 2; tag++) {
		CHECK_POSTED(t, test_post_recv(t, buf, HUGE_LEN, partner(t), tag, &context, 0));
		CHECK_EQ(test_cq_next(t->fab.cq, &entry), FI_EREMOTEIO);
		CHECK(entry.op_context == &context);
	}
}

static void failed_receives_discard_their_messages(struct test *t)
{
	char *buf = test_alloc_filled(t, HUGE_LEN, t->rank);
	struct test_sched *s;
	struct gate *gate;
	char in = 0;

	if (t->rank) {
		test_barrier(t);
		test_send(t, buf, HUGE_LEN, 0, 1);
		s = lone_send(t, buf, 8, 0, 2, FI_DELIVERY_COMPLETE);
		CHECK_OK(fi_sched_run(s->fid));
		check_failure(s, FI_EREMOTEIO, s->cmds);
		for (int tag = 1; tag <= 3; tag++)
			test_send(t, &"abc"[tag - 1], 1, 0, tag);
		return;
	}

	/* One has started, one has not, and a wildcard has no message to call its own. */
	s = test_sched_open(t, 4);
	gate = gate_add(s);
	test_sched_recv(s, buf, HUGE_LEN, 1, 1);
	test_sched_edge(s, gate->cmd, test_sched_recv(s, buf, 8, 1, 2), 0);
	test_sched_recv(s, &in, 1, TEST_ANY, 3);
	start(s, 0);
	gate_open(gate, -FI_EIO);
	check_failure(s, FI_EIO, gate->cmd);
	test_fill(buf, HUGE_LEN, 9);
	test_barrier(t);

	for (int tag = 1; tag <= 3; tag++) {
		CHECK_EQ(test_recv(t, &in, 1, 1, tag), 1);
		CHECK_EQ(in, "abc"[tag - 1]);
	}
	CHECK_FILL(buf, HUGE_LEN, 9);
}

static void short_receive_fails_its_run_alone(struct test *t)
{
	static const size_t lens[] = { 16, HUGE_LEN };
	char *buf = test_alloc(t, HUGE_LEN);
	char in = 0;
	struct test_sched *bystander =
		t->rank ? lone_send(t, "x", 1, 0, 9, 0) : lone_recv(t, &in, 1, 1, 9);

	if (!t->rank)
		CHECK_OK(fi_sched_run(bystander->fid));
	for (size_t i = 0; i < TEST_COUNT(lens); i++) {
		struct test_sched *s;

		if (t->rank) {
			test_fill(buf, lens[i], i);
			test_send(t, buf, lens[i], 0, i);
			continue;
		}
		s = lone_recv(t, buf, lens[i] / 2, 1, i);
		CHECK_OK(fi_sched_run(s->fid));
		check_failure(s, FI_ETRUNC, s->cmds);
		CHECK_BYTES(buf + lens[i] / 2, test_alloc(t, lens[i] / 2), lens[i] / 2);
	}
	if (t->rank)
		CHECK_OK(fi_sched_run(bystander->fid));
	CHECK_OK(test_sched_wait(bystander));
	CHECK(t->rank || in == 'x');
}

static void cancel_leaves_unmatched_transfers_no_trace(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 3);
	char *buf = test_alloc(t, HUGE_LEN);
	char untouched = 0;
	struct fi_context *recv = test_sched_recv(s, &untouched, 1, partner(t), 0);

	CHECK_OK(test_post_send(t, buf, HUGE_LEN, partner(t), 1, test_sched_add(s),
				FI_SCHEDULE | FI_MATCH_COMPLETE));
	test_sched_edge(s, recv, test_sched_send(s, buf, 8, partner(t), 2), 0);
	start(s, 0);
	flush_pair(t);
	CHECK_OK(fi_sched_cancel(s->fid));
	check_failure(s, FI_ECANCELED, NULL);
	flush_pair(t);

	for (int tag = 0; tag < 3; tag++) {
		test_send(t, &"abc"[tag], 1, partner(t), tag);
		CHECK_EQ(test_recv(t, buf, HUGE_LEN, partner(t), tag), 1);
		CHECK_EQ(*buf, "abc"[tag]);
	}
	CHECK_EQ(untouched, 0);
}

/* The gate holds the transfer where it is matched, but cannot land. */
static void cancel_matched_transfer(struct test *t, int canceller)
{
	char *buf = test_alloc(t, 2 * HUGE_LEN);
	struct gate *gate = NULL;
	struct test_sched *s;

	if (t->rank) {
		s = lone_send(t, buf, 2 * HUGE_LEN, 0, canceller, FI_DELIVERY_COMPLETE);
		CHECK_OK(fi_sched_run(s->fid));
	} else {
		s = test_sched_open(t, 2);
		test_sched_recv(s, buf, 2 * HUGE_LEN, 1, canceller);
		gate = gate_add(s);
		test_sched_edge(s, gate->cmd, s->cmds, 0);
		start(s, FI_SCHEDULE_RECV_DISJOINT);
		AWAIT(t, gate->reached);
	}
	flush_pair(t);
	test_barrier(t);
	if (t->rank == canceller)
		CHECK_OK(fi_sched_cancel(s->fid));
	flush_pair(t);
	if (gate)
		gate_open(gate, 0);

	if (t->rank == canceller)
		check_failure(s, FI_ECANCELED, NULL);
	else
		check_failure(s, FI_EREMOTEIO, s->cmds);
}

static void cancel_fails_a_matched_peer(struct test *t)
{
	cancel_matched_transfer(t, 0);
	cancel_matched_transfer(t, 1);
}

static const struct test_case cases[] = {
	TEST_CASE(failure_spreads_down_a_chain, 4, 0),
	TEST_CASE(failure_reaches_a_late_ordinary_receive, 2, 0),
	TEST_CASE(run_that_is_only_failed, 2, 0),
	TEST_CASE(failed_receives_discard_their_messages, 2, TEST_QUICK),
	TEST_CASE(short_receive_fails_its_run_alone, 2, 0),
	TEST_CASE(cancel_leaves_unmatched_transfers_no_trace, 2, 0),
	TEST_CASE(cancel_fails_a_matched_peer, 2, 0),
};

TEST_SUITE(failure_suite, cases);
