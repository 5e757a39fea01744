/*
 * The plans of collectives that are not in use, kept for calls that differ only in their memory.
 *
 * An owner embeds a cached_plan in whatever it keeps for a run, and guards the cache with its own
 * lock.  Every small collective comes through here, so the way in and the way out are inline.
 */
#ifndef FISCHED_CACHE_H
#define FISCHED_CACHE_H

#include <utlist.h>

#include "util/lib/base/hash.h"
#include "util/lib/group/reuse.h"

#define CACHE_MOST_BYTES ((size_t)64 << 20)
#define CACHE_BUCKET_BITS 10
#define CACHE_MOVER_BITS 8

struct plan_key {
	struct group *group;
	uint64_t len; /* as reuse_class gives it */
	uint64_t element;
	uint64_t rest; /* the root, kind, flags, datatype, op and variant */
};

struct cached_plan {
	struct plan_key key;
	struct reusable_plan reusable;
	struct cached_plan *prev, *next;   /* in its bucket, the newest first */
	struct cached_plan *older, *newer; /* in the whole cache */
	struct cached_plan **bucket;
	size_t footprint; /* the owner adds its own part */
	bool is_kept;	  /* for one place, even from calls that look in the same bucket */
};

/* Empty when zeroed, but for the first two. */
struct plan_cache {
	size_t most_plans;
	void (*destroy)(struct cached_plan *entry);

	size_t num_plans;
	size_t num_bytes;
	struct cached_plan *by_age; /* the oldest first */
	struct cache_mover {
		uint32_t hash;
		uint32_t moves;
	} movers[1 << CACHE_MOVER_BITS]; /* recent calls that had to move a plan */
	struct cached_plan *buckets[1 << CACHE_BUCKET_BITS];
};

static inline struct plan_key plan_key_of(const struct plan_args *args)
{
	const struct fisched_coll *coll = args->coll;

	return (struct plan_key){ args->group, reuse_class(coll->len), coll->element,
				  (uint64_t)coll->root << 40 | (uint64_t)coll->datatype << 32 |
					  coll->op << 24 | coll->flags << 16 | coll->kind << 8 |
					  args->variant };
}

static inline uint64_t plan_key_hash(struct plan_key key)
{
	return hash_spread((uintptr_t)key.group + (key.len << 16) + key.rest);
}

static inline struct cached_plan **cache_bucket(struct plan_cache *cache, uint64_t hash)
{
	return &cache->buckets[hash >> (64 - CACHE_BUCKET_BITS)];
}

static inline bool cached_plan_has_key(const struct cached_plan *entry, struct plan_key key)
{
	return entry->key.group == key.group && entry->key.len == key.len &&
	       entry->key.element == key.element && entry->key.rest == key.rest;
}

/* The first in the list that serves the call and has its buffers and length, or NULL. */
static inline struct cached_plan *cache_find(struct cached_plan *entry, struct plan_key key,
					     const struct plan_args *args)
{
	while (entry &&
	       !(reuse_is_near(&entry->reusable, args) && cached_plan_has_key(entry, key) &&
		 (!entry->reusable.blocks || reuse_has_blocks(&entry->reusable, args))))
		entry = entry->next;
	return entry;
}

static inline void cache_remove(struct plan_cache *cache, struct cached_plan *entry)
{
	DL_DELETE(*entry->bucket, entry);
	DL_DELETE2(cache->by_age, entry, older, newer);
	entry->key.group->idle_plans--;
	cache->num_plans--;
	cache->num_bytes -= entry->footprint;
}

struct cached_plan *cache_find_elsewhere(struct plan_cache *cache, const struct plan_args *args);

/* Takes out a plan for the call, if possible one that has its buffers.  NULL: build one. */
static inline struct cached_plan *cache_take(struct plan_cache *cache, const struct plan_args *args)
{
	struct plan_key key = plan_key_of(args);
	struct cached_plan *entry = cache_find(*cache_bucket(cache, plan_key_hash(key)), key, args);

	if (!entry)
		entry = cache_find_elsewhere(cache, args);
	if (entry)
		cache_remove(cache, entry);
	return entry;
}

/* True if the cache is then past its bounds. */
static inline bool cache_put(struct plan_cache *cache, struct cached_plan *entry)
{
	DL_PREPEND(*entry->bucket, entry);
	/* One that does not fit at all goes first, or it would push the others out. */
	if (entry->footprint > CACHE_MOST_BYTES)
		DL_PREPEND2(cache->by_age, entry, older, newer);
	else
		DL_APPEND2(cache->by_age, entry, older, newer);
	entry->key.group->idle_plans++;
	cache->num_plans++;
	cache->num_bytes += entry->footprint;
	return cache->num_plans > cache->most_plans || cache->num_bytes > CACHE_MOST_BYTES;
}

/* Each takes plans out, and returns them for cache_destroy, which needs no lock. */

/* The oldest, until the bounds hold. */
struct cached_plan *cache_evict_excess(struct plan_cache *cache);
/* Those of the group, or all for NULL. */
struct cached_plan *cache_evict_group(struct plan_cache *cache, const struct group *group);
void cache_destroy(const struct plan_cache *cache, struct cached_plan *evicted);

/* The rest is for an entry that is out of the cache, and needs no lock either. */

/* Builds a zeroed entry's plan, as reuse_build does. */
int cached_plan_build(struct cached_plan *entry, struct plan_cache *cache,
		      const struct plan_args *args, const struct fisched_plan_attr *attr,
		      plan_reduce_fn reduce);
/* The last step of that, which tests take alone. */
void cached_plan_file(struct cached_plan *entry, struct plan_cache *cache,
		      const struct plan_args *args);

int cached_plan_rebind(struct cached_plan *entry, const struct plan_args *args);

/* Gives the plan the call's memory and space. */
static inline int cached_plan_bind(struct cached_plan *entry, const struct plan_args *args)
{
	return reuse_is_bound(&entry->reusable, args) ? 0 : cached_plan_rebind(entry, args);
}

#endif
