/* Arrays whose size is known only at run time.  Unlike utarray, they survive a lack of memory. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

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
	((count) <= (room) || array_grow(&(array), &(room), sizeof(room), count, sizeof(*(array))))

/* room is a uint32_t or a size_t, as its width says. */
static inline bool array_grow(void *pointer, void *room, size_t width, size_t count, size_t size)
{
	bool narrow = width == sizeof(uint32_t);
	size_t more = count + count / 2;
	void *array;

	if (more < count || more > (narrow ? UINT32_MAX : (size_t)PTRDIFF_MAX))
		return false;
	memcpy(&array, pointer, sizeof(array));
	array = reallocarray(array, more, size);
	if (!array)
		return false;
	memcpy(pointer, &array, sizeof(array));
	if (narrow)
		*(uint32_t *)room = (uint32_t)more;
	else
		memcpy(room, &more, width);
	return true;
}

/* All zeros is an empty one.  To name the type, make it the anonymous member of a struct. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names */
#define ARRAY_COUNTED(type, counter) \
	struct {                     \
		type *items;         \
		counter count, room; \
	}
#define ARRAY_OF(type) ARRAY_COUNTED(type, uint32_t)

#define array_for_each(item, array) \
	for (__typeof__(&*(array)->items) item = (array)->items; item != array_end(array); item++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define array_end(array) ((array)->count ? (array)->items + (array)->count : (array)->items)

#define array_free(array) \
	(free((array)->items), (array)->items = NULL, (array)->count = (array)->room = 0)

/* Adds `more` items, which is not 0, and points to them.  NULL if memory ran out. */
#define array_extend(array, more)                                                  \
	((more) <= PTRDIFF_MAX && array_reserve((array)->items, (array)->room,     \
						(size_t)(array)->count + (more)) ? \
		 (array)->items + (((array)->count += (more)) - (more)) :          \
		 NULL)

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

#endif /* BASE_ARRAY_H */
