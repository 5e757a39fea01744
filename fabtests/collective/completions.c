/* When and where collectives complete. */
#include <pthread.h>

#include "member.h"

#define IN_FLIGHT 1000
#define THREADS 3

static void barrier_waits_for_all(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));

	for (int late = 0; late < t->size; late++) {
		if (t->rank == late)
			test_barrier(t);
		CHECK_OK(fi_barrier(t->fab.ep, group->addr, t));
		if (t->rank != late) {
			CHECK(test_cq_quiet(t->fab.cq, QUIET_MS));
			test_barrier(t);
		}
		test_wait(t, t);
	}
	CHECK_EQ(fi_cntr_read(group->member->cntr), t->size);
}

/* The other ranks sleep until rank 0 has its result. */
static void progress_in_the_background(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));
	struct call *call = call_new(group, FI_ALLREDUCE, HUGE_LEN / 4, 0, 1);

	CHECK_OK(call_post(call));
	if (t->rank)
		test_barrier(t);
	call_finish(call);
	if (!t->rank)
		test_barrier(t);
}

static void many_in_flight(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));
	int err;

	if (!t->rank)
		test_barrier(t);
	for (uint32_t i = 0; i < IN_FLIGHT; i++)
		CHECK_OK(call_post(call_new(group, i % (FI_GATHER + 1), 1 + i % 4, (int)i % 2, i)));
	if (t->rank)
		test_barrier(t);
	CHECK_OK(fi_cntr_wait(group->member->cntr, IN_FLIGHT, -1));
	for (int i = 0; i < IN_FLIGHT; i++) {
		call_check(next_completion(t, &err));
		CHECK_OK(err);
	}
	CHECK(test_cq_quiet(t->fab.cq, 0));
}

static void be_selective(struct test *t)
{
	t->attr.cq_flags |= FI_SELECTIVE_COMPLETION;
}

static void selective_completions(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));
	struct call *call = call_new(group, FI_ALLGATHER, 2, 0, 1);
	uint64_t op_flags = FI_TRANSMIT | FI_COMPLETION;
	int err;

	CHECK_OK(call_post(call));
	CHECK_OK(fi_barrier(t->fab.ep, group->addr, NULL));
	CHECK_OK(fi_cntr_wait(group->member->cntr, 2, -1));
	call_check(call);
	CHECK(test_cq_quiet(t->fab.cq, 0));

	call = call_new(group, FI_BARRIER, 0, 0, 0);
	call->flags = FI_COMPLETION;
	call_run(call);
	CHECK_OK(fi_control(&t->fab.ep->fid, FI_SETOPSFLAG, &op_flags));
	call->flags = 0;
	call_run(call);

	/* An error is reported without being asked for. */
	call = call_new(group, FI_BROADCAST, t->rank ? 1 : 2, 0, 1);
	CHECK_OK(call_post(call));
	if (t->rank)
		CHECK(next_completion(t, &err) == call && err == FI_ETRUNC);
}

struct worker {
	pthread_t thread;
	struct call *call;
	atomic_bool done;
};

/* Whichever thread reads a completion hands it to its owner. */
static void *work(void *arg)
{
	struct worker *worker = arg;
	struct call *call = worker->call;
	struct test *t = call->group->member->t;

	for (int i = 0; i < 100; i++) {
		struct fi_cq_tagged_entry entry;

		memset(call->output, 0, call->count * sizeof(*call->output));
		CHECK_OK(fi_allreduce(t->fab.ep, call->input, call->count, NULL, call->output, NULL,
				      call->group->addr, FI_UINT32, FI_SUM, 0, worker));
		while (!atomic_exchange(&worker->done, false)) {
			ssize_t ret = fi_cq_read(t->fab.cq, &entry, 1);

			CHECK(ret == 1 || ret == -FI_EAGAIN);
			if (ret == 1)
				atomic_store(&((struct worker *)entry.op_context)->done, true);
			else
				sched_yield();
		}
		call_check(call);
	}
	return NULL;
}

static void be_thread_safe(struct test *t)
{
	t->attr.hints->domain_attr->threading = FI_THREAD_SAFE;
}

static void a_group_for_each_thread(struct test *t)
{
	struct worker *workers = test_alloc(t, THREADS * sizeof(*workers));
	struct member *member = member_open(t);

	for (uint32_t i = 0; i < THREADS; i++)
		workers[i].call =
			call_new(group_join(member, all_ranks(t)), FI_ALLREDUCE, 10, 0, i);
	for (int i = 0; i < THREADS; i++)
		CHECK_OK(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
	for (int i = 0; i < THREADS; i++)
		CHECK_OK(pthread_join(workers[i].thread, NULL));
}

static const struct test_case cases[] = {
	MEMBER_CASE(barrier_waits_for_all, 3, TEST_QUICK),
	MEMBER_CASE(progress_in_the_background, 3, TEST_OFI_SCHED),
	MEMBER_CASE(many_in_flight, 3, TEST_QUICK | TEST_OFI_SCHED),
	MEMBER_CASE(selective_completions, 2, TEST_QUICK | TEST_OFI_SCHED, .prepare = be_selective),
	MEMBER_CASE(a_group_for_each_thread, 2, TEST_QUICK, .prepare = be_thread_safe),
};

TEST_SUITE(collective_completions_suite, cases);
