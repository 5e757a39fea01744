/* AV sets, queries, and arguments that are refused. */
#include "member.h"

/* A set shows its members only through a collective: a join fails if the orders differ. */
static void check_and_close(struct member *member, struct fid_av_set *set, struct ranks ranks)
{
	struct group group;
	fi_addr_t addr;

	CHECK_OK(fi_av_set_addr(set, &addr));
	CHECK_OK(group_start_join_set(&group, member, ranks, set, addr));
	CHECK_OK(group_await_join(&group));
	if (group.place >= 0)
		call_run(call_new(&group, FI_ALLGATHER, 1, 0, 1));
	else
		CHECK_EQ(fi_barrier(member->t->fab.ep, group.addr, NULL), -FI_EINVAL);
	CHECK_OK(fi_close(&group.mc->fid));
	CHECK_OK(fi_close(&set->fid));
}

static void set_ranges(struct test *t)
{
	const struct {
		struct fi_av_set_attr attr;
		struct ranks ranks;
	} sets[] = {
		{ { .flags = FI_UNIVERSE }, RANKS(0, 1, 2, 3) },
		{ { .count = 2, .start_addr = 1, .end_addr = 2, .stride = 1 }, RANKS(1, 2) },
		{ { .start_addr = 1, .end_addr = 1ULL << 60, .stride = 2 }, RANKS(1, 3) },
		{ { .start_addr = 2, .end_addr = 3, .stride = UINT64_MAX }, RANKS(2) },
		{ { .start_addr = FI_ADDR_NOTAVAIL, .end_addr = FI_ADDR_NOTAVAIL }, { 0 } },
	};
	struct member *member = member_open(t);

	for (size_t i = 0; i < TEST_COUNT(sets); i++) {
		struct fi_av_set_attr attr = sets[i].attr;
		struct fid_av_set *set;

		CHECK_OK(fi_av_set(t->fab.av, &attr, &set, NULL));
		check_and_close(member, set, sets[i].ranks);
	}
}

static void set_operations_keep_order(struct test *t)
{
	struct member *member = member_open(t);
	struct fid_av_set *other = set_of(t, RANKS(2, 0, 3), 0), *set;

	CHECK_OK(fi_av_set_union(set = set_of(t, RANKS(3, 1), 0), other));
	CHECK_OK(fi_av_set_union(set, set));
	check_and_close(member, set, RANKS(3, 1, 2, 0));
	CHECK_OK(fi_av_set_intersect(set = set_of(t, RANKS(3, 1, 2), 0), other));
	check_and_close(member, set, RANKS(3, 2));
	CHECK_OK(fi_av_set_remove(other, test_addr(t, 0)));
	CHECK_OK(fi_av_set_diff(set = set_of(t, RANKS(1, 3, 0, 2), 0), other));
	check_and_close(member, set, RANKS(1, 0));
	CHECK_OK(fi_av_set_insert(other, test_addr(t, 0)));
	check_and_close(member, other, RANKS(2, 3, 0));
}

static void bad_sets(struct test *t)
{
	struct fi_av_set_attr bad[] = {
		{ .start_addr = 1, .end_addr = 0, .stride = 1 },
		{ .start_addr = 0, .end_addr = 1 },
		{ .start_addr = 0, .end_addr = FI_ADDR_NOTAVAIL, .stride = 1 },
		{ .count = 1, .start_addr = 0, .end_addr = 1, .stride = 1 },
		{ .comm_key_size = 1, .flags = FI_UNIVERSE },
	};
	struct member *member = member_open(t);
	struct fid_av_set *set, *foreign;
	struct group group;
	struct fid_av *av;

	for (size_t i = 0; i < TEST_COUNT(bad); i++)
		CHECK_REFUSED(t, fi_av_set(t->fab.av, &bad[i], &set, NULL), FI_EINVAL, "range|key");
	CHECK_REFUSED(t, fi_av_set(t->fab.av, &(struct fi_av_set_attr){ .flags = 1 }, &set, NULL),
		      FI_EBADFLAGS, "flags");
	set = set_of(t, RANKS(0), 0);
	CHECK_REFUSED(t, fi_av_set_insert(set, 0), FI_EINVAL, "already");
	CHECK_REFUSED(t, fi_av_set_insert(set, 2), FI_EINVAL, "not in the AV");
	CHECK_REFUSED(t, fi_av_set_insert(set, FI_ADDR_NOTAVAIL), FI_EINVAL, "not in the AV");
	CHECK_REFUSED(t, fi_av_set_remove(set, 1), FI_EINVAL, "not in the set");
	CHECK_REFUSED(t, fi_av_set_remove(set, FI_ADDR_NOTAVAIL), FI_EINVAL, "not in the set");

	CHECK_OK(fi_av_open(t->fab.domain, &t->attr.av, &av, NULL));
	CHECK_OK(fi_av_set(av, &(struct fi_av_set_attr){ .flags = FI_UNIVERSE }, &foreign, NULL));
	CHECK_REFUSED(t, fi_av_set_union(set, foreign), FI_EINVAL, "one AV");
	CHECK_REFUSED(t, fi_av_set_diff(set, foreign), FI_EINVAL, "one AV");
	CHECK_REFUSED(t, group_start_join_set(&group, member, RANKS(0), foreign, FI_ADDR_NOTAVAIL),
		      FI_EINVAL, "endpoint's AV");
	CHECK_REFUSED(t, group_start_join_set(&group, member, RANKS(0), set, 12345), FI_EINVAL,
		      "no set or group");
	CHECK_REFUSED(t, fi_close(&av->fid), FI_EBUSY, "still used");
	CHECK_OK(fi_close(&foreign->fid));
	CHECK_OK(fi_close(&av->fid));
	check_and_close(member, set, RANKS(0));
}

