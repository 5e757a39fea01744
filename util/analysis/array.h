/* Arrays whose size is known only at run time. */
#ifndef ANALYSIS_ARRAY_H
#define ANALYSIS_ARRAY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_errno.h>

#define countof(array) (sizeof(array) / sizeof(*(array)))

/* Points array at count zeroed elements and one to spare.  False if memory ran out. */
#define array_new(array, count) (((array) = calloc((size_t)(count) + 1, sizeof(*(array)))) != NULL)

/* Room for count indices, each UINT32_MAX. */
static inline uint32_t *array_of_none(size_t count)
{
	uint32_t *array = reallocarray(NULL, count + 1, sizeof(*array));

	return array ? memset(array, 0xff, (count + 1) * sizeof(*array)) : NULL;
}

/* Grows array, which has room elements, to hold count, at most 2^31.  False if memory ran out. */
#define array_reserve(array, room, count) \
	((count) <= (room) || array_grow(&(array), &(room), count, sizeof(*(array))))

static inline bool array_grow(void *pointer, uint32_t *room, size_t count, size_t size)
{
	size_t more = count + count / 2;
	void *array;

	memcpy(&array, pointer, sizeof(array));
	array = reallocarray(array, more, size);
	if (!array)
		return false;
	memcpy(pointer, &array, sizeof(array));
	*room = (uint32_t)more;
	return true;
}

/*
 * The middle of a counting sort.  first[k] has the size of each group, and becomes its end; filling
 * with --first[k] from the last element to the first then leaves its start.
 */
static inline void array_sum_up(uint32_t *first, uint32_t groups)
{
	for (uint32_t i = 0; i < groups; i++)
		first[i + 1] += first[i];
}

#endif /* ANALYSIS_ARRAY_H */
