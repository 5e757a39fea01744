/* Trees and graphs: what starts when. */
#include "suites.h"
#include "support.h"

static void run_tree(struct test_sched *s, struct fi_sched_ops *root)
{
	CHECK_OK(fi_sched_setup(s->fid, root, 0));
	CHECK_OK(fi_sched_run(s->fid));
}

static void check_held(struct test_sched *s, const struct mark *mark, unsigned int runs)
{
	CHECK(test_cq_quiet(s->cq, QUIET_MS));
	CHECK_EQ(mark->runs, runs);
}

static void tree_children_wait_for_all_commands(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 4);
	struct gate *gates[] = { gate_add(s), gate_add(s) };
	struct mark *marks[] = { mark_add(s), mark_add(s) };
	struct fi_sched_ops children[] = { { marks[0]->cmd, 1, NULL, 0 },
					   { marks[1]->cmd, 1, NULL, 0 } };

	run_tree(s, &(struct fi_sched_ops){ s->cmds, 2, children, 2 });
	gate_open(gates[1], 0);
	check_held(s, marks[0], 0);
	CHECK_EQ(marks[1]->runs, 0);
	gate_open(gates[0], 0);
	CHECK_OK(test_sched_wait(s));
	CHECK_EQ(marks[0]->runs, 1);
	CHECK_EQ(marks[1]->runs, 1);
}

static void tree_branches_are_independent(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 3);
	struct gate *gate = gate_add(s);
	struct fi_context *noop = test_sched_noop(s);
	struct mark *mark = mark_add(s);
	struct fi_sched_ops leaf = { mark->cmd, 1, NULL, 0 };
	struct fi_sched_ops branches[] = { { gate->cmd, 1, NULL, 0 }, { noop, 1, &leaf, 1 } };

	run_tree(s, &(struct fi_sched_ops){ NULL, 0, branches, 2 });
	AWAIT(t, mark->runs);
	check_held(s, mark, 1);
	gate_open(gate, 0);
	CHECK_OK(test_sched_wait(s));
}

static void tree_shared_node_waits_for_all_parents(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 3);
	struct gate *gates[] = { gate_add(s), gate_add(s) };
	struct mark *mark = mark_add(s);
	struct fi_sched_ops shared = { mark->cmd, 1, NULL, 0 };
	struct fi_sched_ops detour = { NULL, 0, &shared, 1 };
	struct fi_sched_ops parents[] = { { gates[0]->cmd, 1, &shared, 1 },
					  { gates[1]->cmd, 1, &detour, 1 } };

	CHECK_OK(fi_sched_setup(s->fid, &(struct fi_sched_ops){ NULL, 0, parents, 2 }, 0));
	for (unsigned int run = 0; run < 2; run++) {
		CHECK_OK(fi_sched_run(s->fid));
		gate_open(gates[run], 0);
		check_held(s, mark, run);
		gate_open(gates[1 - run], 0);
		CHECK_OK(test_sched_wait(s));
		CHECK_EQ(mark->runs, run + 1);
	}
}

/* There are 2^LEVELS paths, so set-up must visit a node once, and not once for each path. */
static void tree_of_stacked_diamonds(struct test *t)
{
	enum {
		LEVELS = 64
	};
	struct test_sched *s = test_sched_open(t, 2 * (size_t)LEVELS);
	struct fi_sched_ops(*nodes)[2] = test_alloc(t, LEVELS * sizeof(*nodes));
	struct mark *marks[LEVELS][2];

	for (int level = 0; level < LEVELS; level++) {
		bool last = level == LEVELS - 1;

		for (int i = 0; i < 2; i++) {
			marks[level][i] = mark_add(s);
			nodes[level][i] = (struct fi_sched_ops){ marks[level][i]->cmd, 1,
								 last ? NULL : nodes[level + 1],
								 last ? 0 : 2 };
		}
	}
	run_tree(s, &(struct fi_sched_ops){ NULL, 0, nodes[0], 2 });
	CHECK_OK(test_sched_wait(s));
	for (int level = 1; level < LEVELS; level++) {
		for (int i = 0; i < 2; i++) {
			CHECK_EQ(marks[level][i]->runs, 1);
			CHECK(marks[level][i]->time > marks[level - 1][0]->time);
			CHECK(marks[level][i]->time > marks[level - 1][1]->time);
		}
	}
}

static void empty_schedules(struct test *t)
{
	struct test_sched *tree = test_sched_open(t, 0);
	struct test_sched *graph = test_sched_open(t, 0);
	struct fi_sched_ops leaves[2] = { { 0 } };

	CHECK_OK(fi_sched_setup(tree->fid, &(struct fi_sched_ops){ NULL, 0, leaves, 2 }, 0));
	CHECK_OK(fi_sched_setup_graph(graph->fid, NULL, 0, NULL, 0, 0));
	for (int run = 0; run < 3; run++) {
		CHECK_OK(test_sched_run(tree));
		CHECK_OK(test_sched_run(graph));
	}
}

