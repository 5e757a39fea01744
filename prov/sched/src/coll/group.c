/*
 * The fid_mc: joining a group, and leaving it.
 *
 * A join is an allreduce among the members alone, ranked by name and tagged with a
 * hash of the names, so it meets whatever order each has listed them in.  It checks
 * that order, and adds up random numbers that give the group a space and tags of
 * its own.  So no endpoint has to remember the groups that it has left.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "coll/coll.h"

struct member {
	uint64_t name;
	fi_addr_t addr;
};

/* The finaliser of Vigna's SplitMix64.  Sums of its results do not collide as sums of names do. */
static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
	x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
	return x ^ x >> 31;
}

static struct coll_group *find(const struct coll_ep *ep, fi_addr_t addr)
{
	sched_list_for_each (at, sched_hash_bucket(&ep->groups, sched_hash_of(addr, 0))) {
		struct coll_group *group = container_of(at, struct coll_group, by_addr.entry);

		if (group->mc.fi_addr == addr)
			return group;
	}
	return NULL;
}

int coll_group_get(struct coll_ep *ep, fi_addr_t addr, struct coll_group **out)
{
	struct coll_group *group = find(ep, addr);
	int ret;

	if (!group)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "0x%" PRIx64 " is not the fi_mc_addr of an open group", addr);
	ret = atomic_load(&group->status);
	if (ret && ret != -FI_EAGAIN)
		return sched_refuse(FI_LOG_EP_DATA, FI_EOPBADSTATE, "the group's join failed: %s",
				    fi_strerror(-ret));
	if (group->rank == COLL_NO_RANK)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "this endpoint is not in the group");
	if (!ret && !group->layout) {
		ret = fisched_layout_create(
			group->members.count, group->hosts,
			(group->sum.no_shm ? FISCHED_LAYOUT_NO_SHM : 0) |
				(group->sum.crowded ? FISCHED_LAYOUT_CROWDED : 0),
			&group->layout);
		if (ret)
			return ret;
		free(group->hosts);
		group->hosts = NULL;
	}
	*out = group;
	return ret;
}

void coll_group_release(struct coll_group *group)
{
	if (--group->users)
		return;
	if (group->layout)
		fisched_layout_free(group->layout);
	free(group->hosts);
	free(group->members.addrs);
	free(group);
}

static int group_close(struct fid *fid)
{
	struct coll_group *group = container_of(fid, struct coll_group, mc.fid);
	struct coll_ep *ep = coll_ep_lock(group->ep->fid);

	atomic_store(&group->closed, true);
	sched_hash_remove(&ep->groups, &group->by_addr);
	coll_run_withdraw(group);
	coll_group_release(group);
	coll_ep_unlock(ep);
	return 0;
}

static struct fi_ops group_fid_ops = SCHED_FID_OPS(group_close, SCHED_NOSYS, SCHED_NOSYS);

/* Finds the group's rank, hosts and hashes, and this member's ballot. */
static int survey(struct coll_group *group, struct member *members)
{
	struct fid_ep *ep = group->ep->fid;
	long neighbours = 0;

	for (uint32_t i = 0; i < group->members.count; i++) {
		struct sched_identity identity;
		int ret = sched_addon_identify(ep, group->members.addrs[i], &identity);

		if (ret)
			return ret;
		members[i] = (struct member){ mix(identity.name), group->members.addrs[i] };
		group->hosts[i] = (uint32_t)mix(identity.host);
		group->membership += members[i].name;
		group->mine.order = mix(group->mine.order + members[i].name);
		if (identity.is_self)
			group->rank = i;
	}
	for (uint32_t i = 0; group->rank != COLL_NO_RANK && i < group->members.count; i++)
		neighbours += group->hosts[i] == group->hosts[group->rank];
	group->mine.crowded = neighbours > sysconf(_SC_NPROCESSORS_ONLN);
	group->mine.no_shm = !sched_addon_uses_shm(ep);
	if (getrandom(&group->mine.nonce, sizeof(group->mine.nonce), 0) < 0)
		return sched_refuse_ctrl(FI_EIO, "getrandom: %s", strerror(errno));
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	uint64_t left = ((const struct member *)a)->name, right = ((const struct member *)b)->name;

	return (left > right) - (left < right);
}

/* The join's graph, and the address of each of its ranks. */
static int build_join(const struct coll_group *group, struct member *members, fi_addr_t *addrs,
		      struct fisched_graph **graph)
{
	static const struct fisched_coll allreduce = { .kind = FISCHED_ALLREDUCE,
						       .datatype = FI_UINT64,
						       .op = FI_SUM,
						       .len = sizeof(struct coll_ballot) };
	struct fisched_layout *layout;
	uint32_t rank = 0;
	int ret;

