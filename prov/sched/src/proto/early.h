/* The payload of a message that cannot land yet, a chunk for each frame. */
#ifndef SCHED_EARLY_H
#define SCHED_EARLY_H

#include <stdbool.h>
#include <stdint.h>

#include "base/pool.h"

/* Chunks of 128 B, 256 B and so on, up to a frame's largest payload. */
#define SCHED_CHUNK_CLASSES 12

struct sched_chunk_pools {
	struct sched_pool classes[SCHED_CHUNK_CLASSES];
};

struct sched_chunk {
	struct sched_chunk *next;
	size_t size;
	char bytes[];
};

/* Holds the message's bytes from offset on, in order. */
struct sched_store {
	struct sched_chunk *first;
	struct sched_chunk *last;
	size_t offset;
	size_t size;
	char small[16]; /* holds them in place of a chunk, if there is none */
};

/* Takes zeroed pools.  After a failure they still need sched_chunk_pools_free. */
int sched_chunk_pools_init(struct sched_chunk_pools *pools);
void sched_chunk_pools_free(struct sched_chunk_pools *pools);

static inline void sched_store_init(struct sched_store *store)
{
	store->first = NULL;
	store->offset = 0;
	store->size = 0;
}

/* Only a message's last bytes may be fewer than SCHED_CUT.  False without memory. */
bool sched_store_append(struct sched_store *store, struct sched_chunk_pools *pools,
			const void *bytes, size_t size);

/* The first bytes of a store that is not empty. */
static inline const void *sched_store_front(const struct sched_store *store, size_t *size)
{
	*size = store->first ? store->first->size : store->size;
	return store->first ? store->first->bytes : store->small;
}

/* Drops them, and returns how many they were. */
size_t sched_store_pop(struct sched_store *store, struct sched_chunk_pools *pools);

#endif
