/* Schedules that cannot be set up, bound, run or closed. */
#include "refusal.h"
#include "suites.h"

#define MAX_COMMANDS ((size_t)1 << 24)
#define MAX_EDGES ((size_t)1 << 26)

/* Two commands in no schedule yet, for set-ups that fail. */
struct attempt {
	struct test_sched *s;
	struct mark *marks[2];
	struct fi_context *ops[2];
};

static struct attempt open_attempt(struct test *t)
{
	struct attempt a = { .s = test_sched_open(t, 2) };

	for (int i = 0; i < 2; i++) {
		a.marks[i] = mark_add(a.s);
		a.ops[i] = a.marks[i]->cmd;
	}
	return a;
}

/* A failed set-up changes nothing: the same schedule takes the same commands. */
static void check_retry(struct attempt *a)
{
	test_sched_edge(a->s, a->ops[1], a->ops[0], 0);
	run_once(a->s, 0);
	CHECK(a->marks[0]->runs == 1 && a->marks[1]->runs == 1);
	CHECK(a->marks[0]->time > a->marks[1]->time);
	check_usable(a->s->t);
}

static void bad_edges(struct test *t)
{
	static const struct {
		struct fi_sched_edge edges[2];
		const char *cause;
	} inputs[] = {
		{ { { 0, 1, 0 }, { 1, 0, 0 } }, "cycle" },
		{ { { 0, 1, 0 }, { 1, 1, 0 } }, "cycle" },
		{ { { 0, 1, FI_SCHED_EDGE_STARTED }, { 1, 0, FI_SCHED_EDGE_STARTED } }, "cycle" },
		{ { { 0, 1, 0 }, { 0, 2, 0 } }, "edge" },
		{ { { 0, 1, 0 }, { UINT32_MAX, 1, 0 } }, "edge" },
		{ { { 0, 1, 0 }, { 0, 1, 1U << 7 } }, "flag" },
	};
	struct attempt a = open_attempt(t);

	for (size_t i = 0; i < TEST_COUNT(inputs); i++)
		CHECK_REFUSED(t, fi_sched_setup_graph(a.s->fid, a.ops, 2, inputs[i].edges, 2, 0),
			      FI_EINVAL, inputs[i].cause);
	check_retry(&a);
}

static void bad_trees(struct test *t)
{
	struct attempt a = open_attempt(t);
	struct fi_sched_ops child = { a.ops[1], 1, NULL, 0 };
	struct fi_sched_ops root = { a.ops[0], 1, &child, 1 };

	CHECK_REFUSED(t, fi_sched_setup(a.s->fid, &root, 1ULL << 9), FI_EINVAL, "flag");
	child = (struct fi_sched_ops){ a.ops[1], 1, &root, 1 };
	CHECK_REFUSED(t, fi_sched_setup(a.s->fid, &root, 0), FI_EINVAL, "cycle");
	child = (struct fi_sched_ops){ NULL, 0, &child, 1 };
	CHECK_REFUSED(t, fi_sched_setup(a.s->fid, &root, 0), FI_EINVAL, "cycle");
	child = (struct fi_sched_ops){ a.ops[0], 2, NULL, 0 };
	CHECK_REFUSED(t, fi_sched_setup(a.s->fid, &root, 0), FI_EINVAL, "twice");
	child = (struct fi_sched_ops){ NULL, 1, NULL, 0 };
	CHECK_REFUSED(t, fi_sched_setup(a.s->fid, &root, 0), FI_EINVAL, "NULL");
	child = (struct fi_sched_ops){ a.ops[1], 1, NULL, 1 };
	CHECK_REFUSED(t, fi_sched_setup(a.s->fid, &root, 0), FI_EINVAL, "NULL");
	check_retry(&a);
}

static void check_second_refused(struct attempt *a, struct fi_context *second, const char *cause)
{
	struct fi_context *ops[] = { a->ops[0], second };

	CHECK_REFUSED(a->s->t, fi_sched_setup_graph(a->s->fid, ops, 2, NULL, 0, 0), FI_EINVAL,
		      cause);
}

