#include "util/lib/group/cache.h"

/*
 * Moving a small plan to other memory costs a good part of running it, and a loop often makes the
 * same call from several places.  Once a place's moves have cost about as much as a build, it keeps
 * the plan: that is filed under its memory too, where calls with others do not look.
 */
#define MOVES_PER_BUILD 32
#define MOST_KEPT_BYTES ((size_t)16 * 1024)

/* Two places that share a slot never get there, which costs only their moves. */
static bool moves_often(struct plan_cache *cache, uint64_t hash)
{
	struct cache_mover *mover = &cache->movers[hash >> (64 - CACHE_MOVER_BITS)];

	if (mover->hash != (uint32_t)(hash >> 24))
		*mover = (struct cache_mover){ (uint32_t)(hash >> 24), 0 };
	return ++mover->moves % MOVES_PER_BUILD == 0;
}

/* A plan for one length alone is filed under that, as a class could have very many. */
static uint64_t hash_with_len(struct plan_key key, const struct plan_args *args)
{
	key.len = args->coll->len;
	return plan_key_hash(key);
}

static struct cached_plan *find_movable(struct cached_plan *entry, struct plan_key key,
					const struct plan_args *args)
{
	while (entry && (entry->is_kept || !cached_plan_has_key(entry, key) ||
			 !reuse_serves(&entry->reusable, args)))
		entry = entry->next;
	return entry;
}

struct cached_plan *cache_find_elsewhere(struct plan_cache *cache, const struct plan_args *args)
{
	struct plan_key key = plan_key_of(args);
	uint64_t with_len = hash_with_len(key, args);
	uint64_t with_memory = with_len + hash_spread(3 * (uintptr_t)args->in->whole.buf +
						      (uintptr_t)args->out->whole.buf + 1);
	struct cached_plan *of_len = *cache_bucket(cache, with_len);
	struct cached_plan *entry = cache_find(*cache_bucket(cache, with_memory), key, args);

	if (entry || (entry = cache_find(of_len, key, args)))
		return entry;
	entry = find_movable(*cache_bucket(cache, plan_key_hash(key)), key, args);
	if (!entry)
		entry = find_movable(of_len, key, args);
	if (entry && entry->footprint <= MOST_KEPT_BYTES && moves_often(cache, with_memory)) {
		DL_DELETE(*entry->bucket, entry);
		entry->is_kept = true;
		entry->bucket = cache_bucket(cache, with_memory);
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

void cached_plan_file(struct cached_plan *entry, struct plan_cache *cache,
		      const struct plan_args *args)
{
	entry->key = plan_key_of(args);
	entry->bucket =
		cache_bucket(cache, entry->reusable.scales ? plan_key_hash(entry->key) :
							     hash_with_len(entry->key, args));
}

int cached_plan_build(struct cached_plan *entry, struct plan_cache *cache,
		      const struct plan_args *args, const struct fisched_plan_attr *attr,
		      plan_reduce_fn reduce)
{
	int ret = reuse_build(&entry->reusable, args, attr, reduce);

	if (ret)
		return ret;
	cached_plan_file(entry, cache, args);
	entry->footprint += reuse_footprint(&entry->reusable);
	return 0;
}

int cached_plan_rebind(struct cached_plan *entry, const struct plan_args *args)
{
	size_t scratch = entry->reusable.plan->scratch_size;
	int ret = reuse_bind(&entry->reusable, args);

	entry->footprint += entry->reusable.plan->scratch_size - scratch;
	return ret;
}
