/* What each collective computes, for any group, length and root, and any shape of buffer. */
#include <stdlib.h>

#include "member.h"

static void run_each(struct group *group, size_t count, int root, uint32_t key)
{
	for (int coll = FI_BARRIER; group->place >= 0 && coll <= FI_GATHER; coll++)
		call_run(call_new(group, coll, count, root % group->ranks.count, key + coll));
}

static void every_collective(struct test *t)
{
	const struct ranks groups[] = { RANKS(0, 1, 2, 3, 4), RANKS(4, 2, 1, 3), RANKS(3, 0, 4),
					RANKS(2, 1), RANKS(0) };
	struct member *member = member_open(t);

	for (size_t i = 0; i < TEST_COUNT(groups); i++) {
		struct group *group = group_join(member, groups[i]);

		run_each(group, 0, 0, 0);
		/* Each root twice, so that the second call reuses a schedule with new buffers. */
		for (int call = 0; call < 2 * groups[i].count; call++)
			run_each(group, 3, call, 16 * (uint32_t)call);
		run_each(group, 1021, 1, 1000);
		if (!t->quick || !i)
			run_each(group, 70001, 2, 2000);
	}
}

/* On one rank only: the members must still agree on their algorithms. */
static void some_without_shm(struct test *t)
{
	if (t->rank == 1)
		CHECK_OK(setenv("FI_OFI_SCHED_SHM", "0", 1));
}

static void without_thread(struct test *t)
{
	(void)t;
	CHECK_OK(setenv("FI_OFI_SCHED_PROGRESS_THREAD", "0", 1));
}

static void every_collective_partly_over_the_core(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));

	for (size_t count = 1; count < 100000; count *= 16)
		run_each(group, count, 1, (uint32_t)count);
}

static void every_collective_without_the_thread(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));

	run_each(group, 1000, 1, 1);
	launch_barrier_polling(t->job, (void (*)(void *))make_progress, t);
}

static void other_datatypes_and_ops(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));
	double in[] = { t->rank + 0.5, -t->rank }, out[2];
	int16_t bit = (int16_t)(1 << t->rank), bits;

	CHECK_OK(fi_allreduce(t->fab.ep, in, 2, NULL, out, NULL, group->addr, FI_DOUBLE, FI_MAX, 0,
			      t));
	test_wait(t, t);
	CHECK(out[0] == 2.5 && out[1] == 0);
	CHECK_OK(fi_allreduce(t->fab.ep, in, 2, NULL, out, NULL, group->addr, FI_DOUBLE, FI_MIN, 0,
			      t));
	test_wait(t, t);
	CHECK(out[0] == 0.5 && out[1] == -2);
	CHECK_OK(fi_allreduce(t->fab.ep, &bit, 1, NULL, &bits, NULL, group->addr, FI_INT16, FI_BOR,
			      0, t));
	test_wait(t, t);
	CHECK_EQ(bits, 7);
}

/* Rank 0 keeps its buffers apart, rank 1 has them start together, and rank 2 overlaps them. */
static void overlapping_buffers(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));

	for (size_t count = 2; count <= 40000; count *= 20000) {
		for (int coll = FI_ALLTOALL; coll <= FI_GATHER; coll++) {
			struct call *call = call_new(group, coll, count, 1 + coll % 2, coll);
			uint32_t *both = test_alloc(t, (3 * count + 1) * sizeof(*both));
			struct call shared = *call;

			if (!t->rank || !call->input || !call->output) {
				call_run(call);
				continue;
			}
			shared.input = memcpy(both, call->input, call->input_count * sizeof(*both));
			shared.output = both + t->rank - 1;
			CHECK_OK(call_post(&shared));
			test_wait(t, &shared);
			memcpy(call->output, shared.output, call->output_count * sizeof(*both));
			call_check(call);
		}
	}
}

/* Cuts the buffer in up to two vectors, and returns how many. */
static size_t cut(struct fi_ioc *vectors, uint32_t *buffer, size_t count, bool in_two)
{
	size_t first = in_two ? count / 3 : count;

	if (!buffer)
		return 0;
	vectors[0] = (struct fi_ioc){ buffer, first };
	vectors[1] = (struct fi_ioc){ buffer + first, count - first };
	return 1 + in_two;
}

static ssize_t post_message(struct call *call, bool split_input, bool split_output)
{
	struct test *t = call->group->member->t;
	bool is_broadcast = call->coll == FI_BROADCAST;
	struct fi_ioc input[2], output[2];
	struct fi_msg_collective msg = {
		.msg_iov = input,
		.iov_count = cut(input, is_broadcast ? call->output : call->input,
				 is_broadcast ? call->count : call->input_count, split_input),
		.coll_addr = call->group->addr,
		.root_addr = test_addr(t, call->root),
		.coll = call->coll,
		.datatype = FI_UINT32,
		.op = FI_SUM,
		.context = call,
	};

	return t->fab.ep->collective->msg(
		t->fab.ep, &msg, output, NULL,
		cut(output, call->output, call->output_count, split_output), 0);
}

static void messages_with_vectors(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));
	struct call *call;

	for (int split = 0; split < 4; split++) {
		for (int coll = FI_BARRIER; coll <= FI_GATHER; coll++) {
			call = call_new(group, coll, 7, 1, 16 * split + coll);
			CHECK_OK(post_message(call, (split + t->rank) & 1, (split + t->rank) & 2));
			call_finish(call);
		}
	}
	call = call_new(group, FI_ALLTOALL, 7, 0, 0);
	call->output_count--;
	CHECK_EQ(post_message(call, false, false), -FI_EINVAL);
	call->input_count--;
	CHECK_EQ(post_message(call, false, false), -FI_EINVAL);
}

/* Rank 0 cannot finish before the barrier, so the input must have been copied. */
static void injected_input(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));
	struct call *call = call_new(group, FI_REDUCE, 4, 0, 1);

	call->flags = FI_INJECT;
	if (t->rank)
		test_barrier(t);
	CHECK_OK(call_post(call));
	memset(call->input, 0, 4 * sizeof(*call->input));
	call->input_count = 0;
	if (!t->rank)
		test_barrier(t);
	call_finish(call);
}

static const struct test_case cases[] = {
	MEMBER_CASE(every_collective, 5, TEST_QUICK),
	MEMBER_CASE(every_collective_partly_over_the_core, 3, TEST_OFI_SCHED,
		    .prepare = some_without_shm),
	MEMBER_CASE(every_collective_without_the_thread, 3, TEST_OFI_SCHED,
		    .prepare = without_thread),
	MEMBER_CASE(other_datatypes_and_ops, 3, TEST_QUICK),
	MEMBER_CASE(overlapping_buffers, 3, TEST_QUICK | TEST_OFI_SCHED),
	MEMBER_CASE(messages_with_vectors, 3, TEST_QUICK | TEST_OFI_SCHED),
	MEMBER_CASE(injected_input, 2, TEST_QUICK),
};

TEST_SUITE(results_suite, cases);
