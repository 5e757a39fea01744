#include "member.h"

#define GUARD 0x5afe5afeU

static void member_close(void *arg)
{
	struct member *member = arg;
	struct launch_fabric *fab = &member->t->fab;

	if (fab->ep)
		CHECK_OK(fi_close(&fab->ep->fid));
	fab->ep = NULL;
	CHECK_OK(fi_close(&member->cntr->fid));
	CHECK_OK(fi_close(&member->eq->fid));
}

struct member *member_open(struct test *t)
{
	struct member *member = test_alloc(t, sizeof(*member));
	struct fi_cntr_attr cntr_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fi_eq_attr eq_attr = { .wait_obj = FI_WAIT_UNSPEC };

	member->t = t;
	CHECK_OK(launch_fabric_create(t->job, &t->attr, &t->fab));
	CHECK_OK(fi_eq_open(t->fab.fabric, &eq_attr, &member->eq, NULL));
	CHECK_OK(fi_cntr_open(t->fab.domain, &cntr_attr, &member->cntr, NULL));
	CHECK_OK(fi_ep_bind(t->fab.ep, &member->eq->fid, 0));
	CHECK_OK(fi_ep_bind(t->fab.ep, &member->cntr->fid, FI_SEND));
	CHECK_OK(launch_fabric_connect(&t->fab));
	test_defer(t, member_close, member);
	return member;
}

struct ranks all_ranks(const struct test *t)
{
	struct ranks ranks = { .count = t->size };

	for (int i = 0; i < t->size; i++)
		ranks.at[i] = i;
	return ranks;
}

struct fid_av_set *set_of(struct test *t, struct ranks ranks, uint64_t flags)
{
	struct fi_av_set_attr attr = { .start_addr = FI_ADDR_NOTAVAIL,
				       .end_addr = FI_ADDR_NOTAVAIL,
				       .flags = flags };
	struct fid_av_set *set;

	CHECK_OK(fi_av_set(t->fab.av, &attr, &set, NULL));
	for (int i = 0; i < ranks.count; i++)
		CHECK_OK(fi_av_set_insert(set, test_addr(t, ranks.at[i])));
	return set;
}

int group_start_join_set(struct group *group, struct member *member, struct ranks ranks,
			 struct fid_av_set *set, fi_addr_t parent)
{
	*group = (struct group){ .member = member, .ranks = ranks, .place = -1 };
	for (int i = 0; i < ranks.count; i++) {
		if (ranks.at[i] == member->t->rank)
			group->place = i;
	}
	return fi_join_collective(member->t->fab.ep, parent, set, 0, &group->mc, group);
}

int group_start_join(struct group *group, struct member *member, struct ranks ranks,
		     fi_addr_t parent)
{
	struct fid_av_set *set = set_of(member->t, ranks, 0);
	int ret = group_start_join_set(group, member, ranks, set, parent);

	CHECK_OK(fi_close(&set->fid));
	return ret;
}

int group_await_join(struct group *group)
{
	struct fi_eq_err_entry entry = { 0 };
	struct fid_eq *eq = group->member->eq;
	uint32_t event = FI_JOIN_COMPLETE;
	ssize_t ret;

	while ((ret = fi_eq_read(eq, &event, &entry, sizeof(entry), 0)) == -FI_EAGAIN)
		make_progress(group->member->t);
	if (ret == -FI_EAVAIL)
		CHECK(fi_eq_readerr(eq, &entry, 0) > 0 && entry.err);
	else
		CHECK_EQ(ret, sizeof(struct fi_eq_entry));
	CHECK_EQ(event, FI_JOIN_COMPLETE);
	CHECK(entry.fid == &group->mc->fid && entry.context == group);
	group->addr = fi_mc_addr(group->mc);
	return entry.err;
}

static void group_close(void *arg)
{
	CHECK_OK(fi_close(&((struct group *)arg)->mc->fid));
}

struct group *group_join(struct member *member, struct ranks ranks)
{
	struct group *group = test_alloc(member->t, sizeof(*group));

	CHECK_OK(group_start_join(group, member, ranks, FI_ADDR_NOTAVAIL));
	CHECK_OK(group_await_join(group));
	test_defer(member->t, group_close, group);
	return group;
}

/* Element `index` of the input of the member at `place`. */
static uint32_t value(const struct call *call, int place, size_t index)
{
	uint64_t state = (uint64_t)call->key << 32 | (uint64_t)place << 28 | index;

	return (uint32_t)test_random(&state);
}

