/* Plans, on a real endpoint. */
#include <fisched/plan.h>

#include "fabtests/sched/refusal.h"

#define OP(graph, ...) add_op(graph, &(struct fisched_op){ __VA_ARGS__ })
#define BUFFERS(...) (void *[]){ __VA_ARGS__ }, sizeof((void *[]){ __VA_ARGS__ }) / sizeof(void *)

enum {
	A = 1,
	B,
	C,
	SCRATCH,
	MORE_SCRATCH
};

static uint32_t add_op(struct fisched_graph *graph, const struct fisched_op *op)
{
	int index = fisched_graph_add_op(graph, op);

	CHECK(index >= 0);
	return (uint32_t)index;
}

static void chain(struct fisched_graph *graph)
{
	for (uint32_t i = 1; i < fisched_graph_num_ops(graph); i++)
		CHECK(fisched_graph_add_edge(graph, i - 1, i, 0) >= 0);
}

static void free_graph(void *graph)
{
	fisched_graph_free(graph);
}

static struct fisched_graph *new_graph(struct test *t)
{
	struct fisched_graph *graph;

	CHECK_OK(fisched_graph_create(&graph));
	test_defer(t, free_graph, graph);
	for (int id = A; id <= MORE_SCRATCH; id++)
		CHECK_EQ(
			fisched_graph_add_buffer(graph, id >= SCRATCH ? FISCHED_BUFFER_SCRATCH : 0),
			id);
	return graph;
}

static struct fisched_plan_attr attr_of(struct test *t)
{
	return (struct fisched_plan_attr){
		.ep = t->fab.ep, .addrs = t->fab.addr, .num_ranks = (uint32_t)t->size, .context = t
	};
}

static void close_plan(void *plan)
{
	CHECK_OK(fisched_plan_close(plan));
}

static struct fisched_plan *new_plan(struct test *t, const struct fisched_graph *graph,
				     struct fisched_plan_attr attr, void *const *buffers,
				     uint32_t count)
{
	struct fisched_plan *plan;

	CHECK_OK(fisched_plan_create(graph, &attr, buffers, count, &plan));
	test_defer(t, close_plan, plan);
	CHECK_OK(fi_sched_bind(fisched_plan_sched(plan), &t->fab.cq->fid, 0));
	return plan;
}

static int run(struct test *t, struct fisched_plan *plan)
{
	struct fi_cq_err_entry entry;

	CHECK_OK(fi_sched_run(fisched_plan_sched(plan)));
	test_cq_next(t->fab.cq, &entry);
	CHECK(entry.op_context == t);
	return entry.err;
}

/* The ranks are numbered backwards, so a plan that took ranks for addresses would fail. */
static void every_kind_between_ranks(struct test *t)
{
	uint32_t rank = 2 - (uint32_t)t->rank, next = (rank + 1) % 3, previous = (rank + 2) % 3;
	fi_addr_t addrs[] = { t->fab.addr[2], t->fab.addr[1], t->fab.addr[0] };
	struct fisched_plan_attr attr = attr_of(t);
	struct fisched_graph *graph = new_graph(t);
	int64_t mine = 10 + rank, theirs = 10 + previous, out[4] = { 0, 0, 0, 1000 };
	uint64_t began = launch_now_ns();
	uint32_t got;

	OP(graph, .kind = FISCHED_SEND, .peer = next, .tag = 1, .len = 8, .src = { A, 0 });
	for (uint64_t tag = 2; tag <= 3; tag++)
		OP(graph, FISCHED_SEND, FISCHED_OP_REDUCING, next, FI_INT64, FI_SUM, tag, 8,
		   .src = { A, 0 });
	OP(graph, .kind = FISCHED_RECV, .peer = previous, .tag = 2, .len = 8, .dst = { B, 16 },
	   .left = { A, 0 });
	OP(graph, .kind = FISCHED_RECV, .peer = previous, .tag = 3, .len = 8, .dst = { B, 24 });
	got = OP(graph, FISCHED_RECV, FISCHED_OP_ANY_TAG, FISCHED_ANY_RANK, .len = 8,
		 .dst = { SCRATCH, 0 });
	OP(graph, .kind = FISCHED_NOOP);
	OP(graph, .kind = FISCHED_CALC, .len = 20000000);
	OP(graph, .kind = FISCHED_COPY, .len = 8, .dst = { B, 0 }, .src = { SCRATCH, 0 });
	OP(graph, FISCHED_REDUCE, 0, 0, FI_INT64, FI_PROD, 0, 8, { B, 8 }, { A, 0 }, { B, 0 });
	OP(graph, FISCHED_REDUCE, 0, 0, FI_INT64, FI_SUM, 0, 8, .dst = { B, 8 }, .src = { A, 0 });
	for (uint32_t i = got - 1; i < fisched_graph_num_ops(graph); i++)
		CHECK(fisched_graph_add_edge(graph, i - 1, i, 0) >= 0);

	attr.addrs = addrs;
	CHECK_OK(run(t, new_plan(t, graph, attr, BUFFERS(&mine, out))));
	CHECK_EQ(out[0], theirs);
	CHECK_EQ(out[1], theirs * mine + mine);
	CHECK_EQ(out[2], mine + theirs);
	CHECK_EQ(out[3], 1000 + theirs);
	CHECK(launch_now_ns() - began >= 20000000);
}

