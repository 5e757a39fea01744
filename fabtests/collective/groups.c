/* Joining and leaving groups, and members that fail. */
#include <malloc.h>
#include <stdlib.h>

#include "member.h"

static void join_waits_for_all(struct test *t)
{
	struct member *member = member_open(t);
	struct fi_eq_entry entry;
	struct group group, second;
	uint32_t event;

	if (!t->rank)
		test_barrier(t);
	CHECK_OK(group_start_join(&group, member, all_ranks(t), FI_ADDR_NOTAVAIL));
	if (t->rank) {
		CHECK_EQ(fi_eq_sread(member->eq, &event, &entry, sizeof(entry), QUIET_MS, 0),
			 -FI_EAGAIN);
		CHECK_EQ(fi_barrier(t->fab.ep, fi_mc_addr(group.mc), NULL), -FI_EAGAIN);
		CHECK_EQ(group_start_join(&second, member, all_ranks(t), FI_ADDR_NOTAVAIL),
			 -FI_EAGAIN);
		test_barrier(t);
	}
	/* This waits without making progress.  With no buffer it gives the type alone. */
	CHECK_OK(fi_eq_sread(member->eq, &event, NULL, 0, -1, FI_PEEK));
	CHECK_EQ(event, FI_JOIN_COMPLETE);
	CHECK_OK(group_await_join(&group));
	CHECK_OK(fi_close(&group.mc->fid));
	CHECK_EQ(fi_barrier(t->fab.ep, group.addr, NULL), -FI_EINVAL);
}

static enum fi_progress control_progress(struct test *t, enum fi_progress hint)
{
	struct fi_info *info;

	t->attr.hints->domain_attr->control_progress = hint;
	CHECK_OK(launch_fabric_getinfo(&t->attr, &info));
	hint = info->domain_attr->control_progress;
	fi_freeinfo(info);
	return hint;
}

static void read_no_event(void *eq)
{
	uint32_t event;

	CHECK_EQ(fi_eq_read(eq, &event, NULL, 0, 0), -FI_EAGAIN);
}

/* Rank 0 blocks on the EQ, rank 1 polls it, and rank 2 asks whether it may sleep. */
static void reading_the_eq_advances_a_join(struct test *t)
{
	struct member *member;
	struct group group;
	struct fid *eq;
	uint32_t event;

	CHECK_OK(setenv("FI_OFI_SCHED_PROGRESS_THREAD", "1", 1));
	CHECK_EQ(control_progress(t, FI_PROGRESS_UNSPEC), FI_PROGRESS_AUTO);
	CHECK_OK(setenv("FI_OFI_SCHED_PROGRESS_THREAD", "0", 1));
	CHECK_EQ(control_progress(t, FI_PROGRESS_AUTO), FI_PROGRESS_MANUAL);
	CHECK_EQ(control_progress(t, FI_PROGRESS_UNSPEC), FI_PROGRESS_MANUAL);
	member = member_open(t);
	eq = &member->eq->fid;

	CHECK_OK(group_start_join(&group, member, all_ranks(t), FI_ADDR_NOTAVAIL));
	if (t->rank == 0)
		CHECK_OK(fi_eq_sread(member->eq, &event, NULL, 0, -1, FI_PEEK));
	while (fi_eq_read(member->eq, &event, NULL, 0, FI_PEEK) == -FI_EAGAIN) {
		if (t->rank == 2)
			CHECK_EQ(fi_trywait(t->fab.fabric, &eq, 1), -FI_EAGAIN);
	}
	CHECK_OK(group_await_join(&group));
	CHECK_OK(fi_trywait(t->fab.fabric, &eq, 1));
	/* With manual progress, a member that stops reading may hold the others up. */
	launch_barrier_polling(t->job, read_no_event, member->eq);
	CHECK_OK(fi_close(&group.mc->fid));
}

