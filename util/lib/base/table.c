#include "util/lib/base/table.h"
#include "util/lib/base/array.h"
#include "util/lib/base/hash.h"

#define MAX_BYTES (1U << 30)

static uint32_t hash(const void *key, size_t len)
{
	const unsigned char *bytes = key;
	uint64_t sum = len, word;

	for (; len >= sizeof(word); len -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		sum = hash_spread(sum ^ word);
		sum ^= sum >> 32;
	}
	while (len--)
		sum = (sum ^ *bytes++) * 0x100000001b3;
	return (uint32_t)(hash_spread(sum ^ sum >> 29) >> 32);
}

static size_t length(const struct table *table, uint32_t id)
{
	return table->ends[id] - table->ends[id - 1] - 1;
}

/* The slot that holds the key, or the empty one that would. */
static struct table_slot *slot_of(const struct table *table, const void *key, size_t len,
				  uint32_t key_hash)
{
	for (uint32_t at = key_hash;; at++) {
		struct table_slot *slot = &table->slots[at & (table->num_slots - 1)];

		if (!slot->id || (slot->hash == key_hash && length(table, slot->id) == len &&
				  !memcmp(table_key(table, slot->id), key, len)))
			return slot;
	}
}

static bool rehash(struct table *table)
{
	uint32_t num_slots = table->num_slots ? table->num_slots * 2 : 16;
	struct table_slot *slots;

	if (!array_new(slots, num_slots))
		return false;
	for (uint32_t i = 0; i < table->num_slots; i++) {
		uint32_t at = table->slots[i].hash;

		if (!table->slots[i].id)
			continue;
		while (slots[at & (num_slots - 1)].id)
			at++;
		slots[at & (num_slots - 1)] = table->slots[i];
	}
	free(table->slots);
	table->slots = slots;
	table->num_slots = num_slots;
	return true;
}

uint32_t table_find(const struct table *table, const void *key, size_t len)
{
	return table->count ? slot_of(table, key, len, hash(key, len))->id : 0;
}

int table_add(struct table *table, const void *key, size_t len)
{
	uint32_t used = table->count ? table->ends[table->count] : 0;
	uint32_t key_hash = hash(key, len);
	struct table_slot *slot;

	if (table->count >= table->num_slots / 2 && !rehash(table))
		return -FI_ENOMEM;
	slot = slot_of(table, key, len, key_hash);
	if (slot->id)
		return (int)slot->id;

	if (len >= MAX_BYTES - used)
		return -FI_E2BIG;
	if (!array_reserve(table->bytes, table->max_bytes, used + len + 1) ||
	    !array_reserve(table->ends, table->max_count, table->count + 2))
		return -FI_ENOMEM;
	memcpy(table->bytes + used, key, len);
	table->bytes[used + len] = 0;
	table->ends[table->count] = used;
	table->ends[++table->count] = (uint32_t)(used + len + 1);
	*slot = (struct table_slot){ table->count, key_hash };
	return (int)slot->id;
}

void table_free(struct table *table)
{
	free(table->bytes);
	free(table->ends);
	free(table->slots);
	*table = (struct table){ 0 };
}
