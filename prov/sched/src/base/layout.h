/*
 * Where the bytes of a stream lie in memory: a list of strided blocks, which may nest, and which
 * repeats without end.  A layout never changes, so any thread may use it with no lock.
 */
#ifndef SCHED_LAYOUT_H
#define SCHED_LAYOUT_H

#include <stdatomic.h>
#include <stdbool.h>

#include <rdma/fi_sched.h>

/* It bounds the stack of a copy. */
#define SCHED_LAYOUT_DEPTH 256

/* As struct fi_sched_blocks, but never empty. */
struct sched_part {
	ptrdiff_t offset;
	size_t len;
	size_t count;
	ptrdiff_t stride;
	struct sched_layout *inner;
	size_t start; /* in the stream of one element */
};

struct sched_layout {
	struct fid_sched_layout fid;
	atomic_uint refs;
	unsigned int depth;
	size_t size; /* of the data of one element */
	ptrdiff_t extent;
	ptrdiff_t low, high; /* the bytes of one element lie between these */
	bool is_dense;	     /* the whole stream lies together */
	bool is_fine;	     /* an element is a few short blocks */
	size_t num_parts;
	struct sched_part parts[];
};

static inline struct sched_layout *sched_layout_of(struct fid_sched_layout *fid)
{
	return (struct sched_layout *)fid;
}

/* With one reference, and a zeroed fid.  Logs what it refuses. */
int sched_layout_create(const struct fi_sched_blocks *blocks, size_t count, ptrdiff_t extent,
			struct sched_layout **layout);

/* Both take NULL. */
void sched_layout_hold(struct sched_layout *layout);
void sched_layout_release(struct sched_layout *layout);

/* In these, element 0 is at `base`, and `at` is a position in the stream. */

/* That byte, and how many lie together from there. */
char *sched_layout_at(const struct sched_layout *layout, uintptr_t base, size_t at,
		      size_t *together);
/* Bounds from `base` on the first len bytes, which are not 0.  False if they overflow. */
bool sched_layout_bounds(const struct sched_layout *layout, size_t len, ptrdiff_t *low,
			 ptrdiff_t *high);

/* In pack.c */
void sched_layout_pack(const struct sched_layout *layout, uintptr_t base, size_t at, void *to,
		       size_t size);
void sched_layout_unpack(const struct sched_layout *layout, uintptr_t base, size_t at,
			 const void *from, size_t size);

/* The part that has this byte of an element. */
static inline const struct sched_part *sched_layout_part(const struct sched_layout *layout,
							 size_t at)
{
	size_t low = 0, high = at ? layout->num_parts : 0;

	while (low + 1 < high) {
		size_t middle = low + (high - low) / 2;

		if (layout->parts[middle].start <= at)
			low = middle;
		else
			high = middle;
	}
	return &layout->parts[low];
}

#endif
