/* Bytes to or from a few of the ranks.  A bag is a vec of letters, in the order of their ranks. */
#ifndef PATTERN_MAIL_H
#define PATTERN_MAIL_H

#include "util/lib/pattern/vec.h"

struct letter {
	uint32_t rank;
	struct vec bytes;
};

/* NULL if the bag has none for that rank. */
struct letter *mail_find(const struct vec *bag, uint32_t rank);
/* Adds an empty one if need be, which moves the others.  NULL without memory. */
struct letter *mail_open(struct vec *bag, uint32_t rank);
bool mail_append(struct vec *bag, uint32_t rank, const void *bytes, size_t len);

/* Each letter of changes replaces that of its rank, and is left empty.  False without memory. */
bool mail_replace(struct vec *bag, struct vec *changes);
void mail_drop_empty(struct vec *bag);
void mail_free(struct vec *bag);

#endif