static void queries(struct test *t)
{
	struct fi_collective_attr attr = { .op = FI_NOOP, .datatype = FI_VOID };
	struct fid_domain *domain = t->fab.domain;

	CHECK(t->fab.info->caps & t->fab.info->tx_attr->caps & FI_COLLECTIVE);
	CHECK_OK(fi_query_collective(domain, FI_BARRIER, &attr, 0));
	for (enum fi_collective_op coll = FI_BROADCAST; coll <= FI_GATHER; coll++) {
		bool reduces =
			coll == FI_ALLREDUCE || coll == FI_REDUCE_SCATTER || coll == FI_REDUCE;

		attr = (struct fi_collective_attr){ .op = FI_SUM, .datatype = FI_VOID };
		CHECK_EQ(fi_query_collective(domain, coll, &attr, 0), -FI_EOPNOTSUPP);
		attr = (struct fi_collective_attr){ .op = FI_BXOR, .datatype = FI_DOUBLE };
		CHECK_EQ(fi_query_collective(domain, coll, &attr, 0), reduces ? -FI_EOPNOTSUPP : 0);
		attr = (struct fi_collective_attr){ .op = reduces ? FI_MAX : FI_NOOP,
						    .datatype = FI_LONG_DOUBLE };
		CHECK_OK(fi_query_collective(domain, coll, &attr, 0));
		CHECK_EQ(attr.datatype_attr.size, sizeof(long double));
		CHECK(attr.datatype_attr.count > UINT32_MAX && attr.max_members >= 1 << 20);
	}
	attr.op = FI_MIN;
	CHECK_OK(fi_query_collective(domain, FI_REDUCE, &attr, FI_SCATTER));
	CHECK_EQ(fi_query_collective(domain, FI_GATHER + 1, &attr, 0), -FI_EOPNOTSUPP);
	CHECK_EQ(fi_query_collective(domain, FI_REDUCE, &attr, FI_INJECT), -FI_EINVAL);
	attr.mode = 1;
	CHECK_EQ(fi_query_collective(domain, FI_REDUCE, &attr, 0), -FI_EINVAL);
}

