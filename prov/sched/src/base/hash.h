/*
 * An intrusive hash table for the hot paths.  Insertion cannot fail, and nodes
 * with equal hashes stay in the order of insertion, which matching relies on.
 * The caller walks a bucket and compares keys itself.
 */
#ifndef SCHED_HASH_H
#define SCHED_HASH_H

#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"
#include "base/list.h"

struct sched_hash_node {
	struct sched_list entry;
	uint64_t hash;
};

struct sched_hash {
	struct sched_list *buckets;
	size_t size;
	size_t count;
	unsigned int shift;
};

int sched_hash_init(struct sched_hash *table);
/* Also takes a zeroed table. */
void sched_hash_free(struct sched_hash *table);
void sched_hash_grow(struct sched_hash *table);

/* Calls visit on every node.  It may remove that node, and no other. */
void sched_hash_walk(struct sched_hash *table,
		     void (*visit)(struct sched_hash_node *node, void *arg), void *arg);

/* Multiplication mixes upwards, so buckets are chosen by the top bits. */
static inline uint64_t sched_hash_of(uint64_t a, uint64_t b)
{
	return a * 0x9e3779b97f4a7c15ULL + b * 0xc2b2ae3d27d4eb4fULL;
}

/* For what is not on a hot path.  All bits of the result depend on all bytes. */
uint64_t sched_hash_bytes(uint64_t hash, const void *bytes, size_t len);

static inline struct sched_list *sched_hash_bucket(const struct sched_hash *table, uint64_t hash)
{
	return &table->buckets[hash >> table->shift];
}

static inline void sched_hash_insert(struct sched_hash *table, struct sched_hash_node *node,
				     uint64_t hash)
{
	node->hash = hash;
	sched_list_append(sched_hash_bucket(table, hash), &node->entry);
	if (sched_unlikely(++table->count > table->size))
		sched_hash_grow(table);
}

static inline void sched_hash_remove(struct sched_hash *table, struct sched_hash_node *node)
{
	sched_list_remove(&node->entry);
	table->count--;
}

#endif
