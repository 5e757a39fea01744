/* Checks a collective's arguments, and puts them in the form that the algorithms take. */
#include <inttypes.h>

#include "util/lib/base/log.h"
#include "util/lib/coll/algorithm.h"
#include "util/lib/coll/by_block.h"

#define COLL_FLAGS (FISCHED_COLL_IN_PLACE | FISCHED_COLL_USER_OP | FISCHED_COLL_ORDERED)

enum property {
	ROOTED = 1 << 0,
	REDUCES = 1 << 1,
	VECTOR = 1 << 2, /* len is that of the whole vector */
	BLOCKS = 1 << 3, /* len is that of every rank's block */
	TABLE = 1 << 4,	 /* out_blocks has the same lengths on all ranks */
};

static const uint8_t properties[COLL_KINDS] = {
	[FISCHED_BCAST] = VECTOR | ROOTED,
	[FISCHED_REDUCE_TO_ROOT] = VECTOR | ROOTED | REDUCES,
	[FISCHED_ALLREDUCE] = VECTOR | REDUCES,
	[FISCHED_GATHER] = BLOCKS | ROOTED,
	[FISCHED_GATHERV] = ROOTED,
	[FISCHED_SCATTER] = BLOCKS | ROOTED,
	[FISCHED_SCATTERV] = ROOTED,
	[FISCHED_ALLGATHER] = BLOCKS,
	[FISCHED_ALLGATHERV] = TABLE,
	[FISCHED_ALLTOALL] = BLOCKS,
	[FISCHED_REDUCE_SCATTER_BLOCK] = BLOCKS | REDUCES,
	[FISCHED_REDUCE_SCATTER] = TABLE | REDUCES,
	[FISCHED_SCAN] = VECTOR | REDUCES,
	[FISCHED_EXSCAN] = VECTOR | REDUCES,
};

static const uint8_t element_sizes[] = {
	[FI_INT8] = 1,
	[FI_UINT8] = 1,
	[FI_INT16] = 2,
	[FI_UINT16] = 2,
	[FI_INT32] = 4,
	[FI_UINT32] = 4,
	[FI_INT64] = 8,
	[FI_UINT64] = 8,
	[FI_INT128] = 16,
	[FI_UINT128] = 16,
	[FI_SCHED_FLOAT16] = 2,
	[FI_SCHED_BFLOAT16] = 2,
	[FI_FLOAT] = sizeof(float),
	[FI_DOUBLE] = sizeof(double),
	[FI_LONG_DOUBLE] = sizeof(long double),
	[FI_FLOAT_COMPLEX] = 2 * sizeof(float),
	[FI_DOUBLE_COMPLEX] = 2 * sizeof(double),
	[FI_LONG_DOUBLE_COMPLEX] = 2 * sizeof(long double),
};

static const struct fisched_place input = { FISCHED_INPUT, 0 }, output = { FISCHED_OUTPUT, 0 };

#define refuse(coll, err, format, ...) \
	fisched_refuse(err, "%s: " format, fisched_coll_name((coll)->kind), __VA_ARGS__)

/* No offset that an algorithm works out, in scratch either, can overflow below this. */
#define MAX_BYTES (INT64_C(1) << 62)

static int check_len(const struct coll_call *call, uint64_t len, uint64_t limit)
{
	if (len > limit)
		return refuse(call->b->coll, FI_EINVAL, "%" PRIu64 " bytes make it too long", len);
	/* Elements of no size can only make up an empty vector. */
	if (len && (!call->element || len % call->element))
		return refuse(call->b->coll, FI_EINVAL,
			      "%" PRIu64 " bytes are no whole number of elements of %" PRIu64, len,
			      call->element);
	return 0;
}

/* *room is what the blocks so far have left of MAX_BYTES. */
static int check_block(const struct coll_call *call, const struct fisched_block *block,
		       uint64_t *room)
{
	uint64_t limit = *room;

	*room -= block->len;
	if (block->len && (block->offset < -MAX_BYTES || block->offset >= MAX_BYTES))
		return refuse(call->b->coll, FI_EINVAL, "the offset %" PRId64 " is out of range",
			      block->offset);
	return check_len(call, block->len, limit);
}

static int check_table(const struct coll_call *call, const struct fisched_block *table,
		       const char *name)
{
	int ret = table ? 0 : refuse(call->b->coll, FI_EINVAL, "%s is NULL", name);
	uint64_t room = MAX_BYTES;

	for (uint32_t i = 0; !ret && i < call->group.size; i++)
		ret = check_block(call, &table[i], &room);
	return ret;
}

