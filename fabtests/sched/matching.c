/* Which message goes to which receive, and what a receive can tell of it. */
#include "suites.h"
#include "support.h"

static void ring_of_every_size(struct test *t)
{
	static const size_t lens[] = { 0, 1, 129, 70000, 600000, HUGE_LEN };
	struct test_sched *s = test_sched_open(t, 2 * TEST_COUNT(lens));
	int left = (t->rank + t->size - 1) % t->size;
	int right = (t->rank + 1) % t->size;
	char *in[TEST_COUNT(lens)], *out[TEST_COUNT(lens)];

	/* With one tag, only the order of sending can pair them. */
	for (size_t i = 0; i < TEST_COUNT(lens); i++) {
		size_t len = lens[TEST_COUNT(lens) - 1 - i];

		in[i] = test_alloc(t, len);
		out[i] = test_alloc(t, len);
		test_sched_send(s, out[i], len, right, UINT64_MAX);
		test_sched_recv(s, in[i], len, left, UINT64_MAX);
	}
	CHECK_OK(test_sched_setup(s, 0));

	for (int run = 0; run < 2; run++) {
		for (size_t i = 0; i < TEST_COUNT(lens); i++)
			test_fill(out[i], lens[TEST_COUNT(lens) - 1 - i], 10 * t->rank + run);
		CHECK_OK(test_sched_run(s));
		for (size_t i = 0; i < TEST_COUNT(lens); i++)
			CHECK_FILL(in[i], lens[TEST_COUNT(lens) - 1 - i], 10 * left + run);
	}
}

static void preparing_moves_no_data(struct test *t)
{
	char scheduled = 0, ordinary = 0;
	struct test_sched *s =
		t->rank ? lone_send(t, "s", 1, 0, 1, 0) : lone_recv(t, &scheduled, 1, 1, 1);

	test_barrier(t);
	if (t->rank)
		test_send(t, "o", 1, 0, 1);
	else
		test_recv(t, &ordinary, 1, 1, 1);
	CHECK_OK(test_sched_run(s));
	CHECK(t->rank || (ordinary == 'o' && scheduled == 's'));
}

static void first_commands_are_in_order_when_run_returns(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	struct fi_context context;
	char in[3];

	for (int i = 0; i < 2; i++) {
		if (t->rank)
			test_sched_send(s, &"ab"[i], 1, 0, 1);
		else
			test_sched_recv(s, &in[i], 1, 1, 1);
	}
	CHECK_OK(test_sched_setup(s, 0));

	for (int run = 0; run < 20; run++) {
		memset(in, 0, sizeof(in));
		CHECK_OK(fi_sched_run(s->fid));
		CHECK_POSTED(t, t->rank ? test_post_send(t, "c", 1, 0, 1, &context, 0) :
					  test_post_recv(t, &in[2], 1, 1, 1, &context, 0));
		test_wait(t, &context);
		CHECK_OK(test_sched_wait(s));
		if (!t->rank)
			CHECK_BYTES(in, "abc", 3);
	}
}

static void untagged_commands(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 4);
	char tagged = 0, untagged[5] = { 0 };
	struct iovec out[] = { { "ab", 2 }, { "cde", 3 } };
	struct iovec in[] = { { untagged + 4, 1 }, { untagged, 4 } };
	struct fi_msg msg = { .msg_iov = in, .iov_count = 2, .addr = test_addr(t, partner(t)) };

	test_sched_recv(s, &tagged, 1, partner(t), 0);
	msg.context = test_sched_add(s);
	CHECK_OK(fi_recvmsg(t->fab.ep, &msg, FI_SCHEDULE));
	msg.msg_iov = out;
	msg.context = test_sched_add(s);
	CHECK_OK(fi_sendmsg(t->fab.ep, &msg, FI_SCHEDULE));
	test_sched_send(s, "t", 1, partner(t), 0);

	/* The provider has its own copies. */
	memset(&msg, 0xff, sizeof(msg));
	memset(in, 0xff, sizeof(in));
	memset(out, 0xff, sizeof(out));
	run_once(s, 0);
	CHECK_EQ(tagged, 't');
	CHECK_BYTES(untagged, "bcdea", 5);
}

static void drop_directed_recv(struct test *t)
{
	t->attr.hints->caps &= ~FI_DIRECTED_RECV;
}

