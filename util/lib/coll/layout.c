#include "util/lib/coll/layout.h"

#include "util/lib/base/array.h"
#include "util/lib/base/log.h"

#define MAX_RANKS (1U << 24)
#define LAYOUT_FLAGS (FISCHED_LAYOUT_NO_SHM | FISCHED_LAYOUT_CROWDED)

/* Sets host[rank] to the lowest rank of the same host. */
static int find_lowest_ranks(struct fisched_layout *layout, const uint32_t *hosts)
{
	uint64_t *keys = calloc(layout->size, sizeof(*keys));
	uint32_t lowest = 0;

	if (!keys)
		return -FI_ENOMEM;
	for (uint32_t rank = 0; rank < layout->size; rank++)
		keys[rank] = (uint64_t)hosts[rank] << 32 | rank;
	array_sort_keys(keys, layout->size);
	for (uint32_t i = 0; i < layout->size; i++) {
		uint32_t rank = (uint32_t)keys[i];

		if (!i || hosts[rank] != hosts[lowest])
			lowest = rank;
		layout->host[rank] = lowest;
	}
	free(keys);
	return 0;
}

/* From the lowest ranks in host[], fills in all the tables. */
static void sort_by_host(struct fisched_layout *layout)
{
	uint32_t *host = layout->host, *first = layout->first;

	for (uint32_t rank = 0; rank < layout->size; rank++) {
		host[rank] = host[rank] == rank ? layout->num_hosts++ : host[host[rank]];
		layout->position[rank] = first[host[rank] + 1]++;
	}
	layout->smallest_host = layout->size;
	for (uint32_t h = 1; h <= layout->num_hosts; h++) {
		if (first[h] < layout->smallest_host)
			layout->smallest_host = first[h];
		first[h] += first[h - 1];
	}
	for (uint32_t rank = 0; rank < layout->size; rank++) {
		layout->position[rank] += first[host[rank]];
		layout->ranks[layout->position[rank]] = rank;
	}
}

static uint32_t host_traits(const struct fisched_layout *layout)
{
	return (layout->flags & FISCHED_LAYOUT_NO_SHM ? COLL_NETWORK : 0) |
	       (layout->flags & FISCHED_LAYOUT_CROWDED ? COLL_CROWDED : 0);
}

static bool has_narrow_hosts(const struct fisched_layout *layout)
{
	for (uint32_t h = 0; h < layout->num_hosts; h++) {
		uint64_t ranks = layout->first[h + 1] - layout->first[h];

		if (ranks * ranks > 4 * (uint64_t)layout->size)
			return false;
	}
	return true;
}

static uint32_t job_traits(const struct fisched_layout *layout)
{
	uint32_t traits = host_traits(layout);

	if (layout->num_hosts > 1)
		traits |= COLL_NETWORK;
	if (layout->num_hosts > 1 && layout->num_hosts < layout->size)
		traits |= COLL_SHARED_HOSTS;
	if (has_narrow_hosts(layout))
		traits |= COLL_NARROW_HOSTS;
	for (uint32_t rank = 0; rank < layout->size; rank++)
		if (layout->ranks[rank] != rank)
			return traits;
	return traits | COLL_HOST_BLOCKS;
}

int fisched_layout_create(uint32_t size, const uint32_t *hosts, uint32_t flags,
			  struct fisched_layout **layout)
{
	struct fisched_layout *made;
	int ret;

	if (!layout)
		return fisched_refuse(FI_EINVAL, "there is nowhere to store the layout");
	if (!size || size > MAX_RANKS)
		return fisched_refuse(size ? FI_E2BIG : FI_EINVAL,
				      "a layout has 1 to %u ranks, not %u", MAX_RANKS, size);
	if (flags & ~LAYOUT_FLAGS)
		return fisched_refuse(FI_EINVAL, "unknown flags %#x of a layout", flags);

	made = calloc(1, sizeof(*made) + (4 * (size_t)size + 1) * sizeof(uint32_t));
	if (!made)
		return -FI_ENOMEM;
	made->size = size;
	made->flags = flags;
	made->ranks = (uint32_t *)(made + 1);
	made->position = made->ranks + size;
	made->host = made->position + size;
	made->first = made->host + size;
	for (uint32_t rank = 0; rank < size; rank++)
		made->host[rank] = rank;

	ret = coll_read_setting(made);
	if (!ret && hosts)
		ret = find_lowest_ranks(made, hosts);
	if (ret) {
		free(made);
		return ret;
	}
	sort_by_host(made);
	made->traits = job_traits(made);
	*layout = made;
	return 0;
}

void fisched_layout_free(struct fisched_layout *layout)
{
	free(layout);
}

struct coll_group coll_host_group(const struct fisched_layout *layout, uint32_t rank)
{
	const uint32_t *first = &layout->first[layout->host[rank]];

	return (struct coll_group){
		.size = first[1] - first[0],
		.me = layout->position[rank] - first[0],
		.traits = host_traits(layout),
		.ranks = layout->ranks + first[0],
	};
}

struct coll_group coll_cross_group(const struct fisched_layout *layout, uint32_t rank, uint32_t n)
{
	return (struct coll_group){
		.size = layout->num_hosts,
		.me = layout->host[rank],
		.traits = host_traits(layout) | COLL_NETWORK,
		.ranks = layout->ranks + n,
		.stride = layout->first,
	};
}