static void orders_that_differ_fail_the_join(struct test *t)
{
	struct member *member = member_open(t);
	struct group group;

	CHECK_OK(group_start_join(&group, member, t->rank == 2 ? RANKS(1, 0, 2) : RANKS(0, 1, 2),
				  FI_ADDR_NOTAVAIL));
	CHECK_EQ(group_await_join(&group), FI_EINVAL);
	CHECK_EQ(fi_barrier(t->fab.ep, group.addr, NULL), -FI_EOPBADSTATE);
	CHECK_OK(fi_close(&group.mc->fid));
	call_run(call_new(group_join(member, all_ranks(t)), FI_ALLTOALL, 2, 0, 1));
}

static void choices_that_differ_fail_the_join(struct test *t)
{
	struct member *member = member_open(t);
	struct group group;

	CHECK_OK(setenv("FI_SCHED_COLL_ALGORITHM", t->rank ? "bcast=linear" : "bcast=pipeline", 1));
	CHECK_OK(group_start_join(&group, member, RANKS(0, 1, 2), FI_ADDR_NOTAVAIL));
	CHECK_EQ(group_await_join(&group), FI_EINVAL);
	CHECK_OK(fi_close(&group.mc->fid));
}

/* Each rank starts the groups' collectives in its own order, and a wildcard receive waits. */
static void groups_stay_apart(struct test *t)
{
	struct member *member = member_open(t);
	struct group *groups[] = { group_join(member, RANKS(0, 1, 2, 3)),
				   group_join(member, RANKS(0, 1, 2, 3)),
				   group_join(member, RANKS(3, 1, 2)), NULL };
	struct group child;
	char stray[64];
	int started = 0, err;

	CHECK_OK(group_start_join(&child, member, RANKS(2, 0), groups[0]->addr));
	CHECK_OK(group_await_join(&child));
	groups[3] = &child;
	CHECK_OK(fi_trecv(t->fab.ep, stray, sizeof(stray), NULL, FI_ADDR_UNSPEC, 0, UINT64_MAX,
			  stray));
	for (int i = 0; i < 4; i++) {
		int which = (i + t->rank) % 4;

		for (int coll = FI_BARRIER; groups[which]->place >= 0 && coll <= FI_GATHER;
		     coll++) {
			CHECK_OK(call_post(call_new(groups[which], coll, 5, 1, 16 * which + coll)));
			started++;
		}
	}
	while (started--) {
		call_check(next_completion(t, &err));
		CHECK_OK(err);
	}
	CHECK_OK(fi_close(&child.mc->fid));
	CHECK_OK(fi_cancel(&t->fab.ep->fid, stray));
	CHECK_EQ(test_cq_next(t->fab.cq, &(struct fi_cq_err_entry){ 0 }), FI_ECANCELED);
}

static size_t heap_in_use(void)
{
	struct mallinfo2 info = mallinfo2();

	return info.uordblks + info.hblkhd;
}

/* Neither groups that were left nor ever new lengths may pile up. */
static void memory_stays_flat(struct test *t)
{
	struct member *member = member_open(t);
	struct group *lasting = group_join(member, all_ranks(t));
	char *buf = test_alloc(t, 1000);
	size_t warm = 0;

	for (size_t i = 1; i <= (t->quick ? 400 : 1000); i++) {
		struct group group;

		CHECK_OK(group_start_join(&group, member, all_ranks(t), FI_ADDR_NOTAVAIL));
		CHECK_OK(group_await_join(&group));
		CHECK_OK(fi_barrier(t->fab.ep, group.addr, buf));
		test_wait(t, buf);
		CHECK_OK(fi_close(&group.mc->fid));
		CHECK_OK(fi_broadcast(t->fab.ep, buf, i, NULL, lasting->addr, 0, FI_INT8, 0, buf));
		test_wait(t, buf);
		if (i == 100)
			warm = heap_in_use();
	}
	CHECK(heap_in_use() < warm + 32 * TEST_KIB);
}

