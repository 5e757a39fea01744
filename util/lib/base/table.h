/*
 * A hash table that numbers its keys from 1, as they are first seen, and never drops one.
 *
 * It is for tables with an entry for each operation of a job, which may have millions.  An entry
 * takes 12 to 20 bytes beside its key, where uthash takes a 56-byte handle and an allocation.
 */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include <stddef.h>
#include <stdint.h>

/* All zero is an empty table. */
struct table {
	char *bytes;
	uint32_t *ends; /* key id is bytes[ends[id - 1]] up to ends[id], with a closing 0 */
	struct table_slot {
		uint32_t id, hash; /* the hash spares a search the keys that it passes */
	} * slots;
	uint32_t count, max_count, max_bytes, num_slots;
};

/* The id of the key, which is added if it is new, or a negative FI_E* code. */
int table_add(struct table *table, const void *key, size_t len);
/* The id of the key, or 0. */
uint32_t table_find(const struct table *table, const void *key, size_t len);
void table_free(struct table *table);

/* Unaligned, and valid until the next table_add.  Id 0 gives "". */
static inline const char *table_key(const struct table *table, uint32_t id)
{
	return id ? table->bytes + table->ends[id - 1] : "";
}

#endif /* BASE_TABLE_H */