struct seen {
	void *out;
	const void *left, *right;
	size_t len;
	int status;
};

static int note_operands(void *arg, void *out, const void *left, const void *right, size_t len)
{
	struct seen *seen = arg;

	*seen = (struct seen){ out, left, right, len, seen->status };
	return seen->status;
}

static struct fisched_plan *user_plan(struct test *t, struct fisched_op op, struct seen *seen)
{
	struct fisched_plan_attr attr = attr_of(t);
	struct fisched_graph *graph = new_graph(t);

	op.kind = FISCHED_REDUCE;
	op.flags = FISCHED_OP_USER;
	add_op(graph, &op);
	attr.reduce = note_operands;
	attr.reduce_arg = seen;
	attr.reduce_flags = FI_SCHED_CALL_APP_THREAD;
	return new_plan(t, graph, attr, NULL, 0);
}

static void user_reduction(struct test *t)
{
	struct seen seen = { 0 };
	struct fisched_plan *plan = user_plan(
		t, (struct fisched_op){ .len = 3, .dst = { A, 1 }, .src = { B, -2 } }, &seen);
	char bytes[32];

	CHECK_EQ(run(t, plan), FI_EINVAL);
	for (char *at = bytes; at < bytes + 2; at++) {
		CHECK_OK(fisched_plan_set_buffers(plan, BUFFERS(at, at + 16)));
		CHECK_OK(run(t, plan));
		CHECK(seen.out == at + 1 && seen.left == at + 1 && seen.right == at + 14);
		CHECK_EQ(seen.len, 3);
	}

	seen = (struct seen){ .status = -FI_EIO };
	CHECK_OK(fi_sched_run(fisched_plan_sched(plan)));
	test_sleep_ms(QUIET_MS);
	CHECK(!seen.out);
	CHECK_EQ(fisched_plan_close(plan), -FI_EBUSY);
	CHECK_EQ(test_cq_next(t->fab.cq, &(struct fi_cq_err_entry){ 0 }), FI_EIO);
}

static void scratch_is_aligned_and_apart(struct test *t)
{
	struct seen seen = { 0 };
	struct fisched_plan *plan =
		user_plan(t,
			  (struct fisched_op){ .len = 100001,
					       .dst = { SCRATCH, -71 },
					       .src = { MORE_SCRATCH, 1LL << 40 } },
			  &seen);
	size_t footprint = fisched_plan_footprint(plan);

	/* What is given for a scratch buffer is ignored. */
	CHECK_OK(fisched_plan_set_buffers(plan, BUFFERS(NULL, NULL, NULL, NULL, &seen, &seen)));
	CHECK_OK(run(t, plan));
	CHECK_EQ(((uintptr_t)seen.out + 71) % 64, 0);
	CHECK_EQ((uintptr_t)seen.right % 64, 0);
	test_fill(seen.out, seen.len, 1);
	test_fill((void *)seen.right, seen.len, 2);
	CHECK_FILL(seen.out, seen.len, 1);
	CHECK(footprint > 2 * seen.len && footprint < 2 * seen.len + 2000);
}