/* Rank 1 takes part in neither the collective nor the second join. */
static void closing_ends_what_runs(struct test *t)
{
	struct member *member = member_open(t);
	struct fi_eq_entry entry;
	struct group group;
	struct call *call;
	uint32_t event;
	int err;

	CHECK_OK(group_start_join(&group, member, all_ranks(t), FI_ADDR_NOTAVAIL));
	CHECK_OK(group_await_join(&group));
	call = call_new(&group, FI_ALLREDUCE, HUGE_LEN / 4, 0, 1);
	if (!t->rank)
		CHECK_OK(call_post(call));
	CHECK_OK(fi_close(&group.mc->fid));
	if (t->rank)
		return;
	CHECK(next_completion(t, &err) == call);
	CHECK_EQ(err, FI_ECANCELED);

	CHECK_OK(group_start_join(&group, member, all_ranks(t), FI_ADDR_NOTAVAIL));
	CHECK_OK(fi_close(&group.mc->fid));
	CHECK_OK(fi_close(&t->fab.ep->fid));
	t->fab.ep = NULL;
	CHECK_EQ(fi_eq_read(member->eq, &event, &entry, sizeof(entry), 0), -FI_EAGAIN);
}

static void a_dead_member_fails_the_rest(struct test *t)
{
	struct member *member = member_open(t);
	struct group *group = group_join(member, all_ranks(t)), again;
	int err;

	/* A peer that was never met is given seconds to appear. */
	call_run(call_new(group, FI_ALLTOALL, 1, 0, 1));
	test_barrier(t);
	if (t->rank == 2)
		launch_kill(t->job, 2);
	for (size_t count = 1; count <= 100000; count *= 100000) {
		struct call *call = call_new(group, FI_ALLREDUCE, count, 0, 1);

		CHECK_OK(call_post(call));
		CHECK(next_completion(t, &err) == call);
		CHECK(err == FI_EHOSTUNREACH || err == FI_EREMOTEIO);
	}
	CHECK_EQ(fi_cntr_readerr(member->cntr), 2);
	CHECK_OK(group_start_join(&again, member, all_ranks(t), FI_ADDR_NOTAVAIL));
	err = group_await_join(&again);
	CHECK(err == FI_EHOSTUNREACH || err == FI_EREMOTEIO);
	CHECK_OK(fi_close(&again.mc->fid));
	call_run(call_new(group_join(member, RANKS(0, 1, 3, 4)), FI_ALLREDUCE, 9, 0, 2));
}

static void a_failed_collective_spares_the_next(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));
	struct call *call = call_new(group, FI_BROADCAST, t->rank ? 1 : 2, 0, 1);
	struct fi_cq_err_entry entry;

	CHECK_OK(call_post(call));
	CHECK_EQ(test_cq_next(t->fab.cq, &entry), t->rank ? FI_ETRUNC : 0);
	CHECK(entry.op_context == call);
	if (t->rank)
		CHECK(strstr(fi_cq_strerror(t->fab.cq, entry.prov_errno, entry.err_data, NULL, 0),
			     "longer than the buffer"));
	call_run(call_new(group, FI_BROADCAST, 1, 0, 2));
}

#define OWN (TEST_QUICK | TEST_OFI_SCHED)

static const struct test_case cases[] = {
	MEMBER_CASE(join_waits_for_all, 3, OWN),
	MEMBER_CASE(reading_the_eq_advances_a_join, 3, OWN),
	MEMBER_CASE(orders_that_differ_fail_the_join, 3, OWN),
	MEMBER_CASE(choices_that_differ_fail_the_join, 3, OWN),
	MEMBER_CASE(groups_stay_apart, 4, TEST_QUICK),
	MEMBER_CASE(memory_stays_flat, 2, OWN),
	MEMBER_CASE(closing_ends_what_runs, 2, OWN),
	MEMBER_CASE(a_dead_member_fails_the_rest, 5, OWN),
	MEMBER_CASE(a_failed_collective_spares_the_next, 2, OWN),
};

TEST_SUITE(groups_suite, cases);