static void bad_members(struct test *t)
{
	struct test_sched *owner = lone_recv(t, NULL, 0, 0, 1);
	struct attempt a = open_attempt(t);
	struct fi_context other;

	check_second_refused(&a, a.ops[0], "twice");
	check_second_refused(&a, owner->cmds, "schedule");
	check_second_refused(&a, NULL, "prepared|NULL");

	/* A command is named by its context's address, whatever the bytes there are. */
	memset(&other, 0, sizeof(other));
	check_second_refused(&a, &other, "prepared");
	test_fill(&other, sizeof(other), t->seed);
	check_second_refused(&a, &other, "prepared");
	other = *a.ops[1];
	check_second_refused(&a, &other, "prepared");
	check_retry(&a);
}

static void command_of_another_endpoint(struct test *t)
{
	struct attempt a = open_attempt(t);
	struct fi_context foreign;
	struct fid_ep *ep;

	CHECK_OK(fi_endpoint(t->fab.domain, t->fab.info, &ep, NULL));
	CHECK_OK(fi_ep_bind(ep, &t->fab.av->fid, 0));
	CHECK_OK(fi_ep_bind(ep, &t->fab.cq->fid, FI_SEND | FI_RECV));
	CHECK_OK(fi_enable(ep));
	CHECK_OK(fi_sched_noop(ep, &foreign));
	check_second_refused(&a, &foreign, "endpoint");
	CHECK_OK(fi_close(&ep->fid));
	check_retry(&a);
}

/* The arrays are far shorter than their counts, so the limits must be checked first. */
static void past_the_limits(struct test *t)
{
	struct attempt a = open_attempt(t);
	struct fi_sched_edge edge = { 0, 1, 0 };
	struct fi_sched_ops leaf = { 0 };
	struct fi_sched_ops long_node = { a.ops[0], MAX_COMMANDS + 1, NULL, 0 };
	struct fi_sched_ops wide_node = { NULL, 0, &leaf, MAX_COMMANDS + 1 };

	CHECK_REFUSED(t, fi_sched_setup_graph(a.s->fid, a.ops, MAX_COMMANDS + 1, NULL, 0, 0),
		      FI_E2BIG, "16777216");
	CHECK_REFUSED(t, fi_sched_setup_graph(a.s->fid, a.ops, 2, &edge, MAX_EDGES + 1, 0),
		      FI_E2BIG, "67108864");
	CHECK_REFUSED(t, fi_sched_setup(a.s->fid, &long_node, 0), FI_E2BIG, "16777216");
	CHECK_REFUSED(t, fi_sched_setup(a.s->fid, &wide_node, 0), FI_E2BIG, "16777216");
	check_retry(&a);
}

static void calls_out_of_order(struct test *t)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP };
	struct test_sched *s = test_sched_open(t, 0);
	struct fid_cntr *cntrs[2];
	struct fid_sched *sched;

	CHECK_REFUSED(t, fi_sched_run(s->fid), FI_EINVAL, "set up|set-up");
	CHECK_OK(test_sched_setup(s, 0));
	CHECK_REFUSED(t, test_sched_setup(s, 0), FI_EINVAL, "set up|set-up");
	CHECK_REFUSED(t, fi_sched_bind(s->fid, &t->fab.cq->fid, 0), FI_EINVAL, "CQ");
	CHECK_OK(test_sched_run(s));

	for (int i = 0; i < 2; i++)
		CHECK_OK(fi_cntr_open(t->fab.domain, &attr, &cntrs[i], NULL));
	CHECK_OK(fi_sched_open(t->fab.ep, &sched, NULL));
	CHECK_OK(fi_sched_setup_graph(sched, NULL, 0, NULL, 0, 0));
	CHECK_REFUSED(t, fi_sched_bind(sched, &t->fab.av->fid, 0), FI_EINVAL, "counter");
	CHECK_REFUSED(t, fi_sched_bind(sched, &cntrs[0]->fid, FI_INJECT), FI_EINVAL, "flag");
	CHECK_REFUSED(t, fi_sched_run(sched), FI_EINVAL, "bound");
	CHECK_OK(fi_sched_bind(sched, &cntrs[0]->fid, 0));
	CHECK_REFUSED(t, fi_sched_bind(sched, &cntrs[1]->fid, 0), FI_EINVAL, "counter");
	CHECK_OK(fi_close(&cntrs[1]->fid));

	CHECK_REFUSED(t, fi_close(&cntrs[0]->fid), FI_EBUSY, "counter");
	CHECK_OK(fi_sched_run(sched));
	AWAIT(t, fi_cntr_read(cntrs[0]) == 1);
	CHECK_OK(fi_close(&sched->fid));
	CHECK_OK(fi_close(&cntrs[0]->fid));
	check_usable(t);
}

