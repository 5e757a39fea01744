/* Arrays of pointers that grow on demand. */
#ifndef SCHED_TABLE_H
#define SCHED_TABLE_H

#include <stdbool.h>
#include <stddef.h>

/* Extends the array that `table` points to past `index`, with NULLs.  False without memory. */
bool sched_grow_table(void *table, size_t *capacity, size_t index);

#endif
