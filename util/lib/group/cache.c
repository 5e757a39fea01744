#include "util/lib/group/cache.h"

#include <stdlib.h>

/*
 * Moving a small plan to other buffers costs a good part of running it, and a loop often makes the
 * same call from several places.  Once a place's moves have cost about as much as a build, it keeps
 * the plan: that is filed under its buffers too, where calls with others do not look.
 */
#define MOVES_PER_BUILD 32
#define MOST_KEPT_BYTES ((size_t)16 * 1024)

/* No caller has this address. */
static const char nowhere;

struct list {
	const void *items;
	size_t bytes;
};

/* List 0 describes the input, and list 1 the output. */
static struct list list_of(const struct fisched_coll *coll, uint32_t size, int which)
{
	const void *blocks = which ? coll->out_blocks : coll->in_blocks;

	if (coll->kind != FISCHED_NEIGHBOR)
		return (struct list){ blocks, blocks ? size * sizeof(struct fisched_block) : 0 };
	return (struct list){ which ? coll->sources : coll->destinations,
			      (which ? coll->num_sources : coll->num_destinations) *
				      sizeof(struct fisched_neighbor) };
}

bool cached_plan_has_lists(const struct cached_plan *entry, const struct fisched_coll *coll)
{
	const char *kept = entry->lists;

	for (int which = 0; which < 2; which++) {
		struct list list = list_of(coll, entry->key.group->size, which);

		if (list.bytes != entry->list_bytes[which] ||
		    (list.bytes && memcmp(kept, list.items, list.bytes)))
			return false;
		kept += list.bytes;
	}
	return true;
}

static int keep_lists(struct cached_plan *entry, const struct fisched_coll *coll)
{
	struct list in = list_of(coll, entry->key.group->size, 0);
	struct list out = list_of(coll, entry->key.group->size, 1);

	if (!in.items && !out.items && coll->kind != FISCHED_NEIGHBOR)
		return 0;
	entry->lists = malloc(in.bytes + out.bytes + 1);
	if (!entry->lists)
		return -FI_ENOMEM;
	if (in.bytes)
		memcpy(entry->lists, in.items, in.bytes);
	if (out.bytes)
		memcpy(entry->lists + in.bytes, out.items, out.bytes);
	entry->list_bytes[0] = in.bytes;
	entry->list_bytes[1] = out.bytes;
	entry->footprint += in.bytes + out.bytes;
	return 0;
}

/* Two places that share a slot never get there, which costs only their moves. */
static bool moves_often(struct plan_cache *cache, uint64_t hash)
{
	struct cache_mover *mover = &cache->movers[hash >> (64 - CACHE_MOVER_BITS)];

	if (mover->hash != (uint32_t)(hash >> 24))
		*mover = (struct cache_mover){ (uint32_t)(hash >> 24), 0 };
	return ++mover->moves % MOVES_PER_BUILD == 0;
}

struct cached_plan *cache_find_elsewhere(struct plan_cache *cache, const struct plan_args *args)
{
	struct plan_key key = plan_key_of(args);
	uint64_t hash = plan_key_hash(key);
	uint64_t with_buffers =
		hash + hash_spread(3 * (uintptr_t)args->input + (uintptr_t)args->output);
	struct cached_plan *entry = cache_find(*cache_bucket(cache, with_buffers), key, args);

	if (entry)
		return entry;
	entry = *cache_bucket(cache, hash);
	while (entry && !cached_plan_serves(entry, key, args->coll))
		entry = entry->next;
	if (entry && entry->footprint <= MOST_KEPT_BYTES && moves_often(cache, with_buffers)) {
		DL_DELETE(*entry->bucket, entry);
		entry->bucket = cache_bucket(cache, with_buffers);
		DL_PREPEND(*entry->bucket, entry);
	}
	return entry;
}

static void evict(struct plan_cache *cache, struct cached_plan *entry, struct cached_plan **evicted)
{
	cache_remove(cache, entry);
	LL_PREPEND(*evicted, entry);
}

struct cached_plan *cache_evict_excess(struct plan_cache *cache)
{
	struct cached_plan *evicted = NULL;

	while (cache->by_age &&
	       (cache->num_plans > cache->most_plans || cache->num_bytes > CACHE_MOST_BYTES))
		evict(cache, cache->by_age, &evicted);
	return evicted;
}

/* From the newest, since most groups that go have not lived long. */
struct cached_plan *cache_evict_group(struct plan_cache *cache, const struct group *group)
{
	struct cached_plan *evicted = NULL, *entry = cache->by_age ? cache->by_age->older : NULL;

	while (cache->by_age && (!group || group->idle_plans)) {
		struct cached_plan *older = entry->older;

		if (!group || entry->key.group == group)
			evict(cache, entry, &evicted);
		entry = older;
	}
	return evicted;
}

void cache_destroy(const struct plan_cache *cache, struct cached_plan *evicted)
{
	struct cached_plan *entry, *next;

	LL_FOREACH_SAFE (evicted, entry, next)
		cache->destroy(entry);
}

int cached_plan_build(struct cached_plan *entry, struct plan_cache *cache,
		      const struct plan_args *args, const struct fisched_plan_attr *attr)
{
	int ret;

	entry->key = plan_key_of(args);
	entry->bucket = cache_bucket(cache, plan_key_hash(entry->key));
	entry->input = entry->output = &nowhere;
	ret = keep_lists(entry, args->coll);
	if (!ret)
		ret = group_plan_collective(args->group, args->coll, NULL, attr, &entry->plan);
	if (!ret)
		entry->footprint += fisched_plan_footprint(entry->plan);
	return ret;
}

void cached_plan_close(struct cached_plan *entry)
{
	fisched_plan_close(entry->plan);
	free(entry->lists);
}

int cached_plan_move(struct cached_plan *entry, void *input, void *output)
{
	void *buffers[] = { [FISCHED_INPUT - 1] = input, [FISCHED_OUTPUT - 1] = output };
	int ret = fisched_plan_set_buffers(entry->plan, buffers, 2);

	entry->input = ret ? &nowhere : input;
	entry->output = output;
	return ret;
}
