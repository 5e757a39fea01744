#include "util/lib/coll/layout.h"

#include <sys/param.h>

#include "util/lib/base/array.h"
#include "util/lib/base/log.h"
#include "util/lib/base/table.h"
#include "util/lib/coll/settings.h"

#define MAX_RANKS (1U << 24)
#define LAYOUT_FLAGS (FISCHED_LAYOUT_NO_SHM | FISCHED_LAYOUT_CROWDED)
#define CACHE_BITS 16

static uint32_t key_of(const struct fisched_location *location, enum coll_level level)
{
	if (level == COLL_HOSTS)
		return location->host;
	return (uint32_t)location->node << CACHE_BITS |
	       (level == COLL_CACHES ? location->cache : 0);
}

/* Fills in host[] and num_hosts, by the layout's level. */
static int number_hosts(struct fisched_layout *layout, const struct fisched_location *locations)
{
	struct table numbers = { 0 };
	int ret = 0;

	for (uint32_t rank = 0; rank < layout->size && ret >= 0; rank++) {
		uint32_t key = key_of(&locations[rank], layout->level);

		if (!rank || key != key_of(&locations[rank - 1], layout->level))
			ret = table_add(&numbers, &key, sizeof(key));
		layout->host[rank] = (uint32_t)ret - 1;
	}
	layout->num_hosts = numbers.count;
	table_free(&numbers);
	return MIN(ret, 0);
}

/* Takes the outermost level that divides the ranks.  A network is slow wherever they are. */
static int find_hosts(struct fisched_layout *layout, const struct fisched_location *locations)
{
	enum coll_level last = layout->flags & FISCHED_LAYOUT_NO_SHM ? COLL_HOSTS : COLL_CACHES;
	int ret = 0;

	for (uint32_t rank = 0; !locations && rank < layout->size; rank++)
		layout->host[rank] = layout->num_hosts++;
	while (locations && !(ret = number_hosts(layout, locations)) && layout->num_hosts == 1 &&
	       layout->level < last)
		layout->level++;
	return ret;
}

static int sort_by_host(struct fisched_layout *layout)
{
	uint32_t *host = layout->host, *first;

	if (!array_new(layout->first, layout->num_hosts))
		return -FI_ENOMEM;
	first = layout->first;
	for (uint32_t rank = 0; rank < layout->size; rank++)
		layout->position[rank] = first[host[rank] + 1]++;
	layout->smallest_host = layout->size;
	for (uint32_t h = 1; h <= layout->num_hosts; h++) {
		layout->smallest_host = MIN(layout->smallest_host, first[h]);
		layout->shape.per_host = MAX(layout->shape.per_host, first[h]);
		first[h] += first[h - 1];
	}
	for (uint32_t rank = 0; rank < layout->size; rank++) {
		layout->position[rank] += first[host[rank]];
		layout->ranks[layout->position[rank]] = rank;
	}
	return 0;
}

static bool divides_a_host(const struct fisched_layout *layout,
			   const struct fisched_location *locations)
{
	for (uint32_t rank = 0; rank < layout->size; rank++) {
		uint32_t lowest = layout->ranks[layout->first[layout->host[rank]]];

		if (key_of(&locations[rank], COLL_CACHES) !=
		    key_of(&locations[lowest], COLL_CACHES))
			return true;
	}
	return false;
}

static int keep_domains(struct fisched_layout *layout, const struct fisched_location *locations)
{
	if (!locations || layout->flags & FISCHED_LAYOUT_NO_SHM ||
	    !divides_a_host(layout, locations))
		return 0;
	if (!array_new(layout->domains, layout->size))
		return -FI_ENOMEM;
	for (uint32_t rank = 0; rank < layout->size; rank++)
		layout->domains[rank] = key_of(&locations[rank], COLL_CACHES);
	return 0;
}

/* Of ranks that are all as far from each other: apart, or within one of the layout's hosts. */
static struct coll_shape flat_shape(const struct fisched_layout *layout, uint32_t size, bool apart)
{
	bool uses_network =
		layout->flags & FISCHED_LAYOUT_NO_SHM || (apart && layout->level == COLL_HOSTS);

