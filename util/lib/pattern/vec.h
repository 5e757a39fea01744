/* Arrays that grow.  All zeros is an empty one. */
#ifndef PATTERN_VEC_H
#define PATTERN_VEC_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct vec {
	void *data;
	size_t len; /* in bytes, as is the room */
	size_t room;
};

#define vec_count(vec, type) ((vec)->len / sizeof(type))

/* NOLINTBEGIN(bugprone-macro-parentheses): type is a type */
#define vec_for_each(type, item, vec) for (type *item = (vec)->data; item != vec_end(vec); item++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *vec_end(const struct vec *vec)
{
	return vec->len ? (char *)vec->data + vec->len : vec->data;
}

/* Adds len bytes, which is not 0, and returns them.  NULL without memory. */
static inline void *vec_grow(struct vec *vec, size_t len)
{
	if (len > vec->room - vec->len) {
		size_t room = MAX(vec->len + len, 2 * vec->room);
		void *data = len < PTRDIFF_MAX - vec->len ? reallocarray(vec->data, room, 1) : NULL;

		if (!data)
			return NULL;
		vec->data = data;
		vec->room = room;
	}
	vec->len += len;
	return (char *)vec->data + vec->len - len;
}

static inline bool vec_append(struct vec *vec, const void *bytes, size_t len)
{
	void *end = len ? vec_grow(vec, len) : NULL;

	if (end)
		memcpy(end, bytes, len);
	return end || !len;
}

static inline void vec_free(struct vec *vec)
{
	free(vec->data);
	*vec = (struct vec){ 0 };
}

#endif
