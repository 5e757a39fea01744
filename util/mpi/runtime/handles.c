#include "util/mpi/runtime/handles.h"

#include <stdlib.h>

#define FIRST_SIZE 64

static bool grow(struct handles *table)
{
	size_t old_size = table->slots ? table->mask + 1 : 0;
	size_t size = old_size ? 2 * old_size : FIRST_SIZE;
	struct handles bigger = { calloc(size, sizeof(*bigger.slots)), size - 1, table->count };

	if (!bigger.slots)
		return false;
	for (size_t i = 0; i < old_size; i++)
		if (table->slots[i].object)
			*handles_slot(&bigger, table->slots[i].handle) = table->slots[i];
	free(table->slots);
	*table = bigger;
	return true;
}

bool handles_add(struct handles *table, uintptr_t handle, void *object)
{
	if (2 * table->count >= table->mask && !grow(table))
		return false;
	*handles_slot(table, handle) = (struct handle_slot){ handle, object };
	table->count++;
	return true;
}

void handles_remove(struct handles *table, uintptr_t handle)
{
	struct handle_slot *slot;
	size_t at;

	if (!handles_find(table, handle))
		return;
	slot = handles_slot(table, handle);
	at = (size_t)(slot - table->slots);
	*slot = (struct handle_slot){ 0 };
	table->count--;
	/* A search stops at a free slot, so those that follow must find their places again. */
	while (table->slots[at = (at + 1) & table->mask].object) {
		struct handle_slot moved = table->slots[at];

		table->slots[at] = (struct handle_slot){ 0 };
		*handles_slot(table, moved.handle) = moved;
	}
}

void handles_clear(struct handles *table)
{
	free(table->slots);
	*table = (struct handles){ 0 };
}
