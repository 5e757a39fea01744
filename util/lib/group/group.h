/* Ranks that run schedules together, and how this one reaches the others. */
#ifndef FISCHED_GROUP_H
#define FISCHED_GROUP_H

#include <fisched/coll.h>
#include <fisched/plan.h>

/* It owns none of what it points to. */
struct group {
	struct fid_ep *ep;
	const fi_addr_t *addrs;		     /* by rank; NULL if each rank is its own address */
	const struct fisched_layout *layout; /* NULL if nobody has said where the ranks are */
	uint32_t size;
	uint32_t rank;
	uint32_t space;	     /* in which its messages match */
	uint32_t idle_plans; /* in a cache */
};

static inline fi_addr_t group_addr(const struct group *group, uint32_t rank)
{
	if (rank == FISCHED_ANY_RANK)
		return FI_ADDR_UNSPEC;
	return group->addrs ? group->addrs[rank] : rank;
}

/* Takes an allocated table of addresses.  Frees it, and returns NULL, if that means the same. */
fi_addr_t *group_shorten_addrs(fi_addr_t *addrs, uint32_t size);

/* FISCHED_ANY_RANK if no member has that address. */
uint32_t group_rank_of(const struct group *group, fi_addr_t addr);

/* `attr` has all but what the group knows, or is NULL. */
static inline struct fisched_plan_attr group_attr(const struct group *group,
						  const struct fisched_plan_attr *attr)
{
	struct fisched_plan_attr all = attr ? *attr : (struct fisched_plan_attr){ 0 };

	all.ep = group->ep;
	all.addrs = group->addrs;
	all.num_ranks = group->size;
	return all;
}

/* Gives a plan in the group's space. */
int group_plan(const struct group *group, const struct fisched_graph *graph,
	       const struct fisched_plan_attr *attr, struct fisched_plan **plan);
/* The same for a collective, by the named algorithm or, for NULL, the best. */
int group_plan_collective(const struct group *group, const struct fisched_coll *coll,
			  const char *algorithm, const struct fisched_plan_attr *attr,
			  struct fisched_plan **plan);

#endif
