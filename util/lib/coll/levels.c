#include "util/lib/coll/levels.h"

struct coll_call coll_on_host(const struct coll_call *call)
{
	const struct fisched_layout *layout = call->layout;
	struct fisched_layout **inner = &call->b->inner[layout->level];
	struct coll_call host = *call;

	host.group = coll_host_group(layout, &call->group, call->group.me);
	if (layout->domains && !*inner &&
	    !(*inner = coll_host_layout(layout, layout->host[call->group.me])))
		call->b->error = -FI_ENOMEM;
	host.layout = *inner;
	if (*inner)
		host.group.shape = (*inner)->shape;
	return host;
}

struct coll_levels coll_levels_of(const struct coll_call *call)
{
	const struct fisched_layout *layout = call->layout;
	struct coll_levels levels = { coll_on_host(call), *call, false };
	struct coll_group *leaders = &levels.leaders.group;

	*leaders = coll_cross_group(layout, &call->group, 0);
	leaders->has_guest = true;
	leaders->guest = levels.leaders.root = layout->host[call->root];
	leaders->guest_member = call->root;

	levels.host.root = coll_is_root(&levels.leaders) ?
				   coll_host_group(layout, &call->group, call->root).me :
				   0;
	levels.leads = coll_is_root(&levels.host);
	return levels;
}

static bool has_equal_blocks(const struct coll_call *call)
{
	const struct coll_split *split = &call->split;

	return !split->table && split->parts == call->group.size && !(split->units % split->parts);
}

static void split_by_host(struct coll_levels *levels, const struct coll_call *call,
			  const struct coll_split *by_host, struct fisched_block *table)
{
	const struct fisched_layout *layout = call->layout;
	uint32_t first = layout->first[layout->host[call->group.me]];

	for (uint32_t h = 0; h < layout->num_hosts; h++)
		table[h] = coll_blocks(by_host, layout->first[h], layout->first[h + 1]);
	for (uint32_t i = 0; i < levels->host.group.size; i++)
		table[layout->num_hosts + i] = coll_block(by_host, first + i);
	levels->leaders.split.table = table;
	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): there is always a host */
	levels->leaders.len = coll_total_len(call) / layout->num_hosts;
	levels->host.split.table = table + layout->num_hosts;
}

struct fisched_block *coll_split_levels(struct coll_levels *levels, const struct coll_call *call,
					bool is_sorted)
{
	struct fisched_block *sorted = NULL, *table;
	struct coll_split by_host = call->split;

	if (!is_sorted && !has_equal_blocks(call) &&
	    !(by_host.table = sorted = coll_pack(call, call->layout->ranks)))
		return NULL;
	table = coll_calloc(call->b, call->layout->num_hosts + levels->host.group.size,
			    sizeof(*table));
	if (table)
		split_by_host(levels, call, &by_host, table);
	free(sorted);
	return table;
}

static void sort(const struct coll_call *call, struct fisched_place by_host,
		 struct fisched_place by_rank, bool to_hosts)
{
	for (uint32_t i = 0; i < call->group.size; i++) {
		struct fisched_block block = coll_block(&call->split, call->layout->ranks[i]);
		struct fisched_place own = coll_at(by_rank, block.offset);

		coll_copy(call->b, to_hosts ? by_host : own, to_hosts ? own : by_host, block.len);
		by_host = coll_at(by_host, block.len);
	}
}

void coll_sort_by_host(const struct coll_call *call, struct fisched_place to,
		       struct fisched_place from)
{
	sort(call, to, from, true);
}

void coll_sort_by_rank(const struct coll_call *call, struct fisched_place to,
		       struct fisched_place from)
{
	sort(call, from, to, false);
}
