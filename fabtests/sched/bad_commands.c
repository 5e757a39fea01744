/* Commands that cannot be prepared, updated or released. */
#include "refusal.h"
#include "suites.h"

static char buffer[64];

/* A refused call must not have left a command behind. */
static void check_unprepared(struct test *t, struct fi_context *cmd)
{
	struct test_sched *s = test_sched_open(t, 0);

	CHECK_REFUSED(t, fi_sched_setup_graph(s->fid, &cmd, 1, NULL, 0, 0), FI_EINVAL, "prepared");
	check_usable(t);
}

static void refused_flags(struct test *t)
{
	static const uint64_t flags[] = { FI_INJECT,	 FI_PEEK,    FI_CLAIM,
					  FI_MULTI_RECV, FI_TRIGGER, 1ULL << 62 };
	struct iovec iov = { buffer, 8 };
	struct fi_context cmd;
	struct fi_msg msg = { &iov, NULL, 1, test_addr(t, 0), &cmd, 0 };

	for (size_t i = 0; i < TEST_COUNT(flags); i++) {
		uint64_t bad = FI_SCHEDULE | flags[i];

		CHECK_REFUSED(t, test_post_send(t, buffer, 8, 0, 1, &cmd, bad), FI_EINVAL, "flag");
		CHECK_REFUSED(t, test_post_recv(t, buffer, 8, 0, 1, &cmd, bad), FI_EINVAL, "flag");
		CHECK_REFUSED(t, fi_sendmsg(t->fab.ep, &msg, bad), FI_EINVAL, "flag");
		CHECK_REFUSED(t, fi_recvmsg(t->fab.ep, &msg, bad), FI_EINVAL, "flag");
		CHECK_REFUSED(t,
			      test_post_send_reduce(t, buffer, 8, 0, 1, FI_INT8, FI_SUM, &cmd, bad),
			      FI_EINVAL, "flag");
	}
	CHECK_REFUSED(t, fi_sched_call(t->fab.ep, NULL, NULL, 1ULL << 9, &cmd), FI_EINVAL, "flag");
	check_unprepared(t, &cmd);
}

static void null_context(struct test *t)
{
	struct fid_ep *ep = t->fab.ep;

	CHECK_REFUSED(t, test_post_send(t, buffer, 8, 0, 1, NULL, FI_SCHEDULE), FI_EINVAL,
		      "context");
	CHECK_REFUSED(t, test_post_recv(t, buffer, 8, 0, 1, NULL, FI_SCHEDULE), FI_EINVAL,
		      "context");
	CHECK_REFUSED(t, fi_sched_noop(ep, NULL), FI_EINVAL, "context");
	CHECK_REFUSED(t, fi_sched_copy(ep, buffer, "x", 1, NULL), FI_EINVAL, "context");
	check_usable(t);
}

static void bad_message(struct test *t)
{
	size_t count = t->fab.info->tx_attr->iov_limit + t->fab.info->rx_attr->iov_limit;
	struct fi_context cmd;
	struct fi_msg_tagged msg = { .msg_iov = test_alloc(t, count * sizeof(struct iovec)),
				     .iov_count = t->fab.info->tx_attr->iov_limit + 1,
				     .addr = test_addr(t, 0),
				     .context = &cmd };

	CHECK_REFUSED(t, fi_tsendmsg(t->fab.ep, &msg, FI_SCHEDULE), FI_EINVAL, "iov");
	msg.iov_count = t->fab.info->rx_attr->iov_limit + 1;
	CHECK_REFUSED(t, fi_trecvmsg(t->fab.ep, &msg, FI_SCHEDULE), FI_EINVAL, "iov");

	msg.iov_count = 1;
	msg.addr = 1000;
	CHECK_REFUSED(t, fi_tsendmsg(t->fab.ep, &msg, FI_SCHEDULE), FI_EINVAL, "address");
	CHECK_REFUSED(t, fi_trecvmsg(t->fab.ep, &msg, FI_SCHEDULE), FI_EINVAL, "address");
	check_unprepared(t, &cmd);
}

