/* A bounded cache of equal objects, so that steady traffic never allocates. */
#ifndef SCHED_POOL_H
#define SCHED_POOL_H

#include <stdlib.h>

#include "base/compiler.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

struct sched_spare {
	struct sched_spare *next;
};

struct sched_pool {
	struct sched_spare *spares;
	size_t room; /* for further spares */
	size_t size;
};

/* Starts with `first` spares, and keeps at most `most`.  Free it after a failure too. */
int sched_pool_init(struct sched_pool *pool, size_t size, size_t first, size_t most);
/* Also takes a zeroed pool. */
void sched_pool_free(struct sched_pool *pool);

/* The object's bytes are undefined. */
static inline void *sched_pool_get(struct sched_pool *pool)
{
	struct sched_spare *spare = pool->spares;

	if (sched_unlikely(!spare))
		return malloc(pool->size);
	ASAN_UNPOISON_MEMORY_REGION(spare, pool->size);
	pool->spares = spare->next;
	pool->room++;
	return spare;
}

static inline void sched_pool_put(struct sched_pool *pool, void *object)
{
	struct sched_spare *spare = object;

	if (sched_unlikely(!pool->room)) {
		free(object);
		return;
	}
	spare->next = pool->spares;
	pool->spares = spare;
	pool->room--;
	ASAN_POISON_MEMORY_REGION(spare + 1, pool->size - sizeof(*spare));
}

#endif