static void busy_schedule(struct test *t)
{
	struct test_sched *s = lone_recv(t, NULL, 0, 0, 1);
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP };
	struct fid_cntr *cntr;

	CHECK_REFUSED(t, fi_close(&t->fab.ep->fid), FI_EBUSY, "schedule");
	CHECK_REFUSED(t, fi_close(&s->cq->fid), FI_EBUSY, "CQ");

	CHECK_OK(fi_cntr_open(t->fab.domain, &attr, &cntr, NULL));
	CHECK_OK(fi_sched_run(s->fid));
	CHECK_REFUSED(t, fi_sched_run(s->fid), FI_EBUSY, "running");
	CHECK_REFUSED(t, fi_sched_run_offset(s->fid, 5), FI_EBUSY, "running");
	CHECK_REFUSED(t, fi_close(&s->fid->fid), FI_EBUSY, "running");
	CHECK_REFUSED(t, fi_sched_set_space(s->fid, 1), FI_EBUSY, "running");
	CHECK_REFUSED(t, fi_sched_bind(s->fid, &cntr->fid, 0), FI_EBUSY, "running");
	CHECK_REFUSED(t, test_post_recv(t, NULL, 0, 0, 2, s->cmds, FI_SCHEDULE), FI_EBUSY,
		      "started");
	CHECK_OK(fi_close(&cntr->fid));

	test_send(t, NULL, 0, 0, 1);
	CHECK_OK(test_sched_wait(s));
	check_usable(t);
}

static void overlapping_receives(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	char in[8] = { 0 };
	struct fi_context *first = test_sched_recv(s, in, 4, 0, 1);
	struct fi_context *second =
		test_sched_edge(s, first, test_sched_recv(s, in + 3, 4, 0, 2), 0);

	CHECK_REFUSED(t, test_sched_setup(s, FI_SCHEDULE_RECV_DISJOINT), FI_EINVAL, "overlap");
	CHECK_OK(test_post_recv(t, in + 4, 4, 0, 2, second, FI_SCHEDULE));
	CHECK_OK(test_sched_setup(s, FI_SCHEDULE_RECV_DISJOINT));

	CHECK_OK(test_post_recv(t, in, 5, 0, 1, first, FI_SCHEDULE));
	for (int i = 0; i < 2; i++)
		CHECK_REFUSED(t, fi_sched_run(s->fid), FI_EINVAL, "overlap");
	CHECK_OK(test_post_recv(t, in, 4, 0, 1, first, FI_SCHEDULE));

	/* Every receive starts with the run, so each needs its buffer by then. */
	CHECK_OK(test_post_recv(t, NULL, 4, 0, 2, second, FI_SCHEDULE));
	CHECK_REFUSED(t, fi_sched_run(s->fid), FI_EINVAL, "NULL");
	CHECK_OK(test_post_recv(t, in + 4, 4, 0, 2, second, FI_SCHEDULE));
	CHECK_OK(fi_sched_run(s->fid));
	CHECK_REFUSED(t, test_post_recv(t, in, 4, 0, 2, second, FI_SCHEDULE), FI_EBUSY, "started");

	test_send(t, "abcd", 4, 0, 1);
	test_send(t, "efgh", 4, 0, 2);
	CHECK_OK(test_sched_wait(s));
	CHECK_BYTES(in, "abcdefgh", 8);
}

static const struct test_case cases[] = {
	REFUSAL_CASE(bad_edges, TEST_QUICK),
	REFUSAL_CASE(bad_trees, TEST_QUICK),
	REFUSAL_CASE(bad_members, TEST_QUICK),
	REFUSAL_CASE(command_of_another_endpoint, TEST_QUICK),
	REFUSAL_CASE(past_the_limits, TEST_QUICK | TEST_OFI_SCHED),
	REFUSAL_CASE(calls_out_of_order, TEST_QUICK),
	REFUSAL_CASE(busy_schedule, TEST_QUICK),
	REFUSAL_CASE(overlapping_receives, TEST_QUICK),
};

TEST_SUITE(bad_schedules_suite, cases);