/* Rank 0 alone makes them, so the last call also shows that they have used up no tag. */
static void bad_calls(struct test *t)
{
	struct group *group = group_join(member_open(t), all_ranks(t));
	struct fid_ep *ep = t->fab.ep;
	fi_addr_t addr = group->addr;
	char in[256] = { 0 }, out[256];

#define REDUCE(in, count, out, addr, root, datatype, op, flags) \
	fi_reduce(ep, in, count, NULL, out, NULL, addr, root, datatype, op, flags, NULL)
	if (!t->rank) {
		CHECK_REFUSED(t, REDUCE(in, 1, out, 1, 0, FI_INT8, FI_SUM, 0), FI_EINVAL,
			      "open group");
		CHECK_REFUSED(t, REDUCE(in, 1, out, addr, 2, FI_INT8, FI_SUM, 0), FI_EINVAL,
			      "root");
		CHECK_REFUSED(t, REDUCE(NULL, 1, out, addr, 0, FI_INT8, FI_SUM, 0), FI_EINVAL,
			      "NULL");
		CHECK_REFUSED(t, REDUCE(in, 1, NULL, addr, 0, FI_INT8, FI_SUM, 0), FI_EINVAL,
			      "NULL");
		CHECK_REFUSED(t, REDUCE(in, 1, out, addr, 0, FI_VOID, FI_SUM, 0), FI_EOPNOTSUPP,
			      "not defined");
		CHECK_REFUSED(t, REDUCE(in, 1, out, addr, 0, FI_INT8, FI_NOOP, 0), FI_EOPNOTSUPP,
			      "not defined");
		CHECK_REFUSED(t, REDUCE(in, 1, out, addr, 0, FI_INT8, FI_SUM, FI_SCHEDULE),
			      FI_EINVAL, "flags");
		CHECK_REFUSED(t, REDUCE(in, 256, out, addr, 0, FI_INT8, FI_SUM, FI_INJECT),
			      FI_EMSGSIZE, "inject_size");
		CHECK_REFUSED(t, REDUCE(in, SIZE_MAX / 4, out, addr, 0, FI_INT64, FI_SUM, 0),
			      FI_EMSGSIZE, "memory");
		CHECK_REFUSED(
			t,
			fi_alltoall(ep, in, SIZE_MAX / 3, NULL, out, NULL, addr, FI_INT8, 0, NULL),
			FI_EMSGSIZE, "max_msg_size");
		CHECK_REFUSED(t, fi_close(&ep->fid), FI_EBUSY, "open groups");
		CHECK_REFUSED(t, fi_close(&group->member->eq->fid), FI_EBUSY, "still used");
	}
	call_run(call_new(group, FI_ALLREDUCE, 3, 0, 1));
}

static void set_flags_restrict_collectives(struct test *t)
{
	struct member *member = member_open(t);
	struct fid_av_set *set = set_of(t, RANKS(0), FI_ALLTOALL_SET | FI_GATHER_SET);
	struct group group;

	CHECK_OK(group_start_join_set(&group, member, RANKS(0), set, FI_ADDR_NOTAVAIL));
	CHECK_OK(group_await_join(&group));
	for (enum fi_collective_op coll = FI_BARRIER; coll <= FI_GATHER; coll++) {
		struct call *call = call_new(&group, coll, 2, 0, 1);

		if (coll == FI_ALLTOALL || coll == FI_GATHER)
			call_run(call);
		else
			CHECK_REFUSED(t, call_post(call), FI_EOPNOTSUPP, "set is not for");
	}
	CHECK_OK(fi_close(&group.mc->fid));
	CHECK_OK(fi_close(&set->fid));
}

/* The endpoint has no EQ, and has the case's capabilities. */
static void unfit_endpoint(struct test *t)
{
	bool capable = t->fab.info->caps & FI_COLLECTIVE;
	struct group group;

	CHECK_EQ(capable, t->arg != NULL);
	CHECK_REFUSED(
		t, group_start_join(&group, &(struct member){ .t = t }, RANKS(0), FI_ADDR_NOTAVAIL),
		capable ? FI_ENOEQ : FI_EOPNOTSUPP, "needs an EQ|without FI_COLLECTIVE");
	CHECK_EQ(fi_barrier(t->fab.ep, 0, NULL), capable ? -FI_EINVAL : -FI_EOPNOTSUPP);
}

static void join_without_eq(struct test *t)
{
	unfit_endpoint(t);
}

#define REFUSALS (TEST_QUICK | TEST_OFI_SCHED)

static const struct test_case cases[] = {
	MEMBER_CASE(set_ranges, 4, TEST_QUICK),
	MEMBER_CASE(set_operations_keep_order, 4, TEST_QUICK),
	MEMBER_CASE(bad_sets, 2, REFUSALS, .prepare = capture_warnings),
	MEMBER_CASE(bad_calls, 2, REFUSALS, .prepare = capture_warnings),
	MEMBER_CASE(set_flags_restrict_collectives, 1, REFUSALS, .prepare = capture_warnings),
	TEST_CASE(queries, 1, REFUSALS, .caps = FI_COLLECTIVE),
	TEST_CASE(unfit_endpoint, 1, REFUSALS, .prepare = capture_warnings),
	TEST_CASE(join_without_eq, 1, REFUSALS, .caps = FI_COLLECTIVE, .prepare = capture_warnings,
		  .arg = ""),
};

TEST_SUITE(sets_suite, cases);
