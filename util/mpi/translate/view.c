#include "util/mpi/translate/view.h"

#include <stdlib.h>

#include "util/mpi/runtime/error.h"

static inline int find_type(struct view *view, MPI_Datatype handle)
{
	int err = MPI_SUCCESS;

	if (!view->type || view->type->handle != handle)
		view->type = type_get(handle, &err);
	return view->type ? MPI_SUCCESS : err;
}

/* Describes one of `num_blocks` blocks of `count` elements of the view's type. */
static inline int describe(const struct view *view, const void *buf, int64_t count,
			   uint32_t num_blocks, struct fi_sched_region *region)
{
	const struct type *type = view->type;
	int64_t len, total;

	if (unlikely(count < 0))
		return error_set(MPI_ERR_COUNT, "a count is negative");
	if (unlikely(__builtin_mul_overflow(count, type->size, &len) ||
		     __builtin_mul_overflow(len, num_blocks, &total)))
		return error_set(MPI_ERR_COUNT, "a count is larger than memory");
	if (unlikely(!buf && len && !type->true_lb))
		return error_set(MPI_ERR_BUFFER, "a buffer is NULL");
	*region = type_region(type, buf, len);
	return MPI_SUCCESS;
}

static inline const void *first_byte(const struct view *view, const void *buf, uint64_t element)
{
	return (const void *)((uintptr_t)buf + element * view->type->extent + view->type->true_lb);
}

int view_equal(struct view *view, const struct side *side, uint32_t num_blocks)
{
	int err = find_type(view, side->type);

	if (likely(!err))
		err = describe(view, side->buf, side->count, num_blocks, &view->side.whole);
	if (likely(view->side.whole.len))
		view->first = first_byte(view, side->buf, 0);
	return err;
}

static int check_arrays(const struct arrays *arrays, enum spread spread)
{
	if ((spread >= PACKED_BLOCKS && !arrays->counts.values) ||
	    (spread >= PLACED_BLOCKS && !arrays->displs.values) ||
	    (spread == TYPED_BLOCKS && !arrays->types))
		return error_set(MPI_ERR_ARG, "an array of counts, displacements or types is NULL");
	return MPI_SUCCESS;
}

static inline int place_blocks(struct view *view, const struct side *side, enum spread spread,
			       const struct fisched_neighbor *neighbors)
{
	const struct arrays *arrays = side->arrays;
	bool typed = spread == TYPED_BLOCKS;
	uint64_t next = 0;

	for (uint32_t i = 0; i < view->side.num_blocks; i++) {
		struct fi_sched_region *block = &view->side.blocks[i];
		int64_t count =
			spread >= PACKED_BLOCKS ? numbers_at(arrays->counts, i) : side->count;
		uint64_t place =
			spread >= PLACED_BLOCKS ? (uint64_t)numbers_at(arrays->displs, i) : next;
		/* A displacement counts elements or, with a type for each block, bytes. */
		const void *buf = (const void *)((uintptr_t)side->buf + (typed ? place : 0));
		uint64_t element = typed ? 0 : place;
		int err;

		next += spread == ONE_BLOCK ? 0 : count;
		/* Programs leave the types of empty blocks null. */
		if ((typed && !count) || (neighbors && neighbors[i].rank == PLAN_NO_RANK)) {
			*block = (struct fi_sched_region){ 0 };
			continue;
		}
		err = find_type(view, typed ? arrays->types[i] : side->type);
		if (unlikely(err || (err = describe(view, buf, count, 1, block))))
			return err;
		block->offset = (ptrdiff_t)(element * view->type->size);
		if (block->len && !view->first)
			view->first = first_byte(view, buf, element);
	}
	view->side.whole.buf = (void *)side->buf;
	view->side.whole.layout = typed || !view->type ? NULL : view->type->layout;
	return MPI_SUCCESS;
}

LAYER_NOINLINE LAYER_FLATTEN int view_blocks(struct view *view, const struct side *side,
					     enum spread spread, uint32_t num_peers,
					     const struct fisched_neighbor *neighbors,
					     struct fi_sched_region room[VIEW_ROOM])
{
	int err = num_peers ? check_arrays(side->arrays, spread) : MPI_SUCCESS;

	if (err)
		return err;
	view->side.num_blocks = num_peers;
	view->side.blocks = num_peers > VIEW_ROOM ? malloc(num_peers * sizeof(*room)) : room;
	if (!view->side.blocks)
		return error_no_memory();
	/* The usual kind has a copy of its own, with fewer tests in its loop. */
	return spread == PLACED_BLOCKS && !neighbors ?
		       place_blocks(view, side, PLACED_BLOCKS, NULL) :
		       place_blocks(view, side, spread, neighbors);
}
