#include "base/layout.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/log.h"

/* The most blocks, and bytes, of an element that counts as fine. */
#define FINE_BLOCKS 16
#define FINE_SIZE 256

/* Widens the bounds of one thing to those of `count`, which is not 0, at that stride. */
static bool repeat(size_t count, ptrdiff_t stride, ptrdiff_t *low, ptrdiff_t *high)
{
	ptrdiff_t *end = stride < 0 ? low : high;
	ptrdiff_t last;

	return !__builtin_mul_overflow(count - 1, stride, &last) &&
	       !__builtin_add_overflow(*end, last, end);
}

bool sched_layout_bounds(const struct sched_layout *layout, size_t len, ptrdiff_t *low,
			 ptrdiff_t *high)
{
	*low = layout->low;
	*high = layout->high;
	return repeat((len - 1) / layout->size + 1, layout->extent, low, high);
}

static int add_part(struct sched_layout *layout, const struct fi_sched_blocks *blocks, size_t index)
{
	struct sched_layout *inner = sched_layout_of(blocks->inner);
	ptrdiff_t low = 0, high = (ptrdiff_t)blocks->len, size;

	if (inner && (!inner->size || inner->depth == SCHED_LAYOUT_DEPTH))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "the inner layout of entry %zu is empty, or nested %d deep",
				    index, SCHED_LAYOUT_DEPTH);
	if (__builtin_mul_overflow(blocks->len, blocks->count, &size) ||
	    __builtin_add_overflow(size, layout->size, &size) ||
	    (inner && !sched_layout_bounds(inner, blocks->len, &low, &high)) ||
	    !repeat(blocks->count, blocks->stride, &low, &high) ||
	    __builtin_add_overflow(low, blocks->offset, &low) ||
	    __builtin_add_overflow(high, blocks->offset, &high))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "entry %zu of the layout cannot lie in memory", index);

	layout->low = layout->size ? MIN(layout->low, low) : low;
	layout->high = layout->size ? MAX(layout->high, high) : high;
	layout->depth = MAX(layout->depth, inner ? inner->depth + 1 : 1);
	layout->parts[layout->num_parts++] =
		(struct sched_part){ blocks->offset, blocks->len, blocks->count,
				     blocks->stride, inner,	  layout->size };
	layout->size = (size_t)size;
	sched_layout_hold(inner);
	return 0;
}

static void classify(struct sched_layout *layout)
{
	size_t blocks = 0;

	if (layout->depth != 1)
		return;
	for (size_t i = 0; i < layout->num_parts; i++)
		blocks += layout->parts[i].count;
	layout->is_dense = blocks == 1 && layout->extent == (ptrdiff_t)layout->size;
	layout->is_fine = blocks == 1 || (blocks <= FINE_BLOCKS && layout->size <= FINE_SIZE);
}

int sched_layout_create(const struct fi_sched_blocks *blocks, size_t count, ptrdiff_t extent,
			struct sched_layout **out)
{
	struct sched_layout *layout = NULL;
	int ret = 0;

	if (count && !blocks)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "the array of blocks is NULL");
	if (count < PTRDIFF_MAX / sizeof(*layout))
		layout = malloc(sizeof(*layout) + count * sizeof(*layout->parts));
	if (!layout)
		return sched_refuse(FI_LOG_EP_DATA, FI_ENOMEM, "no memory for a layout");
	*layout = (struct sched_layout){ .refs = 1, .extent = extent };
	for (size_t i = 0; i < count && !ret; i++) {
		if (blocks[i].len && blocks[i].count)
			ret = add_part(layout, &blocks[i], i);
	}
	if (ret) {
		sched_layout_release(layout);
		return ret;
	}
	classify(layout);
	*out = layout;
	return 0;
}

void sched_layout_hold(struct sched_layout *layout)
{
	if (layout)
		atomic_fetch_add(&layout->refs, 1);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by SCHED_LAYOUT_DEPTH */
SCHED_NOINLINE void sched_layout_release(struct sched_layout *layout)
{
	if (!layout || atomic_fetch_sub(&layout->refs, 1) > 1)
		return;
	for (size_t i = 0; i < layout->num_parts; i++)
		sched_layout_release(layout->parts[i].inner);
	free(layout);
}

char *sched_layout_at(const struct sched_layout *layout, uintptr_t base, size_t at,
		      size_t *together)
{
	*together = SIZE_MAX;
	while (layout && !layout->is_dense) {
		const struct sched_part *part = sched_layout_part(layout, at % layout->size);

		base += at / layout->size * (uintptr_t)layout->extent + (uintptr_t)part->offset;
		at = at % layout->size - part->start;
		base += at / part->len * (uintptr_t)part->stride;
		at %= part->len;
		*together = MIN(*together, part->len - at);
		layout = part->inner;
	}
	return (char *)(base + at + (layout ? (uintptr_t)layout->low : 0));
}
