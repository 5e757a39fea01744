/*
 * The fid_mc: joining a group, and leaving it.
 *
 * A join is an allgather among the members alone, ranked by name and tagged with a
 * hash of the names, so it meets whatever order each has listed them in.  It checks
 * that order, and collects random numbers that give the group a space and tags of
 * its own.  So no endpoint has to remember the groups that it has left.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

#include "coll/coll.h"
#include "util/lib/coll/settings.h"

struct member {
	uint64_t name;
	fi_addr_t addr;
};

static struct coll_mc *find(const struct coll_ep *ep, fi_addr_t addr)
{
	sched_list_for_each (at, sched_hash_bucket(&ep->groups, sched_hash_of(addr, 0))) {
		struct coll_mc *mc = container_of(at, struct coll_mc, by_addr.entry);

		if (mc->fid.fi_addr == addr)
			return mc;
	}
	return NULL;
}

/* Makes the group's layout, space and tags from what its members have told. */
static int complete_group(struct coll_mc *mc)
{
	uint32_t size = mc->group.size;
	struct fisched_location *locations = calloc(size, sizeof(*locations));
	struct placement *placements = calloc(size, sizeof(*placements));
	int ret = locations && placements ? 0 : -FI_ENOMEM;
	struct survey survey;
	uint64_t nonce = 0;

	for (uint32_t i = 0; !ret && i < size; i++) {
		placements[mc->all[i].rank] = mc->all[i].placement;
		nonce += mc->all[i].nonce;
	}
	if (!ret)
		ret = survey_hosts(placements, sizeof(*placements), size, locations, &survey);
	if (!ret)
		ret = fisched_layout_locate(size, locations, survey.flags, &mc->layout);
	free(placements);
	free(locations);
	if (ret)
		return ret;
	mc->group.layout = mc->layout;
	mc->group.space = COLL_FIRST_SPACE + 1 + (nonce >> 40) % (COLL_SPACES - 1);
	mc->next_tag = nonce;
	free(mc->all);
	mc->all = NULL;
	return 0;
}

int coll_mc_get(struct coll_ep *ep, fi_addr_t addr, struct coll_mc **out)
{
	struct coll_mc *mc = find(ep, addr);
	int ret;

	if (!mc)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "0x%" PRIx64 " is not the fi_mc_addr of an open group", addr);
	ret = atomic_load(&mc->status);
	if (ret && ret != -FI_EAGAIN)
		return sched_refuse(FI_LOG_EP_DATA, FI_EOPBADSTATE, "the group's join failed: %s",
				    fi_strerror(-ret));
	if (mc->group.rank == FISCHED_ANY_RANK)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "this endpoint is not in the group");
	if (!ret && !mc->layout)
		ret = complete_group(mc);
	*out = mc;
	return ret;
}

void coll_mc_release(struct coll_mc *mc)
{
	if (--mc->users)
		return;
	fisched_layout_free(mc->layout);
	free(mc->all);
	free(mc->members.addrs);
	free(mc);
}

static int group_close(struct fid *fid)
{
	struct coll_mc *mc = container_of(fid, struct coll_mc, fid.fid);
	struct coll_ep *ep = coll_ep_lock(mc->ep->fid);

	atomic_store(&mc->closed, true);
	sched_hash_remove(&ep->groups, &mc->by_addr);
	coll_run_withdraw(mc);
	coll_mc_release(mc);
	coll_ep_unlock(ep);
	return 0;
}

static struct fi_ops group_fid_ops = SCHED_FID_OPS(group_close, SCHED_NOSYS, SCHED_NOSYS);

/* Finds the group's rank and hashes, and what this member will tell. */
static int identify_members(struct coll_mc *mc, struct member *members)
{
	struct fid_ep *ep = mc->ep->fid;
	struct coll_settings settings;

	for (uint32_t i = 0; i < mc->group.size; i++) {
		struct sched_identity identity;
		int ret = sched_addon_identify(ep, mc->members.addrs[i], &identity);

		if (ret)
			return ret;
		members[i] = (struct member){ hash_mix(identity.name), mc->members.addrs[i] };
		mc->membership += members[i].name;
		mc->mine.order = hash_mix(mc->mine.order + members[i].name);
		if (identity.is_self) {
			mc->mine.rank = mc->group.rank = i;
			mc->mine.placement =
				placement_here(identity.host, !sched_addon_uses_shm(ep));
		}
	}
	if (coll_read_settings(&settings))
		return sched_refuse_ctrl(FI_EINVAL, "%s", settings.cause);
	mc->mine.rules = settings.hash;
	if (getrandom(&mc->mine.nonce, sizeof(mc->mine.nonce), 0) < 0)
		return sched_refuse_ctrl(FI_EIO, "getrandom: %s", strerror(errno));
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	uint64_t left = ((const struct member *)a)->name, right = ((const struct member *)b)->name;

	return (left > right) - (left < right);
}

/* Other providers want every member of the parent group to call, so an outsider runs nothing. */
static int plan_nothing(const struct group *group, const struct fisched_plan_attr *attr,
			struct fisched_plan **plan)
{
	struct fisched_graph *graph;
	int ret = fisched_graph_create(&graph);

	if (ret)
		return ret;
	ret = group_plan(group, graph, attr, plan);
	fisched_graph_free(graph);
	return ret;
}

/* `addrs` has room for the address of each member. */
static int plan_join(struct coll_mc *mc, struct member *members, fi_addr_t *addrs,
		     struct fisched_plan **plan)
{
	static const struct fisched_coll allgather = { .kind = FISCHED_ALLGATHER,
						       .len = sizeof(struct coll_join_info) };
	const struct fisched_plan_attr attr = { .context = &mc->fid };
	struct group by_name = { .ep = mc->group.ep,
				 .addrs = addrs,
				 .size = mc->group.size,
				 .space = COLL_FIRST_SPACE };
	struct fisched_layout *layout;
	int ret;

