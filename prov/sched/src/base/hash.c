#include "base/hash.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <rdma/fi_errno.h>

#define FIRST_BITS 6

static int make_buckets(struct sched_hash *table, unsigned int bits)
{
	size_t size = (size_t)1 << bits;
	struct sched_list *buckets = malloc(size * sizeof(*buckets));

	if (!buckets)
		return -FI_ENOMEM;
	for (size_t i = 0; i < size; i++)
		sched_list_init(&buckets[i]);
	table->buckets = buckets;
	table->size = size;
	table->shift = 64 - bits;
	return 0;
}

int sched_hash_init(struct sched_hash *table)
{
	*table = (struct sched_hash){ 0 };
	return make_buckets(table, FIRST_BITS);
}

void sched_hash_free(struct sched_hash *table)
{
	free(table->buckets);
}

void sched_hash_walk(struct sched_hash *table,
		     void (*visit)(struct sched_hash_node *node, void *arg), void *arg)
{
	for (size_t i = 0; i < table->size && table->count; i++) {
		sched_list_for_each_safe (at, &table->buckets[i])
			visit(container_of(at, struct sched_hash_node, entry), arg);
	}
}

static void move_node(struct sched_hash_node *node, void *table)
{
	sched_list_append(sched_hash_bucket(table, node->hash), &node->entry);
}

SCHED_COLD void sched_hash_grow(struct sched_hash *table)
{
	struct sched_hash old = *table;

	/* Without memory the table is only slower. */
	if (make_buckets(table, 64 - table->shift + 1))
		return;
	sched_hash_walk(&old, move_node, table);
	sched_hash_free(&old);
}

uint64_t sched_hash_bytes(uint64_t hash, const void *bytes, size_t len)
{
	for (size_t at = 0; at < len; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at, MIN(sizeof(word), len - at));
		hash = sched_hash_of(hash + 1, word);
		hash = sched_hash_of(hash ^ hash >> 32, 0);
		hash ^= hash >> 29;
	}
	return hash;
}
