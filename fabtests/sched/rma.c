/* RMA and atomic commands. */
#include <rdma/fi_rma.h>

#include "suites.h"
#include "support.h"

#define WINDOW_LEN (300 * TEST_KIB)

/* This rank's registered memory, and the way to its partner's. */
struct window {
	char *mine;
	uint64_t addr;
	uint64_t key;
};

static struct window open_window(struct test *t)
{
	struct window mine = { .mine = test_alloc(t, WINDOW_LEN) };
	struct window all[2];

	mine.key = fi_mr_key(
		test_register(t, mine.mine, WINDOW_LEN, FI_REMOTE_READ | FI_REMOTE_WRITE, 1000));
	if (t->fab.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR)
		mine.addr = (uintptr_t)mine.mine;
	launch_allgather(t->job, &mine, all, sizeof(mine));
	all[partner(t)].mine = mine.mine;
	return all[partner(t)];
}

/* Once cmd is done, tells the partner; the run ends when the partner has said the same. */
static void add_notice(struct test_sched *s, struct fi_context *cmd)
{
	test_sched_edge(s, cmd, test_sched_send(s, NULL, 0, partner(s->t), 1), 0);
	test_sched_recv(s, NULL, 0, partner(s->t), 1);
}

static void prepare_rma(struct test *t, const struct window *window, bool write, void *buf,
			size_t len, struct fi_context *cmd)
{
	struct iovec iov = { buf, len };
	struct fi_rma_iov remote = { window->addr, len, window->key };
	struct fi_msg_rma msg = { &iov, NULL, 1, test_addr(t, partner(t)), &remote, 1, cmd, 0 };

	CHECK_OK((write ? fi_writemsg : fi_readmsg)(t->fab.ep, &msg, FI_SCHEDULE));
}

static void write_then_read(struct test *t)
{
	static const size_t lens[] = { 8, WINDOW_LEN };
	struct window window = open_window(t);
	struct test_sched *s = test_sched_open(t, 4);
	struct fi_context *write = test_sched_add(s);
	struct fi_context *read = test_sched_edge(s, write, test_sched_add(s), 0);

	prepare_rma(t, &window, true, NULL, 8, write);
	prepare_rma(t, &window, false, NULL, 8, read);
	add_notice(s, write);
	CHECK_OK(test_sched_setup(s, 0));
	CHECK_EQ(fi_sched_run(s->fid), -FI_EINVAL);

	for (size_t i = 0; i < TEST_COUNT(lens); i++) {
		char *back = test_alloc(t, lens[i]);

		prepare_rma(t, &window, true, test_alloc_filled(t, lens[i], 2 * i + t->rank),
			    lens[i], write);
		prepare_rma(t, &window, false, back, lens[i], read);
		test_barrier(t);
		CHECK_OK(test_sched_run(s));
		CHECK_FILL(window.mine, lens[i], 2 * i + partner(t));
		CHECK_FILL(back, lens[i], 2 * i + t->rank);
	}
	CHECK(test_cq_quiet(t->fab.cq, 0));
}

static void atomic_fetch_and_swap(struct test *t)
{
	struct window window = open_window(t);
	struct test_sched *s = test_sched_open(t, 5);
	uint64_t operands[] = { 5, 7, 100 };
	uint64_t expected = 12, fetched = 0, swapped = 0, result;
	struct fi_ioc operand = { &operands[0], 1 };
	struct fi_rma_ioc remote = { window.addr, 1, window.key };
	struct fi_msg_atomic msg = { .msg_iov = &operand,
				     .iov_count = 1,
				     .addr = test_addr(t, partner(t)),
				     .rma_iov = &remote,
				     .rma_iov_count = 1,
				     .datatype = FI_UINT64,
				     .op = FI_SUM,
				     .context = test_sched_add(s) };

	CHECK_OK(fi_atomicmsg(t->fab.ep, &msg, FI_SCHEDULE));

	operand.addr = &operands[1];
	msg.context = test_sched_edge(s, msg.context, test_sched_add(s), 0);
	CHECK_OK(fi_fetch_atomicmsg(t->fab.ep, &msg, &(struct fi_ioc){ &fetched, 1 }, NULL, 1,
				    FI_SCHEDULE));

	operand.addr = &operands[2];
	msg.op = FI_CSWAP;
	msg.context = test_sched_edge(s, msg.context, test_sched_add(s), 0);
	CHECK_OK(fi_compare_atomicmsg(t->fab.ep, &msg, &(struct fi_ioc){ &expected, 1 }, NULL, 1,
				      &(struct fi_ioc){ &swapped, 1 }, NULL, 1, FI_SCHEDULE));
	add_notice(s, msg.context);
	CHECK_OK(test_sched_setup(s, 0));

	/* The second run finds 100 at the target, so its comparison fails. */
	for (uint64_t start_value = 0; start_value <= 100; start_value += 100) {
		test_barrier(t);
		CHECK_OK(test_sched_run(s));
		memcpy(&result, window.mine, sizeof(result));
		CHECK_EQ(fetched, start_value + 5);
		CHECK_EQ(swapped, start_value + 12);
		CHECK_EQ(result, start_value ? 112 : 100);
	}
	CHECK(test_cq_quiet(t->fab.cq, 0));
}

static const struct test_case cases[] = {
	TEST_CASE(write_then_read, 2, TEST_QUICK, .caps = FI_RMA),
	TEST_CASE(atomic_fetch_and_swap, 2, TEST_QUICK, .caps = FI_ATOMIC),
};

TEST_SUITE(rma_suite, cases);