static void partial_overlap(struct test *t)
{
	struct fid_ep *ep = t->fab.ep;
	struct fi_context cmd;
	int32_t data[8] = { 0 };

	CHECK_REFUSED(t, fi_sched_copy(ep, data + 1, data, 8, &cmd), FI_EINVAL, "overlaps");
	CHECK_REFUSED(t, fi_sched_reduce(ep, data, data + 4, data + 1, 8, FI_INT32, FI_SUM, &cmd),
		      FI_EINVAL, "overlaps");
	CHECK_OK(fi_sched_copy(ep, data + 2, data, 8, &cmd));
	CHECK_OK(fi_sched_reduce(ep, data, data, data, 8, FI_INT32, FI_SUM, &cmd));
	CHECK_OK(fi_cancel(&ep->fid, &cmd));
}

static void bad_reduction(struct test *t)
{
	static const struct {
		enum fi_datatype datatype;
		enum fi_op op;
		size_t len;
		int err;
		const char *cause;
	} inputs[] = {
		{ FI_DOUBLE, FI_BXOR, 16, FI_EOPNOTSUPP, "datatype" },
		{ FI_FLOAT_COMPLEX, FI_MIN, 16, FI_EOPNOTSUPP, "datatype" },
		{ FI_INT32, FI_CSWAP, 16, FI_EOPNOTSUPP, "datatype" },
		{ FI_VOID, FI_SUM, 16, FI_EOPNOTSUPP, "datatype" },
		{ FI_DOUBLE, FI_SUM, 12, FI_EINVAL, "element" },
	};
	struct fi_context cmd;

	for (size_t i = 0; i < 2 * TEST_COUNT(inputs); i++) {
		enum fi_datatype datatype = inputs[i / 2].datatype;
		enum fi_op op = inputs[i / 2].op;
		size_t len = inputs[i / 2].len;

		CHECK_REFUSED(t,
			      test_post_send_reduce(t, buffer, len, 0, 99, datatype, op, &cmd,
						    i % 2 ? FI_SCHEDULE : 0),
			      inputs[i / 2].err, inputs[i / 2].cause);
		CHECK_REFUSED(
			t,
			fi_sched_reduce(t->fab.ep, buffer, buffer, buffer, len, datatype, op, &cmd),
			inputs[i / 2].err, inputs[i / 2].cause);
	}
	check_unprepared(t, &cmd);
}

static void refused_update_changes_nothing(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	int32_t sum = 1, term = 2;
	struct fi_context *send = test_sched_send_reduce(s, &term, 4, 0, 1, FI_INT32, FI_SUM);
	struct fi_context *recv = test_sched_recv(s, &sum, 4, 0, 1);
	struct fi_msg_tagged msg = { .addr = test_addr(t, 0), .context = recv };

	CHECK_OK(test_sched_setup(s, 0));
	CHECK_REFUSED(
		t, test_post_send_reduce(t, buffer, 6, 0, 2, FI_INT32, FI_MAX, send, FI_SCHEDULE),
		FI_EINVAL, "element");
	CHECK_REFUSED(t, test_post_recv(t, buffer, 8, 0, 2, recv, FI_SCHEDULE | FI_PEEK), FI_EINVAL,
		      "flag");

	CHECK_REFUSED(t, test_post_send(t, buffer, 4, 0, 2, send, FI_SCHEDULE), FI_EINVAL, "kind");
	CHECK_REFUSED(t, test_post_send(t, buffer, 4, 0, 2, recv, FI_SCHEDULE), FI_EINVAL, "kind");
	CHECK_REFUSED(t, fi_atomic_recv(t->fab.ep, &msg, buffer, FI_SCHEDULE), FI_EINVAL, "kind");
	CHECK_REFUSED(t, fi_sched_noop(t->fab.ep, send), FI_EINVAL, "kind");

	CHECK_OK(test_sched_run(s));
	CHECK_EQ(sum, 3);
}

static void release_a_command(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 1);
	struct fi_context *member = test_sched_noop(s);
	struct fi_context loose;

	CHECK_OK(fi_cancel(&t->fab.ep->fid, &loose));
	CHECK_OK(test_post_recv(t, buffer, 8, 0, 1, &loose, FI_SCHEDULE));
	CHECK_OK(fi_cancel(&t->fab.ep->fid, &loose));
	check_unprepared(t, &loose);

	CHECK_OK(test_sched_setup(s, 0));
	CHECK_REFUSED(t, fi_cancel(&t->fab.ep->fid, member), FI_EBUSY, "schedule");
	CHECK_OK(test_sched_run(s));
	test_sched_close(s);
	check_unprepared(t, member);

	/* The context is free for a command of any kind, which closing the endpoint releases. */
	CHECK_OK(fi_sched_copy(t->fab.ep, buffer, "x", 1, member));
}

