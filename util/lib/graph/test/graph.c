#include <criterion/criterion.h>

#include <fisched/graph.h>

static struct fisched_graph *graph;

static void open_graph(void)
{
	cr_assert_eq(fisched_graph_create(&graph), 0);
	cr_assert_eq(fisched_graph_add_buffer(graph, 0), 1);
	cr_assert_eq(fisched_graph_add_buffer(graph, FISCHED_BUFFER_SCRATCH), 2);
}

static void free_graph(void)
{
	fisched_graph_free(graph);
}

TestSuite(graph, .init = open_graph, .fini = free_graph, .timeout = 60);

#define ADD(...) fisched_graph_add_op(graph, &(struct fisched_op){ __VA_ARGS__ })

static void check_extent(uint32_t id, uint32_t flags, int64_t begin, int64_t end)
{
	struct fisched_buffer_info info;

	cr_assert_eq(fisched_graph_get_buffer(graph, id, &info), 0);
	cr_assert(info.flags == flags && info.begin == begin && info.end == end,
		  "buffer %u spans %jd to %jd", id, (intmax_t)info.begin, (intmax_t)info.end);
}

Test(graph, extents_cover_what_is_touched)
{
	check_extent(1, 0, 0, 0);
	cr_assert_eq(ADD(.kind = FISCHED_SEND, .len = 8, .src = { 1, 100 }), 0);
	check_extent(1, 0, 100, 108);
	cr_assert_eq(ADD(.kind = FISCHED_RECV, .len = 4, .dst = { 2, -50 }, .left = { 1, 90 }), 1);
	cr_assert_eq(ADD(.kind = FISCHED_COPY, .len = 0, .dst = { 1, 999 }, .src = { 2, 999 }), 2);
	check_extent(1, 0, 90, 108);
	check_extent(2, FISCHED_BUFFER_SCRATCH, -50, -46);
	cr_assert_eq(ADD(.kind = FISCHED_COPY, .len = 1, .dst = { 1, INT64_MAX - 1 },
			 .src = { 1, INT64_MIN }),
		     3);
	check_extent(1, 0, INT64_MIN, INT64_MAX);
}

Test(graph, keeps_just_the_fields_of_each_kind)
{
	static const struct {
		enum fisched_op_kind kind;
		uint32_t flags;
		bool len, peer, tag, op, dst, src, left;
	} forms[] = {
		{ FISCHED_NOOP, 0, 0, 0, 0, 0, 0, 0, 0 },
		{ FISCHED_SEND, 0, 1, 1, 1, 0, 0, 1, 0 },
		{ FISCHED_SEND, FISCHED_OP_REDUCING, 1, 1, 1, 1, 0, 1, 0 },
		{ FISCHED_RECV, 0, 1, 1, 1, 0, 1, 0, 1 },
		{ FISCHED_RECV, FISCHED_OP_ANY_TAG, 1, 1, 0, 0, 1, 0, 1 },
		{ FISCHED_COPY, 0, 1, 0, 0, 0, 1, 1, 0 },
		{ FISCHED_REDUCE, 0, 1, 0, 0, 1, 1, 1, 1 },
		{ FISCHED_REDUCE, FISCHED_OP_USER, 1, 0, 0, 0, 1, 1, 1 },
		{ FISCHED_CALC, 0, 1, 0, 0, 0, 0, 0, 0 },
	};

	for (uint32_t i = 0; i < sizeof(forms) / sizeof(*forms); i++) {
		struct fisched_op op;

		cr_assert_eq(ADD(forms[i].kind, forms[i].flags, 7, FI_DOUBLE, FI_SUM, 9, 16,
				 { 1, 1 }, { 2, 2 }, { 1, 3 }),
			     (int)i);
		cr_assert_eq(fisched_graph_get_op(graph, i, &op), 0);
		cr_assert(op.kind == forms[i].kind && op.flags == forms[i].flags &&
				  op.len == 16U * forms[i].len && op.peer == 7U * forms[i].peer &&
				  op.tag == 9U * forms[i].tag &&
				  op.datatype == (forms[i].op ? FI_DOUBLE : 0) &&
				  op.op == (forms[i].op ? FI_SUM : 0) &&
				  op.dst.buffer == forms[i].dst && op.dst.offset == forms[i].dst &&
				  op.src.buffer == 2U * forms[i].src &&
				  op.src.offset == 2 * forms[i].src &&
				  op.left.buffer == forms[i].left &&
				  op.left.offset == 3 * forms[i].left,
			  "form %u", i);
	}
}