static void receives_honour_their_source(struct test *t)
{
	struct test_sched *s;
	int in[2] = { 0 };

	if (t->rank) {
		/* Rank 1's message is there first, and the first receive is not for it. */
		if (t->rank == 2)
			test_barrier(t);
		CHECK_OK(test_sched_run(
			lone_send(t, &t->rank, sizeof(int), 0, 1, FI_MATCH_COMPLETE)));
		if (t->rank == 1)
			test_barrier(t);
		return;
	}
	s = test_sched_open(t, 2);
	test_sched_recv(s, &in[0], sizeof(int), 2, 1);
	test_sched_recv(s, &in[1], sizeof(int), 1, 1);
	start(s, 0);
	test_barrier(t);
	CHECK_OK(test_sched_wait(s));
	CHECK(in[0] == 2 && in[1] == 1);
}

static void query_a_wildcard_receive(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 3);
	char in[16];
	struct iovec iov = { in, sizeof(in) };
	struct fi_msg_tagged msg = { &iov, NULL, 1, FI_ADDR_UNSPEC, 0x100, 0xff, test_sched_add(s),
				     0 };
	struct fi_context *recv = msg.context;
	struct gate *gate = gate_add(s);
	struct fi_sched_recv_info info;

	CHECK_OK(fi_trecvmsg(t->fab.ep, &msg, FI_SCHEDULE));
	test_sched_edge(s, recv, gate->cmd, 0);
	iov = (struct iovec){ "hello", 5 };
	msg = (struct fi_msg_tagged){
		&iov, NULL, 1, test_addr(t, partner(t)), 0x142, 0, test_sched_add(s), 77
	};
	CHECK_OK(fi_tsendmsg(t->fab.ep, &msg, FI_SCHEDULE | (t->rank ? FI_REMOTE_CQ_DATA : 0)));
	CHECK_EQ(fi_sched_query_recv(t->fab.ep, recv, &info), -FI_ENOMSG);

	test_send(t, "outside the mask", 16, partner(t), 0x242);
	start(s, 0);
	AWAIT(t, gate->reached);
	CHECK_OK(fi_sched_query_recv(t->fab.ep, recv, &info));
	CHECK_EQ(info.len, 5);
	gate_open(gate, 0);
	CHECK_OK(test_sched_wait(s));

	CHECK_OK(fi_sched_query_recv(t->fab.ep, recv, &info));
	CHECK(info.len == 5 && info.tag == 0x142 && info.source == test_addr(t, partner(t)));
	CHECK_EQ(info.flags & FI_REMOTE_CQ_DATA, t->rank ? 0 : FI_REMOTE_CQ_DATA);
	CHECK(t->rank || info.data == 77);
	CHECK_EQ(fi_sched_query_recv(t->fab.ep, gate->cmd, &info), -FI_EINVAL);

	/* A new run forgets the last one. */
	test_barrier(t);
	if (!t->rank) {
		CHECK_OK(fi_sched_run(s->fid));
		CHECK_EQ(fi_sched_query_recv(t->fab.ep, recv, &info), -FI_ENOMSG);
		CHECK_OK(fi_sched_cancel(s->fid));
		check_failure(s, FI_ECANCELED, NULL);
		CHECK_EQ(fi_sched_query_recv(t->fab.ep, recv, &info), -FI_ENOMSG);
	}
}

static void query_local_peers(struct test *t)
{
	CHECK_EQ(fi_sched_query_local(t->fab.ep, test_addr(t, t->rank)), 1);
	CHECK_EQ(fi_sched_query_local(t->fab.ep, test_addr(t, partner(t))), 1);
	CHECK_EQ(fi_sched_query_local(t->fab.ep, 1000), -FI_EINVAL);
	flush_pair(t);
	CHECK_EQ(fi_sched_query_local(t->fab.ep, test_addr(t, partner(t))), 1);
}

static void tag_offsets(struct test *t)
{
	/* The sum wraps, and an offset does not carry over into the next run. */
	static const uint64_t offsets[] = { 5, 1ULL << 63, UINT64_MAX, 0 };
	struct test_sched *s = test_sched_open(t, 2);
	struct fi_sched_recv_info info;
	uint64_t word = 0;

	test_sched_recv(s, &word, sizeof(word), 1, 10);
	test_sched_edge(s, s->cmds, test_sched_send(s, &word, sizeof(word), 1, 20), 0);
	CHECK_OK(test_sched_setup(s, 0));

	for (size_t i = TEST_COUNT(offsets); t->rank && i--;)
		test_send(t, &offsets[i], sizeof(word), 0, 10 + offsets[i]);
	for (size_t i = 0; i < TEST_COUNT(offsets); i++) {
		if (t->rank) {
			test_recv(t, &word, sizeof(word), 0, 20 + offsets[i]);
		} else {
			CHECK_OK(fi_sched_run_offset(s->fid, offsets[i]));
			CHECK_OK(test_sched_wait(s));
			CHECK_OK(fi_sched_query_recv(t->fab.ep, s->cmds, &info));
			CHECK_EQ(info.tag, 10 + offsets[i]);
		}
		CHECK_EQ(word, offsets[i]);
	}
}

