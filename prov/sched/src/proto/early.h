/* The payload of a message that cannot land yet, a chunk for each frame. */
#ifndef SCHED_EARLY_H
#define SCHED_EARLY_H

#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/list.h"
#include "base/pool.h"

/* Chunks of 128 B, 256 B and so on, up to a frame's largest payload. */
#define SCHED_CHUNK_CLASSES 12

struct sched_chunk_pools {
	struct sched_pool classes[SCHED_CHUNK_CLASSES];
};

struct sched_chunk {
	struct sched_list entry;
	size_t size;
	alignas(max_align_t) char bytes[];
};

/* Holds the message's bytes from offset on, in order. */
struct sched_store {
	struct sched_list chunks;
	size_t offset;
	size_t size;
	char small[16]; /* holds them instead of a chunk, if there is none */
};

/* Takes zeroed pools.  After a failure they still need sched_chunk_pools_free. */
int sched_chunk_pools_init(struct sched_chunk_pools *pools);
void sched_chunk_pools_free(struct sched_chunk_pools *pools);

static inline void sched_store_init(struct sched_store *store)
{
	sched_list_init(&store->chunks);
	store->offset = 0;
	store->size = 0;
}

/* Only a message's last bytes may be fewer than SCHED_CUT.  False without memory. */
bool sched_store_append(struct sched_store *store, struct sched_chunk_pools *pools,
			const void *bytes, size_t size);

static inline struct sched_chunk *sched_store_first(const struct sched_store *store)
{
	return sched_list_first_or_null(&store->chunks, struct sched_chunk, entry);
}

/* The first bytes of a store that is not empty. */
static inline const void *sched_store_front(const struct sched_store *store, size_t *size)
{
	const struct sched_chunk *chunk = sched_store_first(store);

	*size = chunk ? chunk->size : store->size;
	return chunk ? chunk->bytes : store->small;
}

/* Drops them, and returns how many they were. */
size_t sched_store_pop(struct sched_store *store, struct sched_chunk_pools *pools);

#endif
