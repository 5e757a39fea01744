/* Arrays whose size is known only at run time.  Unlike utarray, they survive a lack of memory. */
#ifndef GRAPH_ARRAY_H
#define GRAPH_ARRAY_H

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

/*
 * Grows array, which has room elements, to hold count.  False if memory ran out.  It starts at a
 * single element, since a schedule may have a million graphs of one operation.
 */
#define array_reserve(array, room, count) \
	((count) <= (room) || array_grow(&(array), &(room), count, sizeof(*(array))))

static inline bool array_grow(void *pointer, uint32_t *room, size_t count, size_t size)
{
	size_t more = count + count / 2;
	void *array;

	memcpy(&array, pointer, sizeof(array));
	array = more <= UINT32_MAX ? reallocarray(array, more, size) : NULL;
	if (!array)
		return false;
	memcpy(pointer, &array, sizeof(array));
	*room = (uint32_t)more;
	return true;
}

#define ARRAY_OF(type)                \
	struct {                      \
		type *items;          \
		uint32_t count, room; \
	}

/* Adds an item to an ARRAY_OF.  False if memory ran out. */
#define array_append(array, ...)                                                     \
	(array_reserve((array)->items, (array)->room, (size_t)(array)->count + 1) && \
	 ((array)->items[(array)->count++] = __VA_ARGS__, true))

static inline int array_compare_keys(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static inline void array_sort_keys(uint64_t *keys, size_t count)
{
	qsort(keys, count, sizeof(*keys), array_compare_keys);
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

#endif /* GRAPH_ARRAY_H */
