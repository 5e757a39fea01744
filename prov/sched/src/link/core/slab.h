/* Equal buffers of the link's own, registered in batches if the core needs that. */
#ifndef SCHED_SLAB_H
#define SCHED_SLAB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sched_core;

struct sched_slab_slot {
	struct sched_slab_slot *next;
	struct sched_slab *slab;
	char *payload; /* on a cache line, with room before it for a head and the core's prefix */
	void *desc;
};

struct sched_slab {
	size_t size;	    /* of a payload */
	unsigned int batch; /* slots that are added at once */
	unsigned int count, num_free;
	struct sched_slab_slot *free;
	struct sched_slab_batch *batches;
	uint64_t retry_at; /* after a batch could not be had */
};

/* False without memory, or if it cannot be registered. */
bool sched_slab_grow(struct sched_core *core, struct sched_slab *slab);
void sched_slab_free(struct sched_slab *slab);

/* NULL if none is free. */
static inline struct sched_slab_slot *sched_slab_take(struct sched_slab *slab)
{
	struct sched_slab_slot *slot = slab->free;

	if (slot) {
		slab->free = slot->next;
		slab->num_free--;
	}
	return slot;
}

static inline void sched_slab_give(struct sched_slab_slot *slot)
{
	slot->next = slot->slab->free;
	slot->slab->free = slot;
	slot->slab->num_free++;
}

#endif