static void stray_call_done(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 3);
	struct gate *first = gate_add(s);
	struct gate *second = gate_add(s);
	struct fi_context *noop = test_sched_noop(s);
	struct fi_context unknown;

	test_sched_edge(s, first->cmd, second->cmd, 0);
	CHECK_REFUSED(t, fi_sched_call_done(t->fab.ep, first->cmd, 0), FI_EINVAL, "call");
	start(s, 0);
	CHECK_REFUSED(t, fi_sched_call_done(t->fab.ep, second->cmd, 0), FI_EINVAL, "call");
	CHECK_REFUSED(t, fi_sched_call_done(t->fab.ep, noop, 0), FI_EINVAL, "call");
	CHECK_REFUSED(t, fi_sched_call_done(t->fab.ep, &unknown, 0), FI_EINVAL, "call");
	AWAIT(t, first->reached);
	CHECK_REFUSED(t, fi_sched_call_done(t->fab.ep, first->cmd, FI_EIO), FI_EINVAL, "negative");
	gate_open(first, 0);
	CHECK_REFUSED(t, fi_sched_call_done(t->fab.ep, first->cmd, -FI_EIO), FI_EINVAL, "call");
	gate_open(second, 0);
	CHECK_OK(test_sched_wait(s));
}

enum {
	NULL_SEND,
	NULL_RECV,
	NULL_COPY,
	NULL_REDUCE,
	NULL_KINDS
};

static struct fi_context *add_with_null_buffer(struct test_sched *s, int kind)
{
	struct fi_context *cmd;

	switch (kind) {
	case NULL_SEND:
		return test_sched_send(s, NULL, 8, 0, 1);
	case NULL_RECV:
		return test_sched_recv(s, NULL, 8, 0, 2);
	case NULL_COPY:
		return test_sched_copy(s, buffer, NULL, 8);
	default:
		cmd = test_sched_add(s);
		CHECK_OK(fi_sched_reduce(s->t->fab.ep, buffer, NULL, buffer, 8, FI_INT8, FI_SUM,
					 cmd));
		return cmd;
	}
}

static void null_buffer_at_the_start(struct test *t)
{
	for (int kind = 0; kind < NULL_KINDS; kind++) {
		struct test_sched *s = test_sched_open(t, 2);

		/* Had this send started, check_usable would receive it. */
		test_sched_send(s, "stray", 5, 0, 99);
		add_with_null_buffer(s, kind);
		CHECK_OK(test_sched_setup(s, 0));
		CHECK_REFUSED(t, fi_sched_run(s->fid), FI_EINVAL, "NULL");
		check_usable(t);
	}
}

static void null_met_during_a_run(struct test *t)
{
	for (int kind = 0; kind <= NULL_KINDS; kind++) {
		struct test_sched *s = test_sched_open(t, 2);
		struct gate *gate = gate_add(s);
		struct fi_context *cmd = kind < NULL_KINDS ? add_with_null_buffer(s, kind) :
							     test_sched_call(s, NULL, NULL);

		test_sched_edge(s, gate->cmd, cmd, 0);
		start(s, 0);
		gate_open(gate, 0);
		check_failure(s, FI_EINVAL, cmd);
	}
	check_usable(t);
}

static const struct test_case cases[] = {
	REFUSAL_CASE(refused_flags, TEST_QUICK),
	REFUSAL_CASE(null_context, TEST_QUICK),
	REFUSAL_CASE(bad_message, TEST_QUICK),
	REFUSAL_CASE(bad_reduction, TEST_QUICK),
	REFUSAL_CASE(partial_overlap, TEST_QUICK),
	REFUSAL_CASE(refused_update_changes_nothing, TEST_QUICK),
	REFUSAL_CASE(release_a_command, TEST_QUICK),
	REFUSAL_CASE(stray_call_done, TEST_QUICK),
	REFUSAL_CASE(null_buffer_at_the_start, TEST_QUICK),
	REFUSAL_CASE(null_met_during_a_run, TEST_QUICK),
};

TEST_SUITE(bad_commands_suite, cases);
