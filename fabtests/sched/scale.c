/* Schedules so large that recursion overflows the stack, and quadratic work the time limit. */
#include "suites.h"
#include "support.h"

static size_t scaled(const struct test *t, size_t count)
{
	return t->quick ? count / 20 : count;
}

/* Command i sets cells[i + 1] to cells[i] + 1, so any that runs early spoils all later cells. */
static uint32_t *add_counting_commands(struct test_sched *s)
{
	static const uint32_t one = 1;
	uint32_t *cells = test_alloc(s->t, (s->max_cmds + 1) * sizeof(*cells));

	for (size_t i = 0; i < s->max_cmds; i++) {
		size_t cell = s->max_cmds - 1 - i; /* against array order */

		CHECK_OK(fi_sched_reduce(s->t->fab.ep, &cells[cell + 1], &cells[cell], &one,
					 sizeof(one), FI_UINT32, FI_SUM, test_sched_add(s)));
	}
	return cells;
}

static void check_counting_runs(struct test_sched *s, uint32_t *cells)
{
	for (cells[0] = 0; cells[0] < 2; cells[0]++) {
		CHECK_OK(test_sched_run(s));
		CHECK_EQ(cells[s->num_cmds], cells[0] + s->num_cmds);
	}
}

static void graph_chain_of_a_million(struct test *t)
{
	struct test_sched *s = test_sched_open(t, scaled(t, 1000000));
	uint32_t *cells = add_counting_commands(s);

	for (size_t i = 1; i < s->num_cmds; i++)
		test_sched_edge(s, &s->cmds[i], &s->cmds[i - 1], 0);
	CHECK_OK(test_sched_setup(s, 0));
	check_counting_runs(s, cells);
}

static void tree_chain_of_a_million(struct test *t)
{
	struct test_sched *s = test_sched_open(t, scaled(t, 1000000));
	uint32_t *cells = add_counting_commands(s);
	struct fi_sched_ops *nodes = test_alloc(t, s->num_cmds * sizeof(*nodes));

	for (size_t i = 0; i < s->num_cmds; i++)
		nodes[i] = (struct fi_sched_ops){ &s->cmds[i], 1, i ? &nodes[i - 1] : NULL, i > 0 };
	CHECK_OK(fi_sched_setup(s->fid, &nodes[s->num_cmds - 1], 0));
	check_counting_runs(s, cells);
}

/* As a graph of commands, two such nodes would have 10^10 edges. */
static void tree_of_wide_nodes(struct test *t)
{
	uint32_t width = (uint32_t)scaled(t, 100000);
	struct test_sched *s = test_sched_open(t, 2 * (size_t)width);
	struct fi_sched_ops child = { s->cmds, width, NULL, 0 };
	char *from = test_alloc_filled(t, width, 1);
	char *via = test_alloc(t, width);
	char *to = test_alloc(t, width);

	for (size_t i = 0; i < width; i++)
		test_sched_copy(s, to + i, via + i, 1);
	for (size_t i = 0; i < width; i++)
		test_sched_copy(s, via + i, from + i, 1);
	CHECK_OK(fi_sched_setup(s->fid, &(struct fi_sched_ops){ s->cmds + width, width, &child, 1 },
				0));
	CHECK_OK(test_sched_run(s));
	CHECK_FILL(to, width, 1);
}

/* The receives form a chain, which FI_SCHEDULE_RECV_DISJOINT posts all at once. */
static void hundred_thousand_posted_receives(struct test *t)
{
	size_t count = scaled(t, 100000);
	struct test_sched *s = test_sched_open(t, count);
	uint64_t *words = test_alloc_filled(t, count * sizeof(*words), t->rank);

	for (size_t i = 0; i < count; i++) {
		size_t last = count - 1 - i;

		if (t->rank)
			test_sched_send(s, &words[last], sizeof(*words), 0, last << 32);
		else if (test_sched_recv(s, &words[i], sizeof(*words), 1, i << 32) != s->cmds)
			test_sched_edge(s, &s->cmds[i - 1], &s->cmds[i], 0);
	}
	if (!t->rank)
		start(s, FI_SCHEDULE_RECV_DISJOINT);
	test_barrier(t);
	if (t->rank)
		start(s, 0);
	CHECK_OK(test_sched_wait(s));
	CHECK_FILL(words, count * sizeof(*words), 1);
}

/* More small messages than ofi_sched lets wait at a receiver. */
static void scheduled_sends_wait_for_room(struct test *t)
{
	const size_t count = 400000;
	struct test_sched *s = test_sched_open(t, count);
	uint64_t *words = test_alloc_filled(t, count * sizeof(*words), t->rank);
	struct fi_context context;

	for (size_t i = 0; i < count; i++) {
		if (t->rank)
			test_sched_send(s, &words[i], sizeof(*words), 0, 1);
		else
			test_sched_recv(s, &words[i], sizeof(*words), 1, 1);
	}
	if (t->rank) {
		start(s, 0);
		CHECK(test_cq_quiet(s->cq, 10 * QUIET_MS));
		CHECK_EQ(test_post_send(t, words, sizeof(*words), 0, 2, &context, 0), -FI_EAGAIN);
	}
	test_barrier(t);
	if (!t->rank)
		start(s, 0);
	CHECK_OK(test_sched_wait(s));
	CHECK_FILL(words, count * sizeof(*words), 1);
}

static const struct test_case cases[] = {
	TEST_CASE(graph_chain_of_a_million, 1, TEST_QUICK),
	TEST_CASE(tree_chain_of_a_million, 1, 0),
	TEST_CASE(tree_of_wide_nodes, 1, 0),
	TEST_CASE(hundred_thousand_posted_receives, 2, TEST_QUICK, .timeout = 180),
	TEST_CASE(scheduled_sends_wait_for_room, 2, TEST_OFI_SCHED, .timeout = 180),
};

TEST_SUITE(scale_suite, cases);
