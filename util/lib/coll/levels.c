#include "util/lib/coll/levels.h"

struct coll_levels coll_levels_of(const struct coll_call *call)
{
	const struct fisched_layout *layout = call->layout;
	struct coll_levels levels = { *call, *call, false };
	struct coll_group *leaders = &levels.leaders.group;

	*leaders = coll_cross_group(layout, call->group.me, 0);
	leaders->has_guest = true;
	leaders->guest = levels.leaders.root = layout->host[call->root];
	leaders->guest_rank = call->root;

	levels.host.group = coll_host_group(layout, call->group.me);
	levels.host.root =
		coll_is_root(&levels.leaders) ? coll_host_group(layout, call->root).me : 0;
	levels.leads = coll_is_root(&levels.host);
	return levels;
}

struct fisched_block *coll_split_levels(struct coll_levels *levels, const struct coll_call *call,
					const struct coll_split *by_host)
{
	const struct fisched_layout *layout = call->layout;
	uint32_t first = layout->first[layout->host[call->group.me]];
	struct fisched_block *table =
		coll_calloc(call->b, layout->num_hosts + levels->host.group.size, sizeof(*table));

	if (!table)
		return NULL;
	for (uint32_t h = 0; h < layout->num_hosts; h++)
		table[h] = coll_blocks(by_host, layout->first[h], layout->first[h + 1]);
	for (uint32_t i = 0; i < levels->host.group.size; i++)
		table[layout->num_hosts + i] = coll_block(by_host, first + i);
	levels->leaders.split.table = table;
	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): there is always a host */
	levels->leaders.len = coll_total_len(call) / layout->num_hosts;
	levels->host.split.table = table + layout->num_hosts;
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
