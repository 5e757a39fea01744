#include "util/mpi/translate/view.h"

#include <stdlib.h>

#include "util/mpi/runtime/error.h"

/* Elements of the user's that lie together in a stage. */
struct piece {
	void *buf;
	MPI_Count count;
	struct type *type;
	uint64_t offset;
};

struct stage {
	char *packed;
	uint32_t num_pieces;
	struct piece pieces[];
};

static inline int check_piece(struct piece *piece, const void *buf, uint32_t num_blocks,
			      int64_t *len)
{
	if (unlikely(piece->count < 0))
		return error_set(MPI_ERR_COUNT, "a count is negative");
	if (unlikely(__builtin_mul_overflow(piece->count, num_blocks, &piece->count) ||
		     __builtin_mul_overflow(piece->count, piece->type->size, len)))
		return error_set(MPI_ERR_COUNT, "a count is larger than memory");
	if (unlikely(!buf && *len && !piece->type->true_lb))
		return error_set(MPI_ERR_BUFFER, "a buffer is NULL");
	return MPI_SUCCESS;
}

static const void *first_byte(const struct piece *piece)
{
	return (const void *)((uintptr_t)piece->buf + piece->type->true_lb);
}

static int stage_create(struct view *view, uint32_t room)
{
	view->stage = calloc(1, sizeof(*view->stage) + room * sizeof(struct piece));
	return view->stage ? MPI_SUCCESS : error_no_memory();
}

static void stage_add(struct stage *stage, const struct piece *piece)
{
	stage->pieces[stage->num_pieces++] = *piece;
	type_hold(piece->type);
}

static int stage_allocate(struct view *view, uint64_t len)
{
	view->base = view->stage->packed = malloc(len);
	return view->base ? MPI_SUCCESS : error_no_memory();
}

static LAYER_NOINLINE int stage_whole(struct view *view, struct piece piece, uint64_t len)
{
	int err = stage_create(view, 1);

	if (err)
		return err;
	stage_add(view->stage, &piece);
	return stage_allocate(view, len);
}

int view_equal(struct view *view, const struct side *side, uint32_t num_blocks)
{
	struct piece piece = { .buf = (void *)side->buf, .count = side->count };
	int64_t len = 0;
	int err;

	piece.type = type_get(side->type, &err);
	if (likely(piece.type))
		err = check_piece(&piece, side->buf, num_blocks, &len);
	if (unlikely(err))
		return err;
	view->base = piece.buf;
	view->type = piece.type;
	view->len = side->count * piece.type->size;
	view->first = len ? first_byte(&piece) : NULL;
	return likely(piece.type->dense || !len) ? MPI_SUCCESS : stage_whole(view, piece, len);
}

static int check_arrays(const struct arrays *arrays, enum spread spread)
{
	if ((spread >= PACKED_BLOCKS && !arrays->counts.values) ||
	    (spread >= PLACED_BLOCKS && !arrays->displs.values) ||
	    (spread == TYPED_BLOCKS && !arrays->types))
		return error_set(MPI_ERR_ARG, "an array of counts, displacements or types is NULL");
	return MPI_SUCCESS;
}

/* Sets the blocks to where they are in the user's buffer, and lists the pieces that have data. */
static inline int place_blocks(struct view *view, const struct side *side, enum spread spread,
			       uint32_t num_peers, const struct fisched_neighbor *neighbors,
			       struct piece *pieces, bool *dense)
{
	const struct arrays *arrays = side->arrays;
	bool typed = spread == TYPED_BLOCKS;
	struct type *type = NULL;
	uint64_t next = 0;