static void setup_keeps_no_pointers(struct test *t)
{
	struct test_sched *tree = test_sched_open(t, 2);
	struct test_sched *graph = test_sched_open(t, 2);
	struct mark *marks[] = { mark_add(tree), mark_add(tree), mark_add(graph), mark_add(graph) };
	struct fi_sched_ops *nodes = test_alloc(t, 2 * sizeof(*nodes));

	nodes[0] = (struct fi_sched_ops){ marks[1]->cmd, 1, &nodes[1], 1 };
	nodes[1] = (struct fi_sched_ops){ marks[0]->cmd, 1, NULL, 0 };
	CHECK_OK(fi_sched_setup(tree->fid, nodes, 0));
	memset(nodes, 0xff, 2 * sizeof(*nodes));

	test_sched_edge(graph, marks[3]->cmd, marks[2]->cmd, 0);
	CHECK_OK(test_sched_setup(graph, 0));
	memset(graph->edges.items, 0xff, sizeof(*graph->edges.items));

	CHECK_OK(test_sched_run(tree));
	CHECK_OK(test_sched_run(graph));
	CHECK(marks[1]->runs == 1 && marks[0]->time > marks[1]->time);
	CHECK(marks[3]->runs == 1 && marks[2]->time > marks[3]->time);
}

static void graph_command_waits_for_its_edges_alone(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 4);
	struct mark *join = mark_add(s);
	struct mark *side = mark_add(s);
	struct gate *gates[] = { gate_add(s), gate_add(s) };

	test_sched_edge(s, gates[0]->cmd, side->cmd, 0);
	test_sched_edge(s, gates[0]->cmd, join->cmd, 0);
	test_sched_edge(s, gates[0]->cmd, join->cmd, 0); /* twice is as once */
	test_sched_edge(s, gates[1]->cmd, join->cmd, 0);
	start(s, 0);

	gate_open(gates[0], 0);
	AWAIT(t, side->runs);
	check_held(s, join, 0);
	gate_open(gates[1], 0);
	CHECK_OK(test_sched_wait(s));
	CHECK_EQ(join->runs, 1);
}

static void started_edge(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 4);
	struct mark *after_start = mark_add(s);
	struct mark *after_end = mark_add(s);
	struct gate *gate = gate_add(s);
	struct fi_context *recv = test_sched_recv(s, NULL, 0, 0, 1);

	test_sched_edge(s, gate->cmd, recv, 0);
	test_sched_edge(s, recv, after_start->cmd, FI_SCHED_EDGE_STARTED);
	test_sched_edge(s, recv, after_end->cmd, FI_SCHED_EDGE_STARTED);
	test_sched_edge(s, recv, after_end->cmd, 0);
	start(s, 0);
	check_held(s, after_start, 0);

	gate_open(gate, 0);
	AWAIT(t, after_start->runs);
	check_held(s, after_end, 0);

	test_send(t, NULL, 0, 0, 1);
	CHECK_OK(test_sched_wait(s));
	CHECK_EQ(after_start->runs, 1);
	CHECK_EQ(after_end->runs, 1);
}

/* Sends of one tag are matched in the order in which they started. */
static void check_start_order(struct test *t, struct test_sched *s, int count)
{
	for (int i = 0; i < count; i++) {
		int got = -1;

		test_recv(t, &got, sizeof(got), 0, 1);
		CHECK_EQ(got, i);
	}
	CHECK_OK(test_sched_wait(s));
}

static const int numbers[] = { 0, 1, 2, 3, 4, 5 };

static void graph_starts_in_array_order(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 7);
	struct fi_context *root = test_sched_noop(s);

	for (int i = 0; i < 6; i++)
		test_sched_send(s, &numbers[i], sizeof(int), 0, 1);

	/* The order of the edges does not count. */
	for (int i = 6; i > 2; i--)
		test_sched_edge(s, root, &s->cmds[i], 0);
	start(s, 0);
	check_start_order(t, s, 6);
}

static void tree_starts_in_array_order(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 6);
	struct fi_sched_ops children[] = { { &s->cmds[2], 2, NULL, 0 },
					   { &s->cmds[0], 2, NULL, 0 } };
	static const int place[] = { 4, 5, 2, 3, 0, 1 };

	for (int i = 0; i < 6; i++)
		test_sched_send(s, &numbers[place[i]], sizeof(int), 0, 1);
	run_tree(s, &(struct fi_sched_ops){ &s->cmds[4], 2, children, 2 });
	check_start_order(t, s, 6);
}

static void started_edges_order_sends(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 6);

	for (int i = 0; i < 6; i++) {
		test_sched_send(s, &numbers[5 - i], sizeof(int), 0, 1);
		if (i)
			test_sched_edge(s, &s->cmds[i], &s->cmds[i - 1], FI_SCHED_EDGE_STARTED);
	}
	start(s, 0);
	check_start_order(t, s, 6);
}

static const struct test_case cases[] = {
	TEST_CASE(tree_children_wait_for_all_commands, 1, TEST_QUICK),
	TEST_CASE(tree_branches_are_independent, 1, 0),
	TEST_CASE(tree_shared_node_waits_for_all_parents, 1, TEST_QUICK),
	TEST_CASE(tree_of_stacked_diamonds, 1, TEST_QUICK),
	TEST_CASE(tree_starts_in_array_order, 1, 0),
	TEST_CASE(empty_schedules, 1, TEST_QUICK),
	TEST_CASE(setup_keeps_no_pointers, 1, TEST_QUICK),
	TEST_CASE(graph_command_waits_for_its_edges_alone, 1, 0),
	TEST_CASE(graph_starts_in_array_order, 1, 0),
	TEST_CASE(started_edge, 1, TEST_QUICK),
	TEST_CASE(started_edges_order_sends, 1, 0),
};

TEST_SUITE(dependencies_suite, cases);
