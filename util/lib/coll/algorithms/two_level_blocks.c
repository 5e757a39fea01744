/*
 * Gather, scatter and reduce_scatter as in two_level.c.  Between leaders, the
 * blocks of a host travel as one.
 *
 * Source:  as two_level.c.
 * Suits:   short blocks, on several hosts with several ranks each.
 * Scratch: a host's blocks on its leader, and n for reduce_scatter; n more unless
 *          each host's ranks are consecutive.
 * Cost:    the sum of the levels.
 */
#include "util/lib/coll/levels.h"

void coll_gather_two_level(const struct coll_call *call)
{
	struct coll_levels levels = coll_levels_of(call);
	bool is_sorted = coll_is_sorted_by_host(call);
	struct fisched_block *table = coll_split_levels(&levels, call, is_sorted);
	struct fisched_place vector = is_sorted ? call->out : coll_scratch(call->b);

	if (!table)
		return;
	levels.host.out = levels.leaders.out = vector;
	coll_run_level(FISCHED_GATHER, &levels.host);
	levels.leaders.in = coll_own(&levels.leaders, vector);
	if (levels.leads)
		coll_run_level(FISCHED_GATHER, &levels.leaders);
	if (coll_is_root(call) && !is_sorted)
		coll_sort_by_rank(call, call->out, vector);
	free(table);
}

void coll_scatter_two_level(const struct coll_call *call)
{
	struct coll_levels levels = coll_levels_of(call);
	bool is_sorted = coll_is_sorted_by_host(call);
	struct fisched_block *table = coll_split_levels(&levels, call, is_sorted);
	struct fisched_place vector = is_sorted ? call->in : coll_scratch(call->b);

	if (!table)
		return;
	if (coll_is_root(call) && !is_sorted)
		coll_sort_by_host(call, vector, call->in);
	levels.host.in = levels.leaders.in = vector;
	levels.leaders.out = coll_own(&levels.leaders, vector);
	if (levels.leads)
		coll_run_level(FISCHED_SCATTER, &levels.leaders);
	/* In place, the root's input is not to be written. */
	if (coll_is_root(call) && coll_same(call->out, coll_own(call, call->in)))
		levels.host.out = coll_own(&levels.host, vector);
	coll_run_level(FISCHED_SCATTER, &levels.host);
	free(table);
}

/* Leaves the sum of the host's vectors with its leader, in the order of the hosts. */
static struct fisched_place reduce_on_host(const struct coll_call *call,
					   const struct coll_levels *levels)
{
	struct coll_call host = levels->host;
	struct fisched_place sorted;

	host.len = coll_total_len(call);
	host.out = host.group.size > 1 ? coll_scratch(call->b) : call->in;
	if (host.group.size > 1)
		coll_run_level(FISCHED_REDUCE_TO_ROOT, &host);
	if (!levels->leads || coll_is_sorted_by_host(call))
		return host.out;
	sorted = coll_scratch(call->b);
	coll_sort_by_host(call, sorted, host.out);
	return sorted;
}

void coll_reduce_scatter_two_level(const struct coll_call *call)
{
	struct coll_levels levels = coll_levels_of(call);
	struct fisched_block *table;

	levels.leaders.in = reduce_on_host(call, &levels);
	table = coll_split_levels(&levels, call, coll_is_sorted_by_host(call));
	if (table) {
		levels.host.in = coll_scratch(call->b);
		levels.leaders.out = coll_own(&levels.leaders, levels.host.in);
		levels.leaders.work = (struct fisched_place){ 0 };
		if (levels.leads)
			coll_run_level(FISCHED_REDUCE_SCATTER, &levels.leaders);
		coll_run_level(FISCHED_SCATTER, &levels.host);
	}
	free(table);
}