static void absolute_and_negative_offsets(struct test *t)
{
	char *from = test_alloc_filled(t, 50, 1), *to = test_alloc(t, 50);
	struct fisched_graph *graph = new_graph(t);

	OP(graph, .kind = FISCHED_SEND, .len = 50, .src = { A, (intptr_t)from });
	OP(graph, .kind = FISCHED_RECV, .len = 50, .dst = { B, -50 });
	CHECK_OK(run(t, new_plan(t, graph, attr_of(t), BUFFERS(NULL, to + 50))));
	CHECK_FILL(to, 50, 1);
}

static struct fi_ops_sched_ep real_ops;
static int transfers_prepared;

static int count_send(struct fid_ep *ep, const struct fi_sched_msg *msg, uint64_t flags,
		      struct fi_context *command)
{
	transfers_prepared++;
	return real_ops.send_region(ep, msg, flags, command);
}

static void only_what_moved_is_updated(struct test *t)
{
	char *one = test_alloc_filled(t, 16, 1), *two = test_alloc_filled(t, 16, 2);
	struct fisched_graph *graph = new_graph(t);
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(t->fab.ep, send_region);
	struct fisched_plan *plan;
	char out[2][32];

	for (uint32_t i = 0; i < 2; i++) {
		OP(graph, .kind = FISCHED_SEND, .tag = i, .len = 16, .src = { A + i, 0 });
		OP(graph, .kind = FISCHED_RECV, .tag = i, .len = 16, .dst = { C, 16 * i });
	}
	plan = new_plan(t, graph, attr_of(t), BUFFERS(one));
	CHECK_EQ(fi_sched_run(fisched_plan_sched(plan)), -FI_EINVAL);

	real_ops = *ops;
	ops->send_region = count_send;
	CHECK_OK(fisched_plan_set_buffers(plan, BUFFERS(one, two, out[0])));
	CHECK_EQ(transfers_prepared, 1);
	CHECK_OK(fisched_plan_set_buffers(plan, BUFFERS(one, two, out[0])));
	CHECK_OK(run(t, plan));
	CHECK_OK(fisched_plan_set_buffers(plan, BUFFERS(one, two, out[1])));
	CHECK_EQ(transfers_prepared, 1);
	CHECK_OK(fisched_plan_set_buffers(plan, BUFFERS(two, one)));
	CHECK_EQ(transfers_prepared, 3);
	*ops = real_ops;

	CHECK_OK(run(t, plan));
	for (int i = 0; i < 4; i++)
		CHECK_FILL(&out[i / 2][i % 2 * 16], 16, i == 0 || i == 3 ? 1 : 2);
}

static void a_failed_move_can_be_redone(struct test *t)
{
	char *from = test_alloc_filled(t, 32, 1), out[3][16];
	struct fisched_graph *graph = new_graph(t);
	struct fisched_plan *plan;

	OP(graph, .kind = FISCHED_COPY, .len = 16, .dst = { B, 0 }, .src = { A, 0 });
	OP(graph, .kind = FISCHED_COPY, .len = 16, .dst = { C, 0 }, .src = { A, 0 });
	plan = new_plan(t, graph, attr_of(t), BUFFERS(from, out[0], out[1]));
	for (int i = 0; i < 2; i++)
		CHECK_REFUSED(t, fisched_plan_set_buffers(plan, BUFFERS(from, from + 1, out[2])),
			      FI_EINVAL, "overlaps");
	CHECK_OK(fisched_plan_set_buffers(plan, BUFFERS(from, out[0], out[2])));
	CHECK_OK(run(t, plan));
	CHECK_FILL(out[0], 16, 1);
	CHECK_FILL(out[2], 16, 1);
}