	if (mc->group.rank == FISCHED_ANY_RANK)
		return plan_nothing(&by_name, &attr, plan);
	qsort(members, by_name.size, sizeof(*members), compare_names);
	for (uint32_t i = 0; i < by_name.size; i++)
		addrs[i] = members[i].addr;
	by_name.rank = group_rank_of(&by_name, mc->members.addrs[mc->group.rank]);
	ret = fisched_layout_create(by_name.size, NULL, 0, &layout);
	if (ret)
		return ret;
	by_name.layout = layout;
	/* Of the algorithms that suit any size, it opens the fewest connections. */
	ret = group_plan_collective(&by_name, &allgather, "bruck", &attr, plan);
	fisched_layout_free(layout);
	return ret;
}

static int check_agreement(const struct coll_mc *mc)
{
	for (uint32_t i = 0; i < mc->group.size; i++) {
		if (mc->all[i].order != mc->mine.order || mc->all[i].rank >= mc->group.size)
			return sched_refuse_ctrl(FI_EINVAL,
						 "the members list the set in different orders");
		if (mc->all[i].rules != mc->mine.rules)
			return sched_refuse_ctrl(
				FI_EINVAL, "the members differ in FI_SCHED_COLL_ALGORITHM, or in "
					   "the rows of FI_SCHED_COLL_TUNING");
	}
	return 0;
}

static int join_ended(struct sched_outcome *outcome, int err)
{
	struct coll_run *run = container_of(outcome, struct coll_run, outcome);
	struct coll_mc *mc = run->mc;

	if (!err && mc->group.rank != FISCHED_ANY_RANK)
		err = -check_agreement(mc);
	atomic_store(&mc->status, -err);
	if (atomic_load(&mc->closed))
		err = SCHED_UNREPORTED;
	coll_run_ended(run);
	return err;
}

/* Joins of the same members share their tags, so one must end before the next starts. */
static bool must_wait(const struct coll_mc *mc)
{
	sched_list_for_each (at, &mc->ep->running) {
		const struct coll_mc *other = container_of(at, struct coll_run, entry)->mc;

		if (other->membership == mc->membership &&
		    atomic_load(&other->status) == -FI_EAGAIN)
			return true;
	}
	return false;
}

static int start_join(struct coll_mc *mc)
{
	size_t room = (size_t)mc->group.size + 1;
	struct member *members = calloc(room, sizeof(*members));
	fi_addr_t *addrs = calloc(room, sizeof(*addrs));
	struct coll_run *run = coll_run_create(mc, 0);
	int ret;

	mc->all = calloc(room, sizeof(*mc->all));
	ret = members && addrs && run && mc->all ? identify_members(mc, members) : -FI_ENOMEM;
	if (!ret && must_wait(mc))
		ret = -FI_EAGAIN;
	if (!ret)
		ret = plan_join(mc, members, addrs, &run->cached.reusable.plan);
	free(members);
	free(addrs);
	if (ret) {
		if (run)
			coll_run_free(run);
		return ret;
	}
	run->outcome = (struct sched_outcome){ .joined = &mc->fid.fid,
					       .context = mc->fid.fid.context,
					       .ended = join_ended };
	ret = fisched_plan_set_buffers(run->cached.reusable.plan, (void *[]){ &mc->mine, mc->all },
				       2);
	return coll_run_start(run, ret, mc->membership);
}

static int join(struct coll_ep *ep, const struct fi_collective_addr *addr, struct fid_mc **out,
		void *context)
{
	struct coll_mc *mc;
	struct fid_av *av;
	int ret;

	if (addr->coll_addr != FI_ADDR_NOTAVAIL && addr->coll_addr != COLL_SET_ADDR &&
	    !find(ep, addr->coll_addr))
		return sched_refuse_ctrl(FI_EINVAL,
					 "0x%" PRIx64 " is the address of no set or group",
					 addr->coll_addr);
	mc = malloc(sizeof(*mc));
	if (!mc)
		return -FI_ENOMEM;
	*mc = (struct coll_mc){
		.fid = { { FI_CLASS_MC, context, &group_fid_ops }, COLL_GROUP_ADDR | ep->joins++ },
		.ep = ep,
		.users = 1,
		.status = -FI_EAGAIN,
		.group = { .ep = ep->fid, .rank = FISCHED_ANY_RANK },
	};
	ret = coll_set_copy(addr->set, &av, &mc->members);
	if (!ret)
		ret = sched_addon_check_join(ep->fid, av);
	if (!ret) {
		mc->group.addrs = mc->members.addrs;
		mc->group.size = mc->members.count;
		/* Another thread may read the event before this call returns. */
		*out = &mc->fid;
		ret = start_join(mc);
	}
	if (ret) {
		*out = NULL;
		coll_mc_release(mc);
		return ret;
	}
	sched_hash_insert(&ep->groups, &mc->by_addr, sched_hash_of(mc->fid.fi_addr, 0));
	return 0;
}

int coll_join(struct fid_ep *fid, const void *addr, uint64_t flags, struct fid_mc **out,
	      void *context)
{
	struct coll_ep *ep;
	int ret;

	if (flags & ~(FI_COLLECTIVE | FI_SEND | FI_RECV))
		return sched_refuse_ctrl(FI_EBADFLAGS, "unknown flags 0x%" PRIx64 " for a join",
					 flags);
	ep = coll_ep_lock(fid);
	if (!ep)
		return -FI_EOPNOTSUPP;
	ret = join(ep, addr, out, context);
	coll_ep_unlock(ep);
	return ret;
}
