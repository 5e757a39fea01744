/* What tests of any kind share.  It needs no library, so unit tests and MPI programs use it too. */
#ifndef TEST_BASICS_H
#define TEST_BASICS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Whether the variable holds anything but 0. */
static inline bool test_is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value && strcmp(value, "0") != 0;
}

static inline bool test_is_quick(void)
{
	return test_is_set("FI_SCHED_TEST_QUICK");
}

/* The next number of SplitMix64, by Steele, Lea and Flood.  Any state is a good seed. */
static inline uint64_t test_random(uint64_t *state)
{
	uint64_t bits = *state += 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
	return bits ^ (bits >> 31);
}

/* The same, from 0 to limit - 1. */
static inline uint32_t test_draw(uint64_t *state, uint32_t limit)
{
	return (uint32_t)((test_random(state) >> 32) * limit >> 32);
}

#endif /* TEST_BASICS_H */
