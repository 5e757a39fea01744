#include "ofi/av_table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/hash.h"

bool sched_av_get(const struct sched_av_table *table, fi_addr_t index,
		  struct sched_address *address)
{
	return sched_av_has(table, index) &&
	       sched_address_read(address, table->names + index * table->name_size);
}

/* The address at an index that has one. */
static struct sched_address address_at(const struct sched_av_table *table, size_t index)
{
	struct sched_address address;

	sched_address_read(&address, table->names + index * table->name_size);
	return address;
}

static size_t home_of(const struct sched_av_table *table, const struct sched_address *address)
{
	uint64_t hash = sched_address_hash(address);

	/* Hosts and ports come in runs, whose hashes alone would make long clusters. */
	return (sched_hash_of(hash ^ hash >> 32, 0) >> 32) * table->num_slots >> 32;
}

static size_t next_slot(const struct sched_av_table *table, size_t at)
{
	return at + 1 < table->num_slots ? at + 1 : 0;
}

/* The slot that has the address, or the empty one that would. */
static size_t slot_of(const struct sched_av_table *table, const struct sched_address *address)
{
	size_t at = home_of(table, address);

	for (; table->slots[at]; at = next_slot(table, at)) {
		struct sched_address there = address_at(table, table->slots[at] - 1);

		if (sched_address_equal(&there, address))
			break;
	}
	return at;
}

fi_addr_t sched_av_find(const struct sched_av_table *table, const struct sched_address *address)
{
	uint32_t slot = table->count ? table->slots[slot_of(table, address)] : 0;

	return slot ? slot - 1 : FI_ADDR_NOTAVAIL;
}

bool sched_av_reserve(struct sched_av_table *table, size_t more)
{
	struct sched_av_table grown = *table;
	struct sched_address address;

	if (table->count + more <= table->capacity)
		return true;
	grown.capacity = MAX(table->count + more, table->capacity + table->capacity / 2);
	grown.num_slots = grown.capacity + grown.capacity / 2 + 1;
	grown.names = calloc(grown.capacity, grown.name_size);
	grown.insertions = calloc(grown.capacity, sizeof(*grown.insertions));
	grown.slots = calloc(grown.num_slots, sizeof(*grown.slots));
	if (!grown.names || !grown.insertions || !grown.slots) {
		sched_av_free(&grown);
		return false;
	}
	for (size_t i = 0; i < table->capacity; i++) {
		if (!sched_av_get(table, i, &address))
			continue;
		memcpy(grown.names + i * grown.name_size, address.bytes, address.len);
		grown.insertions[i] = table->insertions[i];
		grown.slots[slot_of(&grown, &address)] = (uint32_t)i + 1;
	}
	sched_av_free(table);
	*table = grown;
	return true;
}

fi_addr_t sched_av_add(struct sched_av_table *table, const struct sched_address *address)
{
	uint32_t *slot = &table->slots[slot_of(table, address)];

	if (!*slot) {
		while (table->insertions[table->lowest_free])
			table->lowest_free++;
		memcpy(table->names + table->lowest_free * table->name_size, address->bytes,
		       address->len);
		*slot = (uint32_t)table->lowest_free + 1;
		table->count++;
	}
	table->insertions[*slot - 1]++;
	return *slot - 1;
}

bool sched_av_drop(struct sched_av_table *table, fi_addr_t index)
{
	struct sched_address address = address_at(table, index);
	size_t at = slot_of(table, &address);

	if (--table->insertions[index])
		return false;
	table->count--;
	table->lowest_free = MIN(table->lowest_free, index);
	table->slots[at] = 0;
	/* Those after it may have been probed past it. */
	while (table->slots[at = next_slot(table, at)]) {
		uint32_t slot = table->slots[at];

		address = address_at(table, slot - 1);
		table->slots[at] = 0;
		table->slots[slot_of(table, &address)] = slot;
	}
	return true;
}

void sched_av_free(struct sched_av_table *table)
{
	free(table->names);
	free(table->insertions);
	free(table->slots);
}
