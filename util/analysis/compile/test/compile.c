/* fisched_compile on real processes. */
#include <stdlib.h>
#include <string.h>

#include "fabtests/common/test.h"
#include "util/analysis/compile/timed.h"
#include "util/analysis/compile/wire.h"

#define RANKS 8
#define ROOT 2
#define SPACE 7

enum {
	X = 1,
	Y,
	SUM
};

struct build {
	struct test *t;
	struct fisched_graph *graph;
	struct fisched_plan_attr plan_attr;
	struct fisched_compile_attr attr;
	struct fisched_compile_result result;
	struct fisched_plan *plan;
	int64_t x, y;
	double sum;
	void *buffers[3];
	int last; /* operation */
};

static void begin(struct build *b, struct test *t)
{
	*b = (struct build){
		.t = t,
		.plan_attr = { .ep = t->fab.ep, .addrs = t->fab.addr, .num_ranks = t->size },
		.attr = { .domain = t->fab.domain, .rank = t->rank, .space = SPACE },
		.buffers = { &b->x, &b->y, &b->sum },
		.last = -1,
	};
	CHECK_OK(fisched_graph_create(&b->graph));
	for (int i = 0; i < 3; i++)
		fisched_graph_add_buffer(b->graph, 0);
}

/* Each transfer waits for the one before. */
static void transfer(struct build *b, enum fisched_op_kind kind, uint32_t peer, uint32_t buffer,
		     uint32_t flags)
{
	struct fisched_op op = { kind, flags, peer, FI_DOUBLE, FI_SUM, .tag = buffer == SUM };
	int index;

	op.len = 8;
	op.src.buffer = op.dst.buffer = buffer;
	index = fisched_graph_add_op(b->graph, &op);
	if (b->last >= 0)
		fisched_graph_add_edge(b->graph, b->last, index, 0);
	b->last = index;
}

/* From x on the root to y on the others, each passing it on to the next. */
static void add_chain_bcast(struct build *b)
{
	int place = (b->t->rank + b->t->size - ROOT) % b->t->size;

	if (place)
		transfer(b, FISCHED_RECV, FISCHED_ANY_RANK, Y, 0);
	if (place + 1 < b->t->size)
		transfer(b, FISCHED_SEND, (b->t->rank + 1) % b->t->size, place ? Y : X, 0);
}

/* Up the ranks and down again. */
static void add_chain_allreduce(struct build *b)
{
	int rank = b->t->rank;

	if (rank)
		transfer(b, FISCHED_RECV, rank - 1, SUM, 0);
	if (rank + 1 < b->t->size) {
		transfer(b, FISCHED_SEND, rank + 1, SUM, FISCHED_OP_REDUCING);
		transfer(b, FISCHED_RECV, rank + 1, SUM, 0);
	}
	if (rank)
		transfer(b, FISCHED_SEND, rank - 1, SUM, 0);
}

static int compile(struct build *b)
{
	int ret = fisched_compile(b->graph, &b->plan_attr, &b->attr, b->buffers, 3, &b->plan,
				  &b->result);

	fisched_graph_free(b->graph);
	return ret;
}

static void compile_and_run(struct build *b, uint32_t replaced)
{
	struct fi_cntr_attr attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fid_cntr *cntr;

	add_chain_bcast(b);
	add_chain_allreduce(b);
	if (compile(b))
		FAIL("%s", b->result.cause);
	CHECK_EQ(b->result.replaced, replaced);
	CHECK_OK(fi_cntr_open(b->attr.domain, &attr, &cntr, NULL));
	CHECK_OK(fi_sched_bind(fisched_plan_sched(b->plan), &cntr->fid, 0));
	for (int run = 1; run <= 3; run++) {
		b->x = 100 * run + b->t->rank;
		b->sum = run * b->t->rank;
		CHECK_OK(fi_sched_run(fisched_plan_sched(b->plan)));
		CHECK_OK(fi_cntr_wait(cntr, run, -1));
		CHECK_EQ(*(int64_t *)b->buffers[b->t->rank == ROOT ? 0 : 1], 100 * run + ROOT);
		CHECK_EQ(b->sum, run * b->t->size * (b->t->size - 1) / 2);
	}
	CHECK_OK(fisched_plan_close(b->plan));
	CHECK_OK(fi_close(&cntr->fid));
}

static void rewrites(struct test *t)
{
	struct build b;

	begin(&b, t);
	b.attr.flags = FISCHED_COMPILE_REORDER;
	compile_and_run(&b, 2);

	/* One rank withholds its consent. */
	begin(&b, t);
	b.attr.flags = t->rank == 5 ? 0 : FISCHED_COMPILE_REORDER;
	compile_and_run(&b, 1);

	/* Two buffers of one rank are the same memory. */
	begin(&b, t);
	if (t->rank == 1) {
		struct fisched_op read = { FISCHED_COPY, .len = 8, .src = { X, 0 } };

		b.buffers[Y - 1] = &b.x;
		read.dst.buffer = fisched_graph_add_buffer(b.graph, FISCHED_BUFFER_SCRATCH);
		b.last = fisched_graph_add_op(b.graph, &read);
	}
	compile_and_run(&b, 0);
}

