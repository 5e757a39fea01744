#include "proto/early.h"

#include <sys/param.h>

#include "base/buffer.h"
#include "link/wire.h"

#define SMALLEST ((size_t)128)
/* What each class keeps for reuse: enough for the lead of a large message. */
#define SPARE_BYTES ((size_t)512 * 1024)
#define FIRST_SPARES ((size_t)4)

static_assert(SMALLEST << (SCHED_CHUNK_CLASSES - 1) == SCHED_MAX_PAYLOAD, "a frame fits a chunk");

static struct sched_pool *class_of(struct sched_chunk_pools *pools, size_t size)
{
	unsigned int index = 0;

	while (SMALLEST << index < size)
		index++;
	return &pools->classes[index];
}

int sched_chunk_pools_init(struct sched_chunk_pools *pools)
{
	int ret = 0;

	for (unsigned int i = 0; i < SCHED_CHUNK_CLASSES && !ret; i++) {
		size_t size = SMALLEST << i;

		ret = sched_pool_init(&pools->classes[i], sizeof(struct sched_chunk) + size,
				      FIRST_SPARES,
				      MIN(MAX(SPARE_BYTES / size, FIRST_SPARES), 256));
	}
	return ret;
}

void sched_chunk_pools_free(struct sched_chunk_pools *pools)
{
	for (unsigned int i = 0; i < SCHED_CHUNK_CLASSES; i++)
		sched_pool_free(&pools->classes[i]);
}

bool sched_store_append(struct sched_store *store, struct sched_chunk_pools *pools,
			const void *bytes, size_t size)
{
	struct sched_chunk *chunk;

	if (!size || (!store->size && size <= sizeof(store->small))) {
		sched_copy(store->small, bytes, size);
		store->size += size;
		return true;
	}
	chunk = sched_pool_get(class_of(pools, size));
	if (!chunk)
		return false;
	chunk->size = size;
	sched_copy(chunk->bytes, bytes, size);
	sched_list_append(&store->chunks, &chunk->entry);
	store->size += size;
	return true;
}

size_t sched_store_pop(struct sched_store *store, struct sched_chunk_pools *pools)
{
	struct sched_chunk *chunk = sched_store_first(store);
	size_t size = chunk ? chunk->size : store->size;

	if (chunk) {
		sched_list_remove(&chunk->entry);
		sched_pool_put(class_of(pools, size), chunk);
	}
	store->offset += size;
	store->size -= size;
	return size;
}
