/* Arrays that grow at the end.  Unlike utarray's, running out of memory is not fatal. */
#ifndef COLL_ARRAY_H
#define COLL_ARRAY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#define COLL_COUNT(array) (sizeof(array) / sizeof(*(array)))

#define COLL_ARRAY(type)            \
	struct {                    \
		type *items;        \
		size_t count, room; \
	}

static inline void *coll_array_grow(void *items, size_t size, size_t count, size_t *room)
{
	size_t more = 2 * count + 16;
	void *grown = count < *room ? NULL : reallocarray(items, more, size);

	if (!grown)
		return items;
	*room = more;
	return grown;
}

/* False if there is no memory. */
#define coll_append(array, ...)                                                                    \
	((array)->items = coll_array_grow((array)->items, sizeof(*(array)->items), (array)->count, \
					  &(array)->room),                                         \
	 (array)->count < (array)->room && ((array)->items[(array)->count++] = __VA_ARGS__, true))

static inline int coll_compare_keys(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static inline void coll_sort(uint64_t *keys, size_t count)
{
	qsort(keys, count, sizeof(*keys), coll_compare_keys);
}

#endif
