/*
 * Fails each allocation of a first run between two endpoints in turn.  Both runs
 * must end, with an error or with the right data, and closing must leave nothing.
 */
#include "allocator.h"
#include "node.h"
#include "ofi/info.h"

TestSuite(run_memory, .init = load_provider, .timeout = 120);

/* More than the pools and tables start with, so that the early ones allocate. */
#define MESSAGES 70
#define SMALL 2000
#define LARGE (600 * 1024)

struct side {
	struct node node;
	struct fid_sched *sched;
	struct fi_context sends[MESSAGES], recvs[MESSAGES];
	char sent[LARGE + MESSAGES * SMALL], got[LARGE + MESSAGES * SMALL];
};

/* The last is large.  The first few come in parts that the core's link must gather. */
static size_t describe(struct iovec *iov, char *buffer, unsigned int index)
{
	size_t len = index == MESSAGES - 1 ? LARGE : index < 3 ? SMALL : 8;

	iov[0] = (struct iovec){ buffer + index * SMALL, len / 2 };
	iov[1] = (struct iovec){ buffer + index * SMALL + len / 2, len / 2 };
	return len;
}

/* Only the last message finds its receive posted. */
static void set_up(struct side *side, fi_addr_t peer)
{
	struct fi_sched_ops early = { side->recvs, MESSAGES - 1, NULL, 0 };
	struct fi_sched_ops children[] = { { &side->recvs[MESSAGES - 1], 1, &early, 1 },
					   { side->sends, MESSAGES, NULL, 0 } };
	struct fi_sched_ops root = { NULL, 0, children, LENGTH(children) };

	for (unsigned int i = 0; i < MESSAGES; i++) {
		struct iovec iov[2];
		struct fi_msg_tagged msg = { iov, NULL, 2, peer, i, 0, &side->sends[i], 0 };
		size_t len = describe(iov, side->sent, i);

		memset(iov[0].iov_base, (int)(2 * i + 1 + peer), len);
		assert_ok(fi_tsendmsg(side->node.ep, &msg, FI_SCHEDULE));
		describe(iov, side->got, i);
		msg.context = &side->recvs[i];
		assert_ok(fi_trecvmsg(side->node.ep, &msg, FI_SCHEDULE));
	}
	memset(side->got, 0, sizeof(side->got));
	assert_ok(fi_sched_open(side->node.ep, &side->sched, side));
	assert_ok(fi_sched_bind(side->sched, &side->node.cq->fid, 0));
	assert_ok(fi_sched_setup(side->sched, &root, 0));
}

static void await_runs(struct side *sides, unsigned int nth)
{
	for (int i = 0; i < 2; i++) {
		void *context;
		int err = await_event(sides->node.cq, &context);
		const struct side *side = context;

		if (err)
			cr_assert(failed_allocations() &&
					  (err == FI_ENOMEM || err == FI_EREMOTEIO ||
					   err == FI_EHOSTUNREACH),
				  "allocation %u: %s", nth, fi_strerror(err));
		else
			cr_assert(!memcmp(side->got, sides[side == sides].sent, sizeof(side->got)),
				  "allocation %u: a run succeeded with wrong data", nth);
	}
}

/* False if the runs have fewer than nth allocations. */
static bool try_runs(struct fi_info *info, unsigned int nth, bool lasting)
{
	static struct side sides[2];
	bool failed;

	/* In one domain, so that a single thread drives both, and closes both. */
	sides[0].node = (struct node){ .info = info };
	assert_ok(open_fabric(info, &sides[0].node.fabric));
	open_node(&sides[0].node);
	sides[1].node = sides[0].node;
	open_node(&sides[1].node);
	for (int i = 0; i < 2; i++)
		set_up(&sides[i], insert_name(&sides[i].node, sides[!i].node.ep));

	fail_allocation(nth, lasting);
	for (int i = 0; i < 2; i++)
		assert_ok(fi_sched_run(sides[i].sched));
	await_runs(sides, nth);
	failed = failed_allocations();

	/* Closing needs no memory, so a lasting shortage goes on. */
	for (int i = 0; i < 2; i++)
		assert_ok(fi_close(&sides[i].sched->fid));
	assert_ok(fi_close(&sides[1].node.ep->fid));
	close_node(&sides[0].node);
	fail_allocation(0, false);
	return failed;
}

static void try_each_allocation(const char *shm, bool lasting)
{
	struct fi_info *info;
	struct usage before;
	unsigned int nth = 0;

	setenv("FI_OFI_SCHED_SHM", shm, 1);
	setenv("FI_OFI_SCHED_PROGRESS_THREAD", "0", 1);
	assert_ok(get_offers(0, &info));
	try_runs(info, 0, false);
	before = current_usage();
	while (try_runs(info, ++nth, lasting))
		assert_no_leak(before, nth);
	cr_assert_gt(nth, 5, "most allocations are out of the wrappers' reach");
	sched_free_info(info);
}

Test(run_memory, one_failure_over_shared_memory)
{
	try_each_allocation("1", false);
}

Test(run_memory, lasting_shortage_over_shared_memory)
{
	try_each_allocation("1", true);
}

Test(run_memory, one_failure_over_the_core)
{
	try_each_allocation("0", false);
}

Test(run_memory, lasting_shortage_over_the_core)
{
	try_each_allocation("0", true);
}