/* The graph has just refused something, and had only the two buffers and num_ops operations. */
static void check_stuck_and_reopen(uint32_t num_ops)
{
	cr_assert_eq(fisched_graph_error(graph), -FI_EINVAL);
	cr_assert_eq(ADD(.kind = FISCHED_NOOP), -FI_EINVAL);
	cr_assert_eq(fisched_graph_add_buffer(graph, 0), -FI_EINVAL);
	cr_assert_eq(fisched_graph_add_edge(graph, 0, 0, 0), -FI_EINVAL);
	cr_assert_eq(fisched_graph_num_ops(graph), num_ops);
	cr_assert_eq(fisched_graph_num_buffers(graph), 2);
	cr_assert_eq(fisched_graph_num_edges(graph), 0);
	check_extent(1, 0, 0, 0);
	free_graph();
	open_graph();
}

Test(graph, refuses_bad_operations)
{
	static const struct fisched_op bad[] = {
		{ .kind = FISCHED_CALC + 1 },
		{ .kind = (enum fisched_op_kind)INT32_MIN },
		{ .kind = FISCHED_SEND, .flags = FISCHED_OP_ANY_TAG },
		{ .kind = FISCHED_RECV, .flags = FISCHED_OP_REDUCING },
		{ .kind = FISCHED_COPY, .flags = FISCHED_OP_USER },
		{ .kind = FISCHED_NOOP, .flags = 1U << 31 },
		{ .kind = FISCHED_SEND, .peer = FISCHED_ANY_RANK },
		{ .kind = FISCHED_SEND, .src = { 3, 0 } },
		{ .kind = FISCHED_RECV, .len = 1, .dst = { 1, 0 }, .left = { UINT32_MAX, 0 } },
		{ .kind = FISCHED_RECV, .len = 2, .dst = { 1, INT64_MAX - 1 } },
		{ .kind = FISCHED_RECV, .len = 1ULL << 63, .dst = { 1, INT64_MIN } },
		{ .kind = FISCHED_COPY, .len = 1, .dst = { 1, 0 } },
		{ .kind = FISCHED_REDUCE, .len = 1, .src = { 1, 0 } },
		{ .kind = FISCHED_REDUCE, .op = FI_ATOMIC_WRITE },
		{ .kind = FISCHED_SEND, .flags = FISCHED_OP_REDUCING, .datatype = FI_VOID },
	};

	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
		cr_assert_eq(fisched_graph_add_op(graph, &bad[i]), -FI_EINVAL, "operation %zu", i);
		check_stuck_and_reopen(0);
	}
}

Test(graph, refuses_bad_edges_and_buffers)
{
	static const struct fi_sched_edge bad[] = { { 0, 1, 0 }, { 1, 0, 0 }, { 0, 0, 2 } };

	for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
		cr_assert_eq(ADD(.kind = FISCHED_NOOP), 0);
		cr_assert_eq(
			fisched_graph_add_edge(graph, bad[i].before, bad[i].after, bad[i].flags),
			-FI_EINVAL);
		check_stuck_and_reopen(1);
	}
	cr_assert_eq(fisched_graph_add_buffer(graph, 2), -FI_EINVAL);
	check_stuck_and_reopen(0);
}

Test(graph, reading_past_the_end_does_no_harm)
{
	struct fisched_buffer_info info;
	struct fi_sched_edge edge;
	struct fisched_op op;

	cr_assert_eq(fisched_graph_get_buffer(graph, FISCHED_NO_BUFFER, &info), -FI_EINVAL);
	cr_assert_eq(fisched_graph_get_buffer(graph, 3, &info), -FI_EINVAL);
	cr_assert_eq(fisched_graph_get_op(graph, 0, &op), -FI_EINVAL);
	cr_assert_eq(fisched_graph_get_edge(graph, 0, &edge), -FI_EINVAL);
	cr_assert_eq(fisched_graph_error(graph), 0);
	fisched_graph_free(NULL);
}

Test(graph, keeps_its_content_as_it_grows)
{
	const uint32_t count = 100000;
	bool intact = true;

	for (uint32_t i = 0; i < count; i++) {
		ADD(.kind = FISCHED_SEND, .peer = i, .tag = 3ULL * i);
		fisched_graph_add_edge(graph, i / 2, i, i % 2 ? FI_SCHED_EDGE_STARTED : 0);
	}
	cr_assert_eq(fisched_graph_num_ops(graph), count);
	cr_assert_eq(fisched_graph_num_edges(graph), count);
	for (uint32_t i = 0; i < count && intact; i++) {
		struct fi_sched_edge edge;
		struct fisched_op op;

		intact = !fisched_graph_get_op(graph, i, &op) && op.peer == i &&
			 op.tag == 3ULL * i && !fisched_graph_get_edge(graph, i, &edge) &&
			 edge.before == i / 2 && edge.after == i && edge.flags == i % 2;
	}
	cr_assert(intact);
}
