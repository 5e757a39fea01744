#include "util/lib/pattern/blocks.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

static ALWAYS_INLINE void copy_each(char *to, size_t to_stride, const char *from,
				    size_t from_stride, size_t len, size_t count)
{
	for (size_t i = 0; i < count; i++)
		memcpy(to + i * to_stride, from + i * from_stride, len);
}

/* With a constant length, the compiler moves an element in registers and calls nothing. */
static ALWAYS_INLINE void copy(char *to, size_t to_stride, const char *from, size_t from_stride,
			       size_t len, size_t count)
{
	if (len == 8)
		copy_each(to, to_stride, from, from_stride, 8, count);
	else if (len == 4)
		copy_each(to, to_stride, from, from_stride, 4, count);
	else if (len == 16)
		copy_each(to, to_stride, from, from_stride, 16, count);
	else
		copy_each(to, to_stride, from, from_stride, len, count);
}

void blocks_copy(const struct blocks *to, const struct blocks *from)
{
	copy(to->at, to->stride, from->at, from->stride, to->len, to->count);
}

/* Makes a single block part of the ones before it, if it continues them. */
static bool extend(struct blocks *last, const struct blocks *next)
{
	uintptr_t first = (uintptr_t)last->at, at = (uintptr_t)next->at;

	if (next->count > 1 || at < first)
		return false;
	if (last->count == 1 && at - first == last->len) {
		last->len += next->len;
		return true;
	}
	if (last->len != next->len || (last->count > 1 && at - first != last->count * last->stride))
		return false;
	if (last->count++ == 1)
		last->stride = at - first;
	return true;
}

bool batch_add(struct batch *batch, struct blocks blocks)
{
	batch->len += blocks.len * blocks.count;
	if (blocks.stride == blocks.len) {
		blocks.len *= blocks.count;
		blocks.count = 1;
	}
	return (batch->parts.len && extend((struct blocks *)vec_end(&batch->parts) - 1, &blocks)) ||
	       vec_append(&batch->parts, &blocks, sizeof(blocks));
}

void batch_pack(const struct batch *batch)
{
	const struct blocks *end = vec_end(&batch->parts);
	char *to = batch->stage;

	for (const struct blocks *part = batch->parts.data; part != end; part++) {
		copy(to, part->len, part->at, part->stride, part->len, part->count);
		to += part->len * part->count;
	}
}

void batch_unpack(const struct batch *batch)
{
	const struct blocks *end = vec_end(&batch->parts);
	const char *from = batch->stage;

	for (const struct blocks *part = batch->parts.data; part != end; part++) {
		copy(part->at, part->stride, from, part->len, part->len, part->count);
		from += part->len * part->count;
	}
}
