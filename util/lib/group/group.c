#include "util/lib/group/group.h"

#include <stdlib.h>

fi_addr_t *group_shorten_addrs(fi_addr_t *addrs, uint32_t size)
{
	for (uint32_t rank = 0; rank < size; rank++)
		if (addrs[rank] != rank)
			return addrs;
	free(addrs);
	return NULL;
}

uint32_t group_rank_of(const struct group *group, fi_addr_t addr)
{
	/* Most groups are a whole address vector, in order. */
	if (addr < group->size && group_addr(group, (uint32_t)addr) == addr)
		return (uint32_t)addr;
	for (uint32_t rank = 0; rank < group->size; rank++)
		if (group_addr(group, rank) == addr)
			return rank;
	return FISCHED_ANY_RANK;
}

int group_plan(const struct group *group, const struct fisched_graph *graph,
	       const struct fisched_plan_attr *attr, struct fisched_plan **plan)
{
	struct fisched_plan_attr all = group_attr(group, attr);
	int ret = fisched_plan_create(graph, &all, NULL, 0, plan);

	if (ret)
		return ret;
	ret = fi_sched_set_space(fisched_plan_sched(*plan), group->space);
	if (ret) {
		fisched_plan_close(*plan);
		*plan = NULL;
	}
	return ret;
}

int group_plan_collective(const struct group *group, const struct fisched_coll *coll,
			  const char *algorithm, const struct fisched_plan_attr *attr,
			  struct fisched_plan **plan)
{
	struct fisched_graph *graph;
	int ret = fisched_coll_build(group->layout, group->rank, coll, algorithm, &graph);

	if (ret)
		return ret;
	ret = group_plan(group, graph, attr, plan);
	fisched_graph_free(graph);
	return ret;
}
