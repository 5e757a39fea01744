/* A table with a value for each key.  All zero is an empty one. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "util/lib/base/array.h"
#include "util/lib/base/table.h"

struct map {
	struct table keys;
	char *values;
	size_t room;
};

/* The key's value; NULL if memory ran out.  It starts as zeros.  The next call may move it. */
static inline void *map_at(struct map *map, const void *key, size_t len, size_t value_size)
{
	uint32_t known = map->keys.count;
	int id = array_reserve(map->values, map->room, (known + 1) * value_size) ?
			 table_add(&map->keys, key, len) :
			 -FI_ENOMEM;

	if (id < 0)
		return NULL;
	if (map->keys.count > known)
		memset(map->values + known * value_size, 0, value_size);
	return map->values + (id - 1) * value_size;
}

/* For a key that is an object with no padding. */
#define map_value(map, key, type) ((type *)map_at(map, &(key), sizeof(key), sizeof(type)))

static inline void map_free(struct map *map)
{
	table_free(&map->keys);
	free(map->values);
	*map = (struct map){ 0 };
}

#endif