static int check_neighbors(const struct coll_call *call, const struct fisched_neighbor *neighbors,
			   uint32_t count, const char *name)
{
	int ret = neighbors || !count ? 0 : refuse(call->b->coll, FI_EINVAL, "%s is NULL", name);
	uint64_t room = MAX_BYTES;

	for (uint32_t i = 0; !ret && i < count; i++) {
		if (neighbors[i].rank >= call->group.size)
			return refuse(call->b->coll, FI_EINVAL, "there is no rank %u among %u",
				      neighbors[i].rank, call->group.size);
		ret = check_block(call, &neighbors[i].block, &room);
	}
	return ret;
}

static struct coll_split equal_blocks(const struct coll_call *call, uint64_t len)
{
	return (struct coll_split){ NULL, len, call->group.size, call->group.size };
}

static int take_op(struct coll_call *call, const struct fisched_coll *coll)
{
	if (coll->flags & FISCHED_COLL_USER_OP) {
		call->element = coll->element;
		return 0;
	}
	if ((unsigned int)coll->datatype >= countof(element_sizes) ||
	    (unsigned int)coll->op > FI_BXOR)
		return refuse(coll, FI_EOPNOTSUPP, "op %d on datatype %d is no reduction", coll->op,
			      coll->datatype);
	call->element = element_sizes[coll->datatype];
	return 0;
}

static int take_mean_block(struct coll_call *call, const struct fisched_coll *coll)
{
	uint64_t total = 0;

	if (!coll->out_blocks)
		return refuse(coll, FI_EINVAL, "%s is NULL", "out_blocks");
	for (uint32_t i = 0; i < call->group.size; i++) {
		int ret = check_len(call, coll->out_blocks[i].len, MAX_BYTES - total);

		if (ret)
			return ret;
		total += coll->out_blocks[i].len;
	}
	call->len = total / call->group.size;
	call->split.table = coll->out_blocks;
	return 0;
}

/* Takes what is equal on all ranks, which is all that the choice of an algorithm may see. */
static int take_common(struct coll_call *call, struct coll_builder *b,
		       const struct fisched_layout *layout, const struct fisched_coll *coll)
{
	uint32_t has;
	int ret = 0;

	if (!layout || !coll)
		return fisched_refuse(FI_EINVAL, "the layout or the collective is NULL");
	if (!fisched_coll_name(coll->kind))
		return fisched_refuse(FI_EINVAL, "no collective has the kind %d", coll->kind);
	if (coll->flags & ~COLL_FLAGS)
		return refuse(coll, FI_EINVAL, "unknown flags %#x", coll->flags);

	has = properties[coll->kind];
	coll_builder_init(b, layout, coll);
	*call = (struct coll_call){
		.b = b,
		.layout = layout,
		.group = { .size = layout->size, .shape = layout->shape },
		.root = has & ROOTED ? coll->root : 0,
		.len = has & (VECTOR | BLOCKS) ? coll->len : 0,
		.element = 1,
	};
	if (call->root >= layout->size)
		return refuse(coll, FI_EINVAL, "there is no root %u among %u ranks", call->root,
			      layout->size);
	if (has & REDUCES)
		ret = take_op(call, coll);
	if (!ret)
		ret = check_len(call, call->len, MAX_BYTES / (has & BLOCKS ? layout->size : 1));
	if (!ret && (has & TABLE))
		ret = take_mean_block(call, coll);
	if (!call->element)
		call->element = 1;
	if (has & BLOCKS)
		call->split = equal_blocks(call, call->len);
	call->in_split = call->split;
	b->len = call->len;
	return ret;
}

/* The block that a rank passes to itself is a copy, which no peer could truncate or pad. */
static int check_own_block(const struct coll_call *call, uint64_t len)
{
	if (len == coll_own_len(call))
		return 0;
	return refuse(call->b->coll, FI_EINVAL,
		      "the rank's own block has both %" PRIu64 " and %" PRIu64 " bytes", len,
		      coll_own_len(call));
}

/* For gatherv and scatterv. */
static int take_root_table(struct coll_call *call, const struct fisched_coll *coll, bool in_place)
{
	bool gathers = coll->kind == FISCHED_GATHERV;
	int ret;

	if (!coll_is_root(call)) {
		call->split = equal_blocks(call, coll->len);
		return check_len(call, coll->len, MAX_BYTES / call->group.size);
	}
	call->split.table = gathers ? coll->out_blocks : coll->in_blocks;
	ret = check_table(call, call->split.table, gathers ? "out_blocks" : "in_blocks");
	return ret || in_place ? ret : check_own_block(call, coll->len);
}

