/*
 * Numbers byte strings from 1, as they are first seen.  It is on the path of
 * every line of a file, and takes 12 to 20 bytes a string where uthash takes 64.
 */
#ifndef ANALYSIS_NAMES_H
#define ANALYSIS_NAMES_H

#include <stddef.h>
#include <stdint.h>

/* All zero is an empty table. */
struct names {
	char *text;
	uint32_t *ends; /* string id is text[ends[id - 1]] up to ends[id], with a closing 0 */
	uint32_t *slots;
	uint32_t count, max_count, max_text, num_slots;
};

/* The id of the string, which is added if it is new, or a negative FI_E* code. */
int names_add(struct names *names, const void *key, size_t len);
/* The id of the string, or 0. */
uint32_t names_find(const struct names *names, const void *key, size_t len);
void names_free(struct names *names);

/* Valid until the next names_add.  Id 0 gives "". */
static inline const char *names_text(const struct names *names, uint32_t id)
{
	return id ? names->text + names->ends[id - 1] : "";
}

#endif /* ANALYSIS_NAMES_H */