static void expect_failure(struct build *b, int err, uint32_t rank, const char *cause)
{
	CHECK_EQ(compile(b), -err);
	CHECK(!b->plan);
	CHECK_EQ(b->result.failed_rank, rank);
	if (!strstr(b->result.cause, cause))
		FAIL("the cause is \"%s\"", b->result.cause);
}

static void one_failure_fails_all(struct test *t)
{
	struct build b;

	for (int culprit = 0; culprit < t->size; culprit += 3) {
		bool guilty = t->rank == culprit;

		begin(&b, t);
		if (guilty)
			fisched_graph_add_edge(b.graph, 5, 6, 0);
		expect_failure(&b, FI_EINVAL, culprit, "cannot build the graph");

		begin(&b, t);
		b.attr.flags = guilty ? 64 : 0;
		expect_failure(&b, FI_EINVAL, culprit, "unknown flags");

		begin(&b, t);
		if (guilty)
			transfer(&b, FISCHED_SEND, t->size, X, 0);
		expect_failure(&b, FI_EINVAL, culprit, "does not exist");

		begin(&b, t);
		if (guilty)
			transfer(&b, FISCHED_RECV, 1, X, 0);
		expect_failure(&b, FI_EINVAL, 0, culprit ? "rank 3: #1: " : "rank 0: #1: ");

		begin(&b, t);
		add_chain_bcast(&b);
		b.plan_attr.setup_flags = guilty ? 1ULL << 40 : 0;
		expect_failure(&b, FI_EINVAL, culprit, "cannot create the plan");
	}
	/* None of that has left a message behind. */
	begin(&b, t);
	b.attr.flags = FISCHED_COMPILE_REORDER;
	compile_and_run(&b, 2);
}

static void a_late_rank_fails_all(struct test *t)
{
	struct build b;

	/* Rank 1 calls only when the others have left, and still learns why. */
	if (t->rank == 1)
		test_barrier(t);
	begin(&b, t);
	b.attr.timeout = t->rank ? 0 : 100;
	expect_failure(&b, FI_ETIMEDOUT, 1, "cannot hear from rank 1");
	if (t->rank != 1)
		test_barrier(t);
}

static void a_dead_rank_fails_all(struct test *t)
{
	struct build b;

	begin(&b, t);
	CHECK_OK(compile(&b));
	CHECK_OK(fisched_plan_close(b.plan));
	test_barrier(t);
	if (t->rank == 1)
		launch_kill(t->job, 1);
	begin(&b, t);
	expect_failure(&b, FI_EHOSTUNREACH, 1, "cannot hear from rank 1");
}

static void a_short_message_fails_all(struct test *t)
{
	struct channel channel;
	struct timed timed;
	struct build b;

	begin(&b, t);
	if (t->rank != 1) {
		expect_failure(&b, FI_EMSGSIZE, 1, "cannot hear from rank 1");
		return;
	}
	CHECK_OK(timed_open(&timed, &channel, &b.plan_attr, &b.attr));
	CHECK_OK(channel_move(&channel, true, 0, &b.x, sizeof(b.x)));
	timed_close(&timed, &channel);
	fisched_graph_free(b.graph);
}

static void damaged_graphs_are_refused(struct test *t)
{
	struct fisched_graph *graph;
	struct bytes bytes;
	struct build b;

	begin(&b, t);
	transfer(&b, FISCHED_SEND, 0, X, 0);
	transfer(&b, FISCHED_RECV, 0, Y, 0);
	CHECK_OK(wire_pack(b.graph, &bytes));
	for (uint64_t len = 0; len < bytes.len; len++)
		CHECK_EQ(wire_unpack((struct bytes){ bytes.data, len }, &graph), -FI_EINVAL);
	CHECK_OK(wire_unpack(bytes, &graph));
	CHECK_EQ(fisched_graph_num_edges(graph), 1);
	fisched_graph_free(graph);

	/* The edge leaves the graph, and then the counts outgrow the bytes. */
	memset(bytes.data + bytes.len - sizeof(struct fi_sched_edge), 0x7f, 4);
	CHECK_EQ(wire_unpack(bytes, &graph), -FI_EINVAL);
	memset(bytes.data, 0xff, 12);
	CHECK_EQ(wire_unpack(bytes, &graph), -FI_EINVAL);
	free(bytes.data);
	fisched_graph_free(b.graph);
}

static const struct test_case cases[] = {
	TEST_CASE(rewrites, RANKS, TEST_QUICK),
	TEST_CASE(one_failure_fails_all, 6, TEST_QUICK),
	TEST_CASE(a_late_rank_fails_all, 3, TEST_QUICK),
	TEST_CASE(a_dead_rank_fails_all, 3, 0),
	TEST_CASE(a_short_message_fails_all, 3, TEST_QUICK),
	TEST_CASE(damaged_graphs_are_refused, 1, TEST_QUICK),
};

TEST_MAIN(cases)
