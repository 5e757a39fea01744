/* Stores that go past the caches, for a buffer that would only push everything else out. */
#ifndef SCHED_STREAM_H
#define SCHED_STREAM_H

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/compiler.h"

/* An input and an output of this size on two cores fill a cache of 32 MiB. */
#define SCHED_STREAM_FROM ((size_t)8 << 20)

/* Whole lines, to an address that starts one.  sched_stream_end must follow. */
static inline void sched_stream_lines(char *to, const char *from, size_t size)
{
#ifdef __SSE2__
	for (size_t line = 0; line < size; line += SCHED_CACHE_LINE) {
#pragma GCC unroll 4
		for (size_t at = line; at < line + SCHED_CACHE_LINE; at += sizeof(__m128i))
			_mm_stream_si128((__m128i *)(to + at),
					 _mm_loadu_si128((const __m128i *)(from + at)));
	}
#else
	memcpy(to, from, size);
#endif
}

/* Such stores are not ordered with others, not even with the release of a lock. */
static inline void sched_stream_end(void)
{
#ifdef __SSE2__
	_mm_sfence();
#endif
}

static inline size_t sched_bytes_to_line(const void *address)
{
	return -(uintptr_t)address % SCHED_CACHE_LINE;
}

/* As memcpy. */
static inline void sched_stream_copy(char *to, const char *from, size_t size)
{
	size_t head = size < SCHED_CACHE_LINE ? size : sched_bytes_to_line(to);
	size_t tail = head + (size - head) / SCHED_CACHE_LINE * SCHED_CACHE_LINE;

	memcpy(to, from, head);
	sched_stream_lines(to + head, from + head, tail - head);
	memcpy(to + tail, from + tail, size - tail);
	sched_stream_end();
}

#endif
