/* Contexts, and updating commands in place. */
#include "suites.h"
#include "support.h"

static void contexts_may_hold_garbage(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 6);
	char in[3] = { 0 };

	memset(&s->cmds[0], 0, sizeof(*s->cmds));
	memset(&s->cmds[1], 0xff, sizeof(*s->cmds));
	for (int i = 0; i < 3; i++) {
		/* The likeliest garbage is the bytes of a live command. */
		if (i == 1) {
			s->cmds[2] = s->cmds[1];
			s->cmds[3] = s->cmds[0];
		}
		test_sched_send(s, &"abc"[i], 1, partner(t), i);
		test_sched_recv(s, &in[i], 1, partner(t), i);
	}
	run_once(s, 0);
	CHECK_BYTES(in, "abc", 3);
}

static void update_between_runs(struct test *t)
{
	static const size_t lens[] = { 16, 700000, 0, 4000 };
	struct test_sched *s = test_sched_open(t, 2);
	struct fi_context *recv = test_sched_noop(s);
	struct fi_context *send = test_sched_send_reduce(s, NULL, 8, 0, 0, FI_DOUBLE, FI_MAX);

	/* A command that is in no schedule yet may even change its kind. */
	CHECK_OK(test_post_recv(t, NULL, 8, 0, 0, recv, FI_SCHEDULE));
	CHECK_OK(test_sched_setup(s, 0));

	for (int run = 0; run < (int)TEST_COUNT(lens); run++) {
		int to = (t->rank + run) % t->size;
		int from = (t->rank + 2 * t->size - run) % t->size;
		char *in = test_alloc_filled(t, lens[run], from);
		char *out = test_alloc_filled(t, lens[run], t->rank + 1);

		CHECK_OK(test_post_recv(t, in, lens[run], from, run, recv, FI_SCHEDULE));
		CHECK_OK(test_post_send_reduce(t, out, lens[run], to, run, FI_UINT32, FI_SUM, send,
					       FI_SCHEDULE));
		CHECK_OK(test_sched_run(s));
		check_sum(in, lens[run], from, from + 1);
	}
}

static void update_during_a_run(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 4);
	struct gate *first = gate_add(s);
	struct gate *last = gate_add(s);
	struct fi_context *send = test_sched_send(s, NULL, 1, t->rank, 1);
	struct fi_context *recv = test_sched_recv(s, NULL, 1, t->rank, 2);
	char in[4] = { 0 };

	test_sched_edge(s, test_sched_edge(s, first->cmd, send, 0), last->cmd, 0);
	test_sched_edge(s, test_sched_edge(s, first->cmd, recv, 0), last->cmd, 0);
	start(s, 0);
	CHECK_OK(test_post_send(t, "new", 4, partner(t), 7, send, FI_SCHEDULE));
	CHECK_OK(test_post_recv(t, in, 4, partner(t), 7, recv, FI_SCHEDULE));
	gate_open(first, 0);

	/* They are done, but the run is not. */
	AWAIT(t, last->reached);
	CHECK_BYTES(in, "new", 4);
	CHECK_EQ(test_post_send(t, "bad", 4, partner(t), 7, send, FI_SCHEDULE), -FI_EBUSY);
	CHECK_EQ(test_post_recv(t, NULL, 0, partner(t), 7, recv, FI_SCHEDULE), -FI_EBUSY);
	gate_open(last, 0);
	CHECK_OK(test_sched_wait(s));

	/* The update lasts, and an offset applies to it. */
	memset(in, 0, sizeof(in));
	CHECK_OK(fi_sched_run_offset(s->fid, t->rank ? 1 : 0));
	if (!t->rank) {
		CHECK_OK(test_post_send(t, "new", 4, 1, 8, send, FI_SCHEDULE));
		CHECK_OK(test_post_recv(t, in, 4, 1, 8, recv, FI_SCHEDULE));
	}
	gate_open(first, 0);
	gate_open(last, 0);
	CHECK_OK(test_sched_wait(s));
	CHECK_BYTES(in, "new", 4);
}

struct sized_message {
	struct test *t;
	struct fi_context *recv;
	size_t len;
	char *buf;
};

static int post_the_body(struct fi_context *cmd, void *arg)
{
	struct sized_message *in = arg;

	(void)cmd;
	return (int)test_post_recv(in->t, in->buf, in->len, partner(in->t), 2, in->recv,
				   FI_SCHEDULE);
}

static void receive_sized_by_an_earlier_message(struct test *t)
{
	const size_t lens[] = { 1000, 300000 };
	struct test_sched *s = test_sched_open(t, 5);
	struct sized_message in = { .t = t, .buf = test_alloc(t, lens[partner(t)]) };
	struct fi_context *header = test_sched_recv(s, &in.len, sizeof(in.len), partner(t), 1);
	struct fi_context *call =
		test_sched_edge(s, header, test_sched_call(s, post_the_body, &in), 0);

	in.recv = test_sched_edge(s, call, test_sched_recv(s, NULL, 0, partner(t), 0), 0);
	test_sched_send(s, &lens[t->rank], sizeof(*lens), partner(t), 1);
	test_sched_send(s, test_alloc_filled(t, lens[t->rank], t->rank), lens[t->rank], partner(t),
			2);
	run_once(s, 0);
	CHECK_FILL(in.buf, lens[partner(t)], partner(t));
}

/* A provider may copy once for sends of the same memory, but not if that changes between them. */
static void one_buffer_is_sent_with_changing_bytes(struct test *t)
{
	enum {
		SENDS = 4,
		LEN = 20000
	};
	struct test_sched *s = test_sched_open(t, 3 * SENDS);
	char *out = test_alloc(t, LEN), *in = test_alloc(t, (size_t)SENDS * LEN);
	struct fi_context *last = NULL;

	for (size_t i = 0; i < SENDS; i++) {
		struct fi_context *copy =
			i % 2 ? NULL : test_sched_copy(s, out, test_alloc_filled(t, LEN, i), LEN);

		if (copy)
			last = last ? test_sched_edge(s, last, copy, 0) : copy;
		last = test_sched_edge(s, last, test_sched_send(s, out, LEN, partner(t), i), 0);
		test_sched_recv(s, in + i * LEN, LEN, partner(t), i);
	}
	run_once(s, 0);
	for (size_t i = 0; i < SENDS; i++)
		CHECK_FILL(in + i * LEN, LEN, i / 2 * 2);

	s = test_sched_open(t, 2);
	test_sched_send(s, out, LEN, partner(t), 0);
	test_sched_recv(s, in, LEN, partner(t), 0);
	CHECK_OK(test_sched_setup(s, 0));
	for (uint64_t run = 0; run < SENDS; run++) {
		test_fill(out, LEN, run);
		CHECK_OK(test_sched_run(s));
		CHECK_FILL(in, LEN, run);
	}
}

static const struct test_case cases[] = {
	TEST_CASE(contexts_may_hold_garbage, 2, 0),
	TEST_CASE(update_between_runs, 3, 0),
	TEST_CASE(update_during_a_run, 2, TEST_QUICK),
	TEST_CASE(one_buffer_is_sent_with_changing_bytes, 2, TEST_QUICK),
	TEST_CASE(receive_sized_by_an_earlier_message, 2, 0),
};

TEST_SUITE(update_suite, cases);
