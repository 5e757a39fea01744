/* Bytes to or from a few of the ranks. */
#ifndef PATTERN_MAIL_H
#define PATTERN_MAIL_H

#include "util/lib/base/array.h"

struct letter {
	uint32_t rank;
	ARRAY_COUNTED(char, size_t) bytes;
};

/* Letters, in the order of their ranks. */
struct bag {
	ARRAY_OF(struct letter);
};

/* NULL if the bag has none for that rank. */
struct letter *mail_find(const struct bag *bag, uint32_t rank);
/* Adds an empty one if need be, which moves the others.  NULL without memory. */
struct letter *mail_open(struct bag *bag, uint32_t rank);
bool mail_append(struct bag *bag, uint32_t rank, const void *bytes, size_t len);

/* Each letter of changes is swapped with the bag's for its rank.  False without memory. */
bool mail_replace(struct bag *bag, struct bag *changes);
void mail_drop_empty(struct bag *bag);
void mail_free(struct bag *bag);

#endif
