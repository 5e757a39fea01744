/* Blocks of memory at regular distances, and the loops that pack and unpack them. */
#ifndef PATTERN_BLOCKS_H
#define PATTERN_BLOCKS_H

#include "util/lib/pattern/vec.h"

struct blocks {
	char *at;
	size_t len;
	size_t count;
	size_t stride;
};

/* The scattered parts of one message, and the buffer in which they lie together. */
struct batch {
	struct batch *next;
	struct vec parts; /* of struct blocks */
	size_t len;
	char *stage;
	bool owns_stage;
};

/* From the start of the first block to the end of the last. */
static inline size_t blocks_span(const struct blocks *blocks)
{
	return (blocks->count - 1) * blocks->stride + blocks->len;
}

/* The two have the same len and count. */
void blocks_copy(const struct blocks *to, const struct blocks *from);

/* False without memory. */
bool batch_add(struct batch *batch, struct blocks blocks);
void batch_pack(const struct batch *batch);
void batch_unpack(const struct batch *batch);

#endif
