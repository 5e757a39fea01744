/*
 * The addresses of an AV, by index and by value.  A job may have millions, most of them never
 * used, so each takes only its own bytes and ten more.
 */
#ifndef SCHED_AV_TABLE_H
#define SCHED_AV_TABLE_H

#include "link/address.h"

/* All zeros but for name_size is an empty one. */
struct sched_av_table {
	size_t name_size;
	char *names;
	uint32_t *insertions; /* 0 where there is no address */
	uint32_t *slots;      /* an index plus 1, or 0; probed in order from the address's hash */
	size_t capacity, num_slots, count;
	size_t lowest_free; /* none below it is */
};

static inline bool sched_av_has(const struct sched_av_table *table, fi_addr_t index)
{
	return index < table->capacity && table->insertions[index];
}

/* False if there is none at that index. */
bool sched_av_get(const struct sched_av_table *table, fi_addr_t index,
		  struct sched_address *address);
/* Its index, or FI_ADDR_NOTAVAIL. */
fi_addr_t sched_av_find(const struct sched_av_table *table, const struct sched_address *address);

/* Makes room for so many more.  False without memory. */
bool sched_av_reserve(struct sched_av_table *table, size_t more);
/* There must be room.  One that is there already keeps its index, as in the core providers. */
fi_addr_t sched_av_add(struct sched_av_table *table, const struct sched_address *address);
/* Undoes one of those.  True if the address is now gone. */
bool sched_av_drop(struct sched_av_table *table, fi_addr_t index);
void sched_av_free(struct sched_av_table *table);

#endif