static void transfers_without_buffers(struct test *t)
{
	struct fisched_plan_attr attr = attr_of(t);
	struct fisched_graph *graph = new_graph(t);
	char *got = test_alloc(t, 1000), *zeros = test_alloc(t, 1000);

	for (uint64_t tag = 0; tag < 3; tag++) {
		OP(graph, .kind = FISCHED_SEND, .tag = tag, .len = 1000);
		OP(graph, .kind = FISCHED_RECV, .tag = tag, .len = 1000, .dst = { tag ? 0 : A, 0 });
	}
	attr.addrs = NULL;
	for (int i = 0; i < 2; i++) {
		test_fill(got, 1000, 1);
		attr.setup_flags = i ? FI_SCHEDULE_RECV_DISJOINT : 0;
		CHECK_OK(run(t, new_plan(t, graph, attr, BUFFERS(got))));
		CHECK_BYTES(got, zeros, 1000);
	}
}

static void check_no_plan(struct test *t, struct fisched_graph *graph, int err, const char *cause)
{
	struct fisched_plan_attr attr = attr_of(t);
	struct fisched_plan *plan = NULL;

	CHECK_REFUSED(t, fisched_plan_create(graph, &attr, NULL, 0, &plan), err, cause);
	CHECK(!plan);
}

static void bad_plans_leave_nothing(struct test *t)
{
	static const struct {
		struct fisched_op op;
		int err;
		const char *cause;
	} bad[] = {
		{ { FISCHED_SEND, .peer = 1 }, FI_EINVAL, "operation 1 names rank 1 of only 1" },
		{ { FISCHED_REDUCE, .flags = FISCHED_OP_USER },
		  FI_EINVAL,
		  "needs a reduce function" },
		{ { FISCHED_SEND, FISCHED_OP_REDUCING, 0, FI_FLOAT, FI_BOR, .len = 4 },
		  FI_EOPNOTSUPP,
		  "operation 1 is refused" },
		{ { FISCHED_COPY, .len = 1, .dst = { SCRATCH, INT64_MIN },
		    .src = { SCRATCH, INT64_MAX - 1 } },
		  FI_ENOMEM,
		  "scratch" },
		{ { FISCHED_SEND, .peer = FISCHED_ANY_RANK }, FI_EINVAL, "incomplete" },
	};
	struct fisched_graph *graph;

	for (size_t i = 0; i < TEST_COUNT(bad); i++) {
		graph = new_graph(t);
		OP(graph, .kind = FISCHED_RECV);
		fisched_graph_add_op(graph, &bad[i].op);
		check_no_plan(t, graph, bad[i].err, bad[i].cause);
	}
	graph = new_graph(t);
	OP(graph, .kind = FISCHED_NOOP);
	OP(graph, .kind = FISCHED_NOOP);
	chain(graph);
	CHECK(fisched_graph_add_edge(graph, 1, 0, 0) >= 0);
	check_no_plan(t, graph, FI_EINVAL, "cycle");

	CHECK_OK(fisched_plan_close(NULL));
	CHECK_OK(run(t, new_plan(t, new_graph(t), attr_of(t), NULL, 0)));
}

static const struct test_case cases[] = {
	TEST_CASE(every_kind_between_ranks, 3, TEST_QUICK),
	TEST_CASE(user_reduction, 1, TEST_QUICK),
	TEST_CASE(scratch_is_aligned_and_apart, 1, TEST_QUICK),
	TEST_CASE(absolute_and_negative_offsets, 1, TEST_QUICK),
	TEST_CASE(only_what_moved_is_updated, 1, TEST_QUICK),
	TEST_CASE(transfers_without_buffers, 1, TEST_QUICK),
	REFUSAL_CASE(a_failed_move_can_be_redone, TEST_QUICK),
	REFUSAL_CASE(bad_plans_leave_nothing, TEST_QUICK),
};

static TEST_SUITE(plan_suite, cases);
extern const struct test_suite guide_suite;

int main(int argc, char **argv)
{
	return test_main_suites(argc, argv,
				(const struct test_suite *[]){ &plan_suite, &guide_suite, NULL });
}