	apart |= uses_network;
	return (struct coll_shape){
		.traits = COLL_HOST_BLOCKS | (uses_network ? COLL_NETWORK : 0) |
			  (layout->flags & FISCHED_LAYOUT_CROWDED ? COLL_CROWDED : 0),
		.hosts = apart ? size : 1,
		.per_host = apart ? 1 : size,
	};
}

static void find_shape(struct fisched_layout *layout)
{
	struct coll_shape shape = flat_shape(layout, layout->size, layout->num_hosts > 1);

	if (layout->num_hosts > 1 && layout->num_hosts < layout->size)
		shape = (struct coll_shape){ shape.traits | COLL_SHARED_HOSTS, layout->num_hosts,
					     layout->shape.per_host };
	for (uint32_t rank = 0; rank < layout->size; rank++)
		if (layout->ranks[rank] != rank)
			shape.traits &= ~COLL_HOST_BLOCKS;
	layout->shape = shape;
}

/* NULL without memory. */
static struct fisched_layout *make(uint32_t size, const struct fisched_location *locations,
				   uint32_t flags)
{
	struct fisched_layout *made =
		calloc(1, sizeof(*made) + 3 * (size_t)size * sizeof(uint32_t));

	if (!made)
		return NULL;
	made->size = size;
	made->flags = flags;
	made->ranks = (uint32_t *)(made + 1);
	made->position = made->ranks + size;
	made->host = made->position + size;
	if (find_hosts(made, locations) || sort_by_host(made) || keep_domains(made, locations)) {
		fisched_layout_free(made);
		return NULL;
	}
	find_shape(made);
	return made;
}

int fisched_layout_locate(uint32_t size, const struct fisched_location *locations, uint32_t flags,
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

	made = make(size, locations, flags);
	ret = made ? coll_take_rules(made) : -FI_ENOMEM;
	if (ret)
		fisched_layout_free(made);
	else
		*layout = made;
	return ret;
}

int fisched_layout_create(uint32_t size, const uint32_t *hosts, uint32_t flags,
			  struct fisched_layout **layout)
{
	struct fisched_location *locations = NULL;
	int ret;

	if (hosts && size <= MAX_RANKS && !array_new(locations, size))
		return -FI_ENOMEM;
	for (uint32_t rank = 0; locations && rank < size; rank++)
		locations[rank].host = hosts[rank];
	ret = fisched_layout_locate(size, locations, flags, layout);
	free(locations);
	return ret;
}

void fisched_layout_free(struct fisched_layout *layout)
{
	if (!layout)
		return;
	free(layout->first);
	free(layout->domains);
	free(layout->rules);
	free(layout);
}

struct fisched_layout *coll_host_layout(const struct fisched_layout *layout, uint32_t host)
{
	uint32_t first = layout->first[host], size = layout->first[host + 1] - first;
	struct fisched_location *locations;
	struct fisched_layout *inner;

	if (!array_new(locations, size))
		return NULL;
	for (uint32_t i = 0; i < size; i++) {
		uint32_t domain = layout->domains[layout->ranks[first + i]];

		locations[i].node = domain >> CACHE_BITS;
		locations[i].cache = (uint16_t)domain;
	}
	inner = make(size, locations, layout->flags);
	free(locations);
	return inner;
}

struct coll_group coll_host_group(const struct fisched_layout *layout,
				  const struct coll_group *outer, uint32_t member)
{
	const uint32_t *first = &layout->first[layout->host[member]];

	return (struct coll_group){
		.size = first[1] - first[0],
		.me = layout->position[member] - first[0],
		.shape = flat_shape(layout, first[1] - first[0], false),
		.outer = outer,
		.members = layout->ranks + first[0],
	};
}

struct coll_group coll_cross_group(const struct fisched_layout *layout,
				   const struct coll_group *outer, uint32_t n)
{
	return (struct coll_group){
		.size = layout->num_hosts,
		.me = layout->host[outer->me],
		.shape = flat_shape(layout, layout->num_hosts, true),
		.outer = outer,
		.members = layout->ranks + n,
		.stride = layout->first,
	};
}
