/*
 * Tables from MPI handles to our objects, used under the layer's lock.  Every
 * call looks in several, so they are open-addressed and the search is inline.
 */
#ifndef LAYER_HANDLES_H
#define LAYER_HANDLES_H

#include "util/mpi/runtime/layer.h"

struct handle_slot {
	uintptr_t handle;
	void *object; /* NULL if the slot is free */
};

/* Empty when zeroed. */
struct handles {
	struct handle_slot *slots;
	size_t mask;
	size_t count;
};

static inline size_t handles_home(const struct handles *table, uintptr_t handle)
{
	return hash_spread(handle) >> 32 & table->mask;
}

/* The slot that holds the handle, or the free one where it would go. */
static inline __attribute__((always_inline)) struct handle_slot *
handles_slot(const struct handles *table, uintptr_t handle)
{
	size_t at = handles_home(table, handle);

	while (table->slots[at].handle != handle && table->slots[at].object)
		at = (at + 1) & table->mask;
	return &table->slots[at];
}

static inline void *handles_find(const struct handles *table, uintptr_t handle)
{
	return table->count ? handles_slot(table, handle)->object : NULL;
}

/* As handles_find, taking the lock itself. */
static inline void *handles_get(const struct handles *table, uintptr_t handle)
{
	void *object;

	layer_lock();
	object = handles_find(table, handle);
	layer_unlock();
	return object;
}

/* The handle is not in the table.  False without memory. */
bool handles_add(struct handles *table, uintptr_t handle, void *object);
void handles_remove(struct handles *table, uintptr_t handle);
void handles_clear(struct handles *table);

#endif
