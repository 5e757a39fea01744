#include "util/lib/group/group.h"

int group_plan(const struct group *group, const struct fisched_graph *graph,
	       const struct fisched_plan_attr *attr, struct fisched_plan **plan)
{
	struct fisched_plan_attr all = attr ? *attr : (struct fisched_plan_attr){ 0 };
	int ret;

	all.ep = group->ep;
	all.addrs = group->addrs;
	all.num_ranks = group->size;
	ret = fisched_plan_create(graph, &all, NULL, 0, plan);
	if (ret)
		return ret;
	ret = fi_sched_set_space(fisched_plan_sched(*plan), group->space);
	if (ret) {
		fisched_plan_close(*plan);
		*plan = NULL;
	}
	return ret;
}