static void private_spaces(struct test *t)
{
	static const uint32_t spaces[] = { 1, 2, UINT32_MAX };
	uint32_t word = 0, anything = 0;
	struct iovec iov = { &anything, sizeof(anything) };
	struct fi_context context;
	struct fi_msg_tagged wildcard = {
		&iov, NULL, 1, FI_ADDR_UNSPEC, 0, UINT64_MAX, &context, 0
	};
	struct test_sched *s = t->rank ? lone_send(t, &word, sizeof(word), 0, 1, 0) :
					 lone_recv(t, &word, sizeof(word), TEST_ANY, 1);

	if (!t->rank)
		CHECK_POSTED(t, fi_trecvmsg(t->fab.ep, &wildcard, 0));
	test_barrier(t);

	/* The receiver takes the spaces in the opposite order. */
	for (size_t i = 0; i < TEST_COUNT(spaces); i++) {
		uint32_t space = spaces[t->rank ? i : TEST_COUNT(spaces) - 1 - i];

		word = t->rank ? space : 0;
		CHECK_OK(fi_sched_set_space(s->fid, space));
		CHECK_OK(test_sched_run(s));
		CHECK_EQ(word, space);
	}
	CHECK(test_cq_quiet(t->fab.cq, 0));
	test_barrier(t);

	if (t->rank) {
		word = 42;
		CHECK_OK(fi_sched_set_space(s->fid, 0));
		CHECK_OK(test_sched_run(s));
	} else {
		test_wait(t, &context);
		CHECK_EQ(anything, 42);
	}
}

static void sends_that_wait_for_the_receive(struct test *t)
{
	static const uint64_t levels[] = { FI_MATCH_COMPLETE, FI_DELIVERY_COMPLETE };

	for (size_t i = 0; i < TEST_COUNT(levels); i++) {
		struct test_sched *s = lone_send(t, "x", 1, partner(t), 1, levels[i]);
		char in = 0;

		CHECK_OK(fi_sched_run(s->fid));
		flush_pair(t);
		CHECK(test_cq_quiet(s->cq, QUIET_MS));
		test_barrier(t);
		test_recv(t, &in, 1, partner(t), 1);
		CHECK_EQ(in, 'x');
		CHECK_OK(test_sched_wait(s));
	}
}

/* What follows a send may overwrite its buffer, however late the receive is posted. */
static void done_send_has_left_its_buffer(struct test *t)
{
	static const size_t lens[] = { 8, 100000, HUGE_LEN };
	struct test_sched *s = test_sched_open(t, 2 * TEST_COUNT(lens));
	char *zeros = test_alloc(t, HUGE_LEN);

	for (size_t i = 0; t->rank && i < TEST_COUNT(lens); i++) {
		char *out = test_alloc_filled(t, lens[i], i);
		struct fi_context *send = test_sched_send(s, out, lens[i], 0, i);

		test_sched_edge(s, send, test_sched_copy(s, out, zeros, lens[i]), 0);
	}
	start(s, 0);
	flush_pair(t);
	for (size_t i = 0; !t->rank && i < TEST_COUNT(lens); i++) {
		CHECK_EQ(test_recv(t, zeros, HUGE_LEN, 1, i), lens[i]);
		CHECK_FILL(zeros, lens[i], i);
	}
	CHECK_OK(test_sched_wait(s));
}

static const struct test_case cases[] = {
	TEST_CASE(ring_of_every_size, 3, TEST_QUICK),
	TEST_CASE(preparing_moves_no_data, 2, 0),
	TEST_CASE(first_commands_are_in_order_when_run_returns, 2, 0),
	TEST_CASE(untagged_commands, 2, 0),
	TEST_CASE(receives_honour_their_source, 3, 0, .prepare = drop_directed_recv),
	TEST_CASE(query_a_wildcard_receive, 2, 0),
	TEST_CASE(query_local_peers, 2, 0),
	TEST_CASE(tag_offsets, 2, 0),
	TEST_CASE(private_spaces, 2, 0),
	TEST_CASE(sends_that_wait_for_the_receive, 2, 0),
	TEST_CASE(done_send_has_left_its_buffer, 2, 0),
};

TEST_SUITE(matching_suite, cases);