	for (uint32_t i = 0; i < num_peers; i++) {
		struct piece piece = { .count = spread >= PACKED_BLOCKS ?
							numbers_at(arrays->counts, i) :
							side->count };
		uint64_t offset =
			spread >= PLACED_BLOCKS ? (uint64_t)numbers_at(arrays->displs, i) : next;
		int64_t len = 0;
		int err;

		next += spread == ONE_BLOCK ? 0 : piece.count;
		/* Programs leave the types of empty blocks null. */
		if ((typed && !piece.count) ||
		    (neighbors && neighbors[i].rank == (uint32_t)MPI_PROC_NULL)) {
			view->blocks[i] = (struct fisched_block){ 0 };
			continue;
		}
		if ((typed || !type) &&
		    !(type = type_get(typed ? arrays->types[i] : side->type, &err)))
			return err;
		piece.type = type;
		/* With MPI_BOTTOM, a displacement in bytes is the address. */
		err = check_piece(&piece, typed && offset ? (void *)offset : side->buf, 1, &len);
		if (unlikely(err))
			return err;
		offset *= typed ? 1 : type->extent;
		piece.buf = (void *)((uintptr_t)side->buf + offset);
		pieces[i] = piece;
		view->blocks[i] = (struct fisched_block){ (int64_t)offset, len };
		*dense &= type->dense || !len;
		if (len && !view->first)
			view->first = first_byte(&piece);
	}
	view->type = type;
	return MPI_SUCCESS;
}

static LAYER_NOINLINE int stage_blocks(struct view *view, uint32_t num_peers, struct piece *pieces)
{
	uint64_t total = 0;
	int err = stage_create(view, num_peers);

	for (uint32_t i = 0; i < num_peers && !err; i++) {
		view->blocks[i].offset = (int64_t)total;
		pieces[i].offset = total;
		if (view->blocks[i].len)
			stage_add(view->stage, &pieces[i]);
		if (__builtin_add_overflow(total, view->blocks[i].len, &total))
			err = error_no_memory();
	}
	return err ? err : stage_allocate(view, total);
}

LAYER_NOINLINE LAYER_FLATTEN int view_blocks(struct view *view, const struct side *side,
					     enum spread spread, uint32_t num_peers,
					     const struct fisched_neighbor *neighbors,
					     struct fisched_block room[VIEW_ROOM])
{
	struct piece few[VIEW_ROOM], *pieces = few;
	bool dense = true;
	int err = num_peers ? check_arrays(side->arrays, spread) : MPI_SUCCESS;

	if (err)
		return err;
	view->base = (void *)side->buf;
	view->blocks = room;
	/* The pieces follow the blocks. */
	if (num_peers > VIEW_ROOM) {
		view->blocks = calloc(num_peers, sizeof(*view->blocks) + sizeof(*pieces));
		if (!view->blocks)
			return error_no_memory();
		pieces = (struct piece *)(view->blocks + num_peers);
	}
	/* The usual kind has a copy of its own, with fewer tests in its loop. */
	err = spread == PLACED_BLOCKS && !neighbors ?
		      place_blocks(view, side, PLACED_BLOCKS, num_peers, NULL, pieces, &dense) :
		      place_blocks(view, side, spread, num_peers, neighbors, pieces, &dense);
	if (!err && !dense)
		err = stage_blocks(view, num_peers, pieces);
	return err;
}

void view_free(struct view *view, const struct fisched_block *room)
{
	if (unlikely(view->blocks) && view->blocks != room)
		free(view->blocks);
	if (unlikely(view->stage))
		stage_free(view->stage);
}

LAYER_NOINLINE int stage_pack(const struct stage *stage)
{
	int err = MPI_SUCCESS;

	for (uint32_t i = 0; i < stage->num_pieces && !err; i++) {
		const struct piece *piece = &stage->pieces[i];

		err = type_pack(piece->type, piece->buf, piece->count,
				stage->packed + piece->offset);
	}
	return err;
}

LAYER_NOINLINE int stage_unpack(const struct stage *stage)
{
	int err = MPI_SUCCESS;

	for (uint32_t i = 0; i < stage->num_pieces && !err; i++) {
		const struct piece *piece = &stage->pieces[i];

		err = type_unpack(piece->type, piece->buf, piece->count,
				  stage->packed + piece->offset);
	}
	return err;
}

LAYER_NOINLINE void stage_free(struct stage *stage)
{
	for (uint32_t i = 0; i < stage->num_pieces; i++)
		type_release(stage->pieces[i].type);
	free(stage->packed);
	free(stage);
}
