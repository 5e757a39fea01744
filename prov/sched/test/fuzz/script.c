#include "fuzz.h"

/* A prime, so that bytes in a wrong place show. */
#define PERIOD 251

uint8_t take_byte(struct script *script)
{
	return script->next < script->end ? *script->next++ : 0;
}

size_t take_size(struct script *script)
{
	static const size_t limits[] = {
		256,
		SCHED_RING_INLINE,
		SCHED_RING_INLINE,
		4 * SCHED_RING_INLINE,
		5 * SCHED_RING_INLINE,
		SCHED_SLOT_SIZE,
		SCHED_MAX_PAYLOAD,
		LARGEST_SIZE - SCHED_CUT,
	};
	static const int distances[] = { -1, 0, 0, 1, 32, SCHED_CUT };
	size_t choice = take_byte(script);

	if (choice < 144)
		return choice;
	if (choice < 256 - LENGTH(limits) * LENGTH(distances))
		return (choice - 144) % 8 * SCHED_CUT;
	return limits[choice % LENGTH(limits)] +
	       distances[choice / LENGTH(limits) % LENGTH(distances)];
}

void corrupt(struct script *script, void *bytes, size_t size)
{
	size_t at = take_byte(script) % size;

	for (unsigned int count = take_byte(script) % 8 + 1; count-- && at < size;)
		((uint8_t *)bytes)[at++] = take_byte(script);
}

/* No byte is 0, which is what a buffer holds before anything lands. */
const char *payload_at(uint64_t offset)
{
	static char bytes[LARGEST_SIZE + PERIOD];

	if (!bytes[0]) {
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (char)(i % PERIOD + 1);
	}
	return bytes + offset % PERIOD;
}