	/* Other providers want every member of the parent group to call. */
	if (group->rank == COLL_NO_RANK)
		return fisched_graph_create(graph);
	qsort(members, group->members.count, sizeof(*members), compare_names);
	for (uint32_t i = 0; i < group->members.count; i++) {
		addrs[i] = members[i].addr;
		if (addrs[i] == group->members.addrs[group->rank])
			rank = i;
	}
	ret = fisched_layout_create(group->members.count, NULL, 0, &layout);
	if (ret)
		return ret;
	ret = fisched_coll_build(layout, rank, &allreduce, NULL, graph);
	fisched_layout_free(layout);
	return ret;
}

static int join_ended(struct sched_outcome *outcome, int err)
{
	struct coll_run *run = container_of(outcome, struct coll_run, outcome);
	struct coll_group *group = run->key.group;

	if (!err && group->rank != COLL_NO_RANK &&
	    group->sum.order != group->mine.order * group->members.count)
		err = -sched_refuse_ctrl(FI_EINVAL, "the members list the set in different orders");
	atomic_store(&group->status, -err);
	if (atomic_load(&group->closed))
		err = SCHED_UNREPORTED;
	coll_run_ended(run);
	return err;
}

/* Joins of the same members share their tags, so one must end before the next starts. */
static bool must_wait(const struct coll_group *group)
{
	sched_list_for_each (at, &group->ep->running) {
		const struct coll_group *other =
			container_of(at, struct coll_run, entry)->key.group;

		if (other->membership == group->membership &&
		    atomic_load(&other->status) == -FI_EAGAIN)
			return true;
	}
	return false;
}

static int start_join(struct coll_group *group)
{
	size_t room = (size_t)group->members.count + 1;
	struct member *members = calloc(room, sizeof(*members));
	fi_addr_t *addrs = calloc(room, sizeof(*addrs));
	struct fisched_graph *graph;
	struct coll_run *run;
	int ret;

	group->hosts = calloc(room, sizeof(*group->hosts));
	ret = members && addrs && group->hosts ? survey(group, members) : -FI_ENOMEM;
	if (!ret && must_wait(group))
		ret = -FI_EAGAIN;
	if (!ret)
		ret = build_join(group, members, addrs, &graph);
	if (!ret)
		ret = coll_run_create(&(struct coll_key){ .group = group }, graph, addrs,
				      COLL_FIRST_SPACE, 0, &run);
	free(members);
	free(addrs);
	if (ret)
		return ret;
	run->outcome = (struct sched_outcome){ .joined = &group->mc.fid,
					       .context = group->mc.fid.context,
					       .ended = join_ended };
	return coll_run_start(run, &group->mine, &group->sum, group->membership);
}

static int join(struct coll_ep *ep, const struct fi_collective_addr *addr, struct fid_mc **mc,
		void *context)
{
	struct coll_group *group;
	struct fid_av *av;
	int ret;

	if (addr->coll_addr != FI_ADDR_NOTAVAIL && addr->coll_addr != COLL_SET_ADDR &&
	    !find(ep, addr->coll_addr))
		return sched_refuse_ctrl(FI_EINVAL,
					 "0x%" PRIx64 " is the address of no set or group",
					 addr->coll_addr);
	group = malloc(sizeof(*group));
	if (!group)
		return -FI_ENOMEM;
	*group = (struct coll_group){
		.mc = { { FI_CLASS_MC, context, &group_fid_ops }, COLL_GROUP_ADDR | ep->joins++ },
		.ep = ep,
		.users = 1,
		.status = -FI_EAGAIN,
		.rank = COLL_NO_RANK,
	};
	ret = coll_set_copy(addr->set, &av, &group->members);
	if (!ret)
		ret = sched_addon_check_join(ep->fid, av);
	if (!ret) {
		/* Another thread may read the event before this call returns. */
		*mc = &group->mc;
		ret = start_join(group);
	}
	if (ret) {
		*mc = NULL;
		coll_group_release(group);
		return ret;
	}
	sched_hash_insert(&ep->groups, &group->by_addr, sched_hash_of(group->mc.fi_addr, 0));
	return 0;
}

int coll_join(struct fid_ep *fid, const void *addr, uint64_t flags, struct fid_mc **mc,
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
	ret = join(ep, addr, mc, context);
	coll_ep_unlock(ep);
	return ret;
}