static uint32_t expected(const struct call *call, size_t index)
{
	size_t own_block = (size_t)call->group->place * call->count;
	int from = (int)(index / call->count);
	uint32_t sum = 0;

	switch (call->coll) {
	case FI_BROADCAST:
		return value(call, call->root, index);
	case FI_SCATTER:
		return value(call, call->root, own_block + index);
	case FI_ALLGATHER:
	case FI_GATHER:
		return value(call, from, index % call->count);
	case FI_ALLTOALL:
		return value(call, from, own_block + index % call->count);
	default:
		for (int i = 0; i < call->group->ranks.count; i++)
			sum += value(call, i,
				     index + (call->coll == FI_REDUCE_SCATTER ? own_block : 0));
		return sum;
	}
}

static uint32_t *guarded(struct test *t, size_t count)
{
	uint32_t *buffer = test_alloc(t, (count + 1) * sizeof(*buffer));

	buffer[count] = GUARD;
	return buffer;
}

struct call *call_new(struct group *group, enum fi_collective_op coll, size_t count, int root,
		      uint32_t key)
{
	struct test *t = group->member->t;
	struct call *call = test_alloc(t, sizeof(*call));
	size_t all = count * (size_t)group->ranks.count;
	bool at_root = group->place == root;

	*call = (struct call){
		.group = group, .coll = coll, .count = count, .root = root, .key = key
	};
	if (coll == FI_BARRIER)
		return call;
	if (at_root || (coll != FI_BROADCAST && coll != FI_SCATTER)) {
		bool each = coll == FI_ALLTOALL || coll == FI_REDUCE_SCATTER || coll == FI_SCATTER;

		call->input_count = each ? all : count;
		call->input = guarded(t, call->input_count);
		for (size_t i = 0; i < call->input_count; i++)
			call->input[i] = value(call, group->place, i);
	}
	if (at_root || (coll != FI_REDUCE && coll != FI_GATHER)) {
		bool each = coll == FI_ALLTOALL || coll == FI_ALLGATHER || coll == FI_GATHER;

		call->output_count = each ? all : count;
		call->output = coll == FI_BROADCAST && at_root ? call->input :
								 guarded(t, call->output_count);
	}
	return call;
}

ssize_t call_post(struct call *call)
{
	struct test *t = call->group->member->t;
	fi_addr_t root = test_addr(t, call->group->ranks.at[call->root]), addr = call->group->addr;
	struct fid_ep *ep = t->fab.ep;

#define BUFFERS ep, call->input, call->count, NULL, call->output, NULL, addr
	switch (call->coll) {
	case FI_BARRIER:
		return fi_barrier2(ep, addr, call->flags, call);
	case FI_BROADCAST:
		return fi_broadcast(ep, call->output, call->count, NULL, addr, root, FI_UINT32,
				    call->flags, call);
	case FI_ALLTOALL:
		return fi_alltoall(BUFFERS, FI_UINT32, call->flags, call);
	case FI_ALLREDUCE:
		return fi_allreduce(BUFFERS, FI_UINT32, FI_SUM, call->flags, call);
	case FI_ALLGATHER:
		return fi_allgather(BUFFERS, FI_UINT32, call->flags, call);
	case FI_REDUCE_SCATTER:
		return fi_reduce_scatter(BUFFERS, FI_UINT32, FI_SUM, call->flags, call);
	case FI_REDUCE:
		return fi_reduce(BUFFERS, root, FI_UINT32, FI_SUM, call->flags, call);
	case FI_SCATTER:
		return fi_scatter(BUFFERS, root, FI_UINT32, call->flags, call);
	default:
		return fi_gather(BUFFERS, root, FI_UINT32, call->flags, call);
	}
}

void call_check(const struct call *call)
{
	for (size_t i = 0; i < call->output_count; i++) {
		if (call->output[i] != expected(call, i))
			FAIL("%s of %zu with root %d: element %zu is wrong",
			     fi_tostr(&call->coll, FI_TYPE_COLLECTIVE_OP), call->count, call->root,
			     i);
	}
	for (size_t i = 0; i < call->input_count; i++)
		CHECK_EQ(call->input[i], value(call, call->group->place, i));
	if (call->output)
		CHECK_EQ(call->output[call->output_count], GUARD);
}

void *next_completion(struct test *t, int *err)
{
	struct fi_cq_err_entry entry;

	*err = test_cq_next(t->fab.cq, &entry);
	CHECK_EQ(entry.flags, FI_COLLECTIVE);
	return entry.op_context;
}

void call_finish(struct call *call)
{
	int err;

	CHECK(next_completion(call->group->member->t, &err) == call);
	CHECK_OK(err);
	call_check(call);
}

void call_run(struct call *call)
{
	CHECK_OK(call_post(call));
	call_finish(call);
}
