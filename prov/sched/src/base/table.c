#include "base/table.h"

#include <stdlib.h>
#include <string.h>

bool sched_grow_table(void *table, size_t *capacity, size_t index)
{
	size_t size = 2 * index + 16;
	char *entries;

	memcpy(&entries, table, sizeof(entries));
	entries = reallocarray(entries, size, sizeof(void *));
	if (!entries)
		return false;
	memset(entries + *capacity * sizeof(void *), 0, (size - *capacity) * sizeof(void *));
	memcpy(table, &entries, sizeof(entries));
	*capacity = size;
	return true;
}
