#include "base/table.h"

#include <stdlib.h>
#include <string.h>

bool sched_grow_array(void *table, size_t *capacity, size_t index, size_t entry_size)
{
	size_t size = 2 * index + 16;
	char *entries;

	if (index < *capacity)
		return true;
	memcpy(&entries, table, sizeof(entries));
	entries = reallocarray(entries, size, entry_size);
	if (!entries)
		return false;
	memset(entries + *capacity * entry_size, 0, (size - *capacity) * entry_size);
	memcpy(table, &entries, sizeof(entries));
	*capacity = size;
	return true;
}
