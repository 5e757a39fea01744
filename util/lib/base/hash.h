/* Hashes of 64-bit numbers. */
#ifndef FISCHED_HASH_H
#define FISCHED_HASH_H

#include <stddef.h>
#include <stdint.h>

/* One multiplication.  The high bits of the result depend on all of the argument's. */
static inline uint64_t hash_spread(uint64_t bits)
{
	return bits * UINT64_C(0x9e3779b97f4a7c15);
}

/* The finaliser of Vigna's SplitMix64.  Every bit of the result does, so sums do not collide. */
static inline uint64_t hash_mix(uint64_t x)
{
	x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
	return x ^ x >> 31;
}

/* For a few bytes at set-up.  `hash` is that of whatever came before them. */
static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		hash = hash_mix(hash + 1 + ((const unsigned char *)bytes)[i]);
	return hash;
}

#endif
