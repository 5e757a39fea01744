/* Arrays that grow on demand. */
#ifndef SCHED_TABLE_H
#define SCHED_TABLE_H

#include <stdbool.h>
#include <stddef.h>

bool sched_grow_array(void *table, size_t *capacity, size_t index, size_t entry_size);

/* Makes the array that `table` points to reach `index`, with zeros.  False without memory. */
#define sched_grow_table(table, capacity, index) \
	sched_grow_array(table, capacity, index, sizeof(__typeof__(**(table))))

#endif
