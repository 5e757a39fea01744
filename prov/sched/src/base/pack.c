/* Copying between the memory of a layout and packed bytes, from any position of its stream. */
#include <sys/param.h>

#include "base/buffer.h"

/* Fine elements are copied a block at a time, in batches that stay in the first cache. */
#define BATCH 64
/* Longer blocks are worth a call of the C library. */
#define LONGEST_INLINE 256
/* Blocks that lie lines apart are asked for this many ahead: the processor would be too late. */
#define AHEAD 32

#define INLINE static inline __attribute__((always_inline))

/* Addresses are numbers, since element 0 may lie outside any object. */
struct strided {
	uintptr_t at;
	uintptr_t stride;
};

INLINE void copy_word(struct strided to, struct strided from, size_t at, size_t word)
{
	memcpy((void *)(to.at + at), (const void *)(from.at + at), word);
}

/* With a constant word, each block is moved in registers.  Its last word may overlap another. */
INLINE void copy_in_words(struct strided to, struct strided from, size_t len, size_t count,
			  size_t word)
{
	bool are_apart = MAX(to.stride, from.stride) >= SCHED_CACHE_LINE;

	for (; count; count--, to.at += to.stride, from.at += from.stride) {
		if (are_apart && count > AHEAD) {
			__builtin_prefetch((const void *)(from.at + AHEAD * from.stride));
			__builtin_prefetch((const void *)(to.at + AHEAD * to.stride));
		}
		for (size_t at = 0; at + word < len; at += word)
			copy_word(to, from, at, word);
		copy_word(to, from, len - word, word);
	}
}

static SCHED_NOINLINE void copy_blocks(struct strided to, struct strided from, size_t len,
				       size_t count)
{
	if (len == 8)
		copy_in_words(to, from, 8, count, 8);
	else if (len == 4)
		copy_in_words(to, from, 4, count, 4);
	else if (len == 16)
		copy_in_words(to, from, 16, count, 16);
	else if (len > LONGEST_INLINE)
		for (; count; count--, to.at += to.stride, from.at += from.stride)
			sched_copy((void *)to.at, (const void *)from.at, len);
	else if (len >= 64)
		copy_in_words(to, from, len, count, 64);
	else if (len > 16)
		copy_in_words(to, from, len, count, 16);
	else if (len > 4)
		copy_in_words(to, from, len, count, 4);
	else
		copy_in_words(to, from, len, count, 1);
}

struct mover {
	uintptr_t packed; /* the next byte */
	bool packs;
};

INLINE void move_blocks(const struct mover *mover, struct strided memory, struct strided packed,
			size_t len, size_t count)
{
	if (mover->packs)
		copy_blocks(packed, memory, len, count);
	else
		copy_blocks(memory, packed, len, count);
}

static void move_fine_elements(struct mover *mover, const struct sched_layout *layout,
			       uintptr_t base, size_t count)
{
	for (const struct sched_part *part = layout->parts;
	     part < layout->parts + layout->num_parts; part++) {
		struct strided memory = { base + (uintptr_t)part->offset, layout->extent };
		struct strided packed = { mover->packed + part->start, layout->size };

		for (size_t i = 0; i < part->count; i++) {
			move_blocks(mover, memory, packed, part->len, count);
			memory.at += (uintptr_t)part->stride;
			packed.at += part->len;
		}
	}
	mover->packed += count * layout->size;
}

/* NOLINTBEGIN(misc-no-recursion): bounded by SCHED_LAYOUT_DEPTH */

static void move_stream(struct mover *mover, const struct sched_layout *layout, uintptr_t base,
			size_t at, size_t size);

INLINE void move_part(struct mover *mover, const struct sched_part *part, uintptr_t base, size_t at,
		      size_t size)
{
	struct strided memory = { base + (uintptr_t)part->offset, part->stride };
	size_t whole = part->count;

	if (at) {
		memory.at += at / part->len * memory.stride;
		at %= part->len;
	}
	for (size_t count; size; memory.at += count * memory.stride, at = 0) {
		size_t len = MIN(size, part->len - at);

		count = len < part->len || part->inner ? 1 :
			size == whole * len	       ? whole :
							 size / len;
		if (part->inner) {
			move_stream(mover, part->inner, memory.at, at, len);
		} else {
			move_blocks(mover, (struct strided){ memory.at + at, memory.stride },
				    (struct strided){ mover->packed, len }, len, count);
			mover->packed += count * len;
		}
		size -= count * len;
	}
}

static void move_element(struct mover *mover, const struct sched_layout *layout, uintptr_t base,
			 size_t at, size_t size)
{
	const struct sched_part *part = sched_layout_part(layout, at);

	for (at -= part->start; size; part++, at = 0) {
		size_t step = MIN(size, part->count * part->len - at);

		move_part(mover, part, base, at, step);
		size -= step;
	}
}

static void move_stream(struct mover *mover, const struct sched_layout *layout, uintptr_t base,
			size_t at, size_t size)
{
	if (at >= layout->size) {
		/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): one in use is not empty */
		base += at / layout->size * (uintptr_t)layout->extent;
		at %= layout->size;
	}
	for (size_t count; size; base += count * (uintptr_t)layout->extent, at = 0) {
		size_t step = MIN(size, layout->size - at);

		count = layout->is_fine && !at && size / 2 >= step ? MIN(size / step, BATCH) : 1;
		if (count > 1)
			move_fine_elements(mover, layout, base, count);
		else
			move_element(mover, layout, base, at, step);
		size -= count * step;
	}
}

/* NOLINTEND(misc-no-recursion) */

SCHED_NOINLINE void sched_layout_pack(const struct sched_layout *layout, uintptr_t base, size_t at,
				      void *to, size_t size)
{
	move_stream(&(struct mover){ (uintptr_t)to, true }, layout, base, at, size);
}

SCHED_NOINLINE void sched_layout_unpack(const struct sched_layout *layout, uintptr_t base,
					size_t at, const void *from, size_t size)
{
	move_stream(&(struct mover){ (uintptr_t)from, false }, layout, base, at, size);
}