/* Takes the lengths that differ from rank to rank. */
static int take_tables(struct coll_call *call, const struct fisched_coll *coll, bool in_place)
{
	int ret;

	switch (coll->kind) {
	case FISCHED_GATHERV:
	case FISCHED_SCATTERV:
		return take_root_table(call, coll, in_place);
	case FISCHED_ALLGATHERV:
		return check_table(call, coll->out_blocks, "out_blocks");
	case FISCHED_ALLTOALLV:
		call->split.table = coll->out_blocks;
		call->in_split.table = in_place ? coll->out_blocks : coll->in_blocks;
		ret = check_table(call, call->split.table, "out_blocks");
		if (!ret)
			ret = check_table(call, call->in_split.table, "in_blocks");
		return ret ? ret : check_own_block(call, call->in_split.table[call->group.me].len);
	case FISCHED_NEIGHBOR:
		if (in_place)
			return refuse(coll, FI_EINVAL, "it cannot work %s", "in place");
		ret = check_neighbors(call, coll->sources, coll->num_sources, "sources");
		return ret ? ret :
			     check_neighbors(call, coll->destinations, coll->num_destinations,
					     "destinations");
	default:
		return 0;
	}
}

/* In place, the result is made where the rank's block is, and moves to the front at the end. */
static void reduce_scatter(const struct coll_algorithm *algorithm, struct coll_call *call,
			   bool in_place)
{
	struct fisched_block *packed = NULL;

	if (call->split.table) {
		call->split.table = packed = coll_pack(call, NULL);
		if (!packed)
			return;
	}
	if (in_place) {
		call->work = output;
		call->out = coll_own(call, output);
	}
	coll_run(algorithm, call);
	coll_copy(call->b, output, call->out, coll_own_len(call));
	free(packed);
}

static void run(const struct coll_algorithm *algorithm, struct coll_call *call, bool in_place)
{
	bool is_root = coll_is_root(call);

	call->in = in_place ? output : input;
	call->out = output;
	switch (call->b->coll->kind) {
	case FISCHED_REDUCE_TO_ROOT:
	case FISCHED_GATHER:
	case FISCHED_GATHERV:
		if (!is_root)
			call->out = coll_scratch(call->b);
		if (in_place && call->b->coll->kind != FISCHED_REDUCE_TO_ROOT)
			call->in = coll_own(call, output);
		break;
	case FISCHED_SCATTER:
	case FISCHED_SCATTERV:
		call->in = is_root ? input : coll_scratch(call->b);
		if (in_place)
			call->out = coll_own(call, input);
		break;
	case FISCHED_ALLGATHER:
	case FISCHED_ALLGATHERV:
		if (in_place)
			call->in = coll_own(call, output);
		break;
	case FISCHED_REDUCE_SCATTER_BLOCK:
	case FISCHED_REDUCE_SCATTER:
		reduce_scatter(algorithm, call, in_place);
		return;
	default:
		break;
	}
	coll_run(algorithm, call);
}

const char *fisched_coll_choose(const struct fisched_layout *layout,
				const struct fisched_coll *coll)
{
	struct coll_builder b;
	struct coll_call call;

	return take_common(&call, &b, layout, coll) ? NULL : coll_choose_whole(&call)->name;
}

const char *coll_choose_by_block(const struct fisched_layout *layout,
				 const struct fisched_coll *coll, uint64_t *least, uint64_t *most,
				 bool *is_padded)
{
	const struct coll_algorithm *algorithm;
	struct coll_builder b;
	struct coll_call call;

	if (take_common(&call, &b, layout, coll))
		return NULL;
	algorithm = coll_choose_whole(&call);
	*least = b.least_len;
	*most = b.most_len;
	*is_padded = algorithm->flags & COLL_PADDED;
	return algorithm->flags & COLL_BY_BLOCK || *is_padded ? algorithm->name : NULL;
}

int fisched_coll_build(const struct fisched_layout *layout, uint32_t rank,
		       const struct fisched_coll *coll, const char *algorithm,
		       struct fisched_graph **graph)
{
	const struct coll_algorithm *chosen;
	struct coll_builder b;
	struct coll_call call;
	bool in_place;
	int ret = take_common(&call, &b, layout, coll);

	if (ret)
		return ret;
	if (!graph)
		return fisched_refuse(FI_EINVAL, "there is nowhere to store the graph");
	if (rank >= layout->size)
		return refuse(coll, FI_EINVAL, "there is no rank %u among %u", rank, layout->size);
	chosen = algorithm ? coll_find(coll->kind, algorithm) : coll_choose_whole(&call);
	if (!chosen)
		return refuse(coll, FI_ENOENT, "no algorithm is called \"%s\"", algorithm);
	if (!coll_keeps_order(chosen, &call))
		return refuse(coll, FI_EOPNOTSUPP, "%s cannot keep rank order", chosen->name);

	call.group.me = rank;
	in_place = (coll->flags & FISCHED_COLL_IN_PLACE) &&
		   (!(properties[coll->kind] & ROOTED) || rank == call.root);
	ret = take_tables(&call, coll, in_place);
	if (ret)
		return ret;
	run(chosen, &call, in_place);
	return coll_builder_finish(&b, graph);
}
