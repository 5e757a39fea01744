/* Copies blocks of memory that lie at regular distances. */
#ifndef BASE_STRIDED_H
#define BASE_STRIDED_H

#include <string.h>

#define STRIDED_INLINE static inline __attribute__((always_inline))

STRIDED_INLINE void strided_loop(char *to, size_t to_stride, const char *from, size_t from_stride,
				 size_t len, size_t count)
{
	for (size_t i = 0; i < count; i++)
		memcpy(to + i * to_stride, from + i * from_stride, len);
}

/* With a constant length, the compiler moves an element in registers and calls nothing. */
STRIDED_INLINE void strided_copy(char *to, size_t to_stride, const char *from, size_t from_stride,
				 size_t len, size_t count)
{
	if (len == 8)
		strided_loop(to, to_stride, from, from_stride, 8, count);
	else if (len == 4)
		strided_loop(to, to_stride, from, from_stride, 4, count);
	else if (len == 16)
		strided_loop(to, to_stride, from, from_stride, 16, count);
	else
		strided_loop(to, to_stride, from, from_stride, len, count);
}

#endif
