#include "util/analysis/job/names.h"
#include "util/lib/base/array.h"

#define MAX_TEXT (1U << 30)

static uint32_t hash(const void *key, size_t len)
{
	const unsigned char *bytes = key;
	uint64_t sum = len, word;

	for (; len >= sizeof(word); len -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		sum = (sum ^ word) * 0x9e3779b97f4a7c15;
		sum ^= sum >> 32;
	}
	while (len--)
		sum = (sum ^ *bytes++) * 0x100000001b3;
	return (uint32_t)(((sum ^ sum >> 29) * 0x9e3779b97f4a7c15) >> 32);
}

static size_t length(const struct names *names, uint32_t id)
{
	return names->ends[id] - names->ends[id - 1] - 1;
}

/* The slot that holds the string, or the empty one that would. */
static uint32_t *slot_of(const struct names *names, const void *key, size_t len)
{
	for (uint32_t at = hash(key, len);; at++) {
		uint32_t *slot = &names->slots[at & (names->num_slots - 1)];

		if (!*slot ||
		    (length(names, *slot) == len && !memcmp(names_text(names, *slot), key, len)))
			return slot;
	}
}

static bool rehash(struct names *names)
{
	uint32_t num_slots = names->num_slots ? names->num_slots * 2 : 16;
	uint32_t *slots;

	if (!array_new(slots, num_slots))
		return false;
	for (uint32_t id = 1; id <= names->count; id++) {
		uint32_t at = hash(names_text(names, id), length(names, id));

		while (slots[at & (num_slots - 1)])
			at++;
		slots[at & (num_slots - 1)] = id;
	}
	free(names->slots);
	names->slots = slots;
	names->num_slots = num_slots;
	return true;
}

uint32_t names_find(const struct names *names, const void *key, size_t len)
{
	return names->count ? *slot_of(names, key, len) : 0;
}

int names_add(struct names *names, const void *key, size_t len)
{
	uint32_t used = names->count ? names->ends[names->count] : 0;
	uint32_t *slot;

	if (names->count >= names->num_slots / 2 && !rehash(names))
		return -FI_ENOMEM;
	slot = slot_of(names, key, len);
	if (*slot)
		return (int)*slot;

	if (len >= MAX_TEXT - used)
		return -FI_E2BIG;
	if (!array_reserve(names->text, names->max_text, used + len + 1) ||
	    !array_reserve(names->ends, names->max_count, names->count + 2))
		return -FI_ENOMEM;
	memcpy(names->text + used, key, len);
	names->text[used + len] = 0;
	names->ends[names->count] = used;
	names->ends[++names->count] = (uint32_t)(used + len + 1);
	*slot = names->count;
	return (int)*slot;
}

void names_free(struct names *names)
{
	free(names->text);
	free(names->ends);
	free(names->slots);
	*names = (struct names){ 0 };
}
