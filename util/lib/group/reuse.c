#include "util/lib/group/reuse.h"

#include "util/lib/coll/by_block.h"

/* A plan has commands for empty blocks too, unless the blocks are many and most are empty. */
#define FEW_BLOCKS 128
#define SPARSE_SHARE 4

enum {
	IN,
	OUT,
	SIDES
};

static const struct plan_side *side_of(const struct plan_args *args, int side)
{
	return side == IN ? args->in : args->out;
}

static const struct fisched_neighbor *neighbors_of(const struct plan_args *args, int side)
{
	return side == IN ? args->coll->destinations : args->coll->sources;
}

/* The length of the block of a gatherv or a scatterv, away from the root. */
static uint64_t lone_block(const struct plan_args *args)
{
	return (args->coll->kind == FISCHED_GATHERV ? args->in : args->out)->whole.len;
}

static uint32_t count_blocks(const struct reusable_plan *reusable)
{
	return reusable->num_blocks[IN] + reusable->num_blocks[OUT];
}

static int list_blocks(struct reusable_plan *reusable, const struct plan_args *args)
{
	struct fisched_neighbor *block;

	reusable->num_blocks[IN] = args->in->num_blocks;
	reusable->num_blocks[OUT] = args->out->num_blocks;
	if (!array_new(reusable->blocks, count_blocks(reusable)))
		return -FI_ENOMEM;
	block = reusable->blocks;
	for (int side = IN; side < SIDES; side++) {
		const struct fi_sched_region *regions = side_of(args, side)->blocks;

		for (uint32_t i = 0; i < reusable->num_blocks[side]; i++, block++) {
			if (neighbors_of(args, side))
				*block = neighbors_of(args, side)[i];
			block->block = (struct fisched_block){ regions[i].offset, regions[i].len };
		}
	}
	return 0;
}

/* Only where a pair has one message, whose tag no other block can then change. */
static bool is_sparse(const struct reusable_plan *reusable, enum fisched_coll_kind kind)
{
	uint32_t count = count_blocks(reusable), filled = 0;

	if (kind == FISCHED_ALLGATHERV || kind == FISCHED_NEIGHBOR || count <= FEW_BLOCKS)
		return false;
	for (uint32_t i = 0; i < count; i++)
		filled += reusable->blocks[i].block.len != 0;
	return filled < count / SPARSE_SHARE;
}

/* Puts the blocks in order and apart, so that an offset tells its block. */
static void make_placeholders(struct reusable_plan *reusable, enum fisched_coll_kind kind)
{
	bool fills = reusable->follows_blocks && !is_sparse(reusable, kind);
	uint64_t offset = 0;

	for (uint32_t i = 0; i < count_blocks(reusable); i++) {
		struct fisched_block *block = &reusable->blocks[i].block;

		if (reusable->follows_blocks)
			block->len =
				block->len || (fills && reusable->blocks[i].rank != PLAN_NO_RANK);
		block->offset = (int64_t)offset;
		offset += block->len + 1;
	}
}

/* The blocks in the form that an algorithm takes.  `room` is for as many neighbours. */
static struct fisched_coll with_blocks(const struct reusable_plan *reusable,
				       const struct plan_args *args, void *room)
{
	const struct fisched_neighbor *block = reusable->blocks;
	const struct fisched_block *tables[SIDES] = { NULL };
	struct fisched_coll coll = *args->coll;
	struct fisched_neighbor *neighbors = room;
	struct fisched_block *table = room;
	uint32_t counts[SIDES] = { 0 };

	for (int side = IN; side < SIDES; side++) {
		tables[side] = reusable->num_blocks[side] ? table : NULL;
		for (uint32_t i = 0; i < reusable->num_blocks[side]; i++, block++) {
			if (coll.kind != FISCHED_NEIGHBOR)
				*table++ = block->block;
			else if (block->rank != PLAN_NO_RANK)
				neighbors[counts[side]++] = *block;
		}
		neighbors += counts[side];
	}
	coll.destinations = room;
	coll.num_destinations = counts[IN];
	coll.sources = coll.destinations + counts[IN];
	coll.num_sources = counts[OUT];
	if (coll.kind == FISCHED_NEIGHBOR)
		return coll;
	coll.in_blocks = tables[IN];
	coll.out_blocks = tables[OUT] ? tables[OUT] : tables[IN];
	/* Away from the root of a gatherv or a scatterv, there is one block and no table. */
	if (coll.out_blocks)
		coll.len = coll.out_blocks[args->group->rank].len;
	else
		coll.len = reusable->follows_blocks ? 1 : lone_block(args);
	return coll;
}

/* Moves a place in the input or the output to the buffer of its block. */
static void move_to_block(const struct reusable_plan *reusable, const uint32_t *ids,
			  struct fisched_place *place)
{
	int side = place->buffer == FISCHED_INPUT ? IN : OUT;
	uint32_t low = side == IN ? 0 : reusable->num_blocks[IN];
	uint32_t high = low + reusable->num_blocks[side];

	if ((place->buffer != FISCHED_INPUT && place->buffer != FISCHED_OUTPUT) || low == high)
		return;
	while (low + 1 < high) {
		uint32_t middle = low + (high - low) / 2;

		if (reusable->blocks[middle].block.offset <= place->offset)
			low = middle;
		else
			high = middle;
	}
	*place = (struct fisched_place){ ids[low], 0 };
}

/* Gives a buffer to each block that is not empty.  `ids` has room for one of each block. */
static void split_into_blocks(struct reusable_plan *reusable, struct fisched_graph *graph,
			      uint32_t *ids)
{
	reusable->first_block = graph->num_buffers + 1;
	for (uint32_t i = 0; i < count_blocks(reusable); i++) {
		if (reusable->blocks[i].block.len)
			ids[i] = (uint32_t)fisched_graph_add_buffer(graph, 0);
	}
	for (uint32_t i = 0; i < graph->num_ops; i++) {
		move_to_block(reusable, ids, &graph->ops[i].dst);
		move_to_block(reusable, ids, &graph->ops[i].src);
		if (reusable->follows_blocks)
			graph->ops[i].flags |= GRAPH_OP_WHOLE;
	}
}

static int build_with_blocks(struct reusable_plan *reusable, const struct plan_args *args,
			     struct fisched_graph **graph)
{
	const struct group *group = args->group;
	struct fisched_neighbor *room;
	struct fisched_coll coll;
	const char *algorithm;
	bool is_padded;
	int ret = list_blocks(reusable, args);

	if (ret || !array_new(room, count_blocks(reusable)))
		return -FI_ENOMEM;
	coll = with_blocks(reusable, args, room);
	algorithm = coll_choose_by_block(group->layout, &coll, &reusable->least_len,
					 &reusable->most_len, &is_padded);
	if (algorithm) {
		reusable->by_block = true;
		/* In place, blocks wait in scratch. */
		reusable->follows_blocks = !is_padded && (coll.kind != FISCHED_ALLTOALLV ||
							  !(coll.flags & FISCHED_COLL_IN_PLACE));
		make_placeholders(reusable, coll.kind);
		coll = with_blocks(reusable, args, room);
	}
	reusable->lone_len = coll.len;
	reusable->algorithm = algorithm ? algorithm : fisched_coll_choose(group->layout, &coll);
	ret = fisched_coll_build(group->layout, group->rank, &coll, algorithm, graph);
	if (!ret && algorithm)
		split_into_blocks(reusable, *graph, (uint32_t *)room);
	free(room);
	return ret;
}

static int build_with_len(struct reusable_plan *reusable, const struct plan_args *args,
			  struct fisched_graph **graph)
{
	uint64_t len = args->coll->len;
	int ret =
		fisched_coll_build(args->group->layout, args->group->rank, args->coll, NULL, graph);

	if (ret)
		return ret;
	reusable->algorithm = fisched_coll_choose(args->group->layout, args->coll);
	reusable->scales = len && !args->is_exact && (*graph)->least_len < (*graph)->most_len;
	reusable->least_len = reusable->scales ? (*graph)->least_len : len;
	reusable->most_len = reusable->scales ? (*graph)->most_len : len;
	(*graph)->unit = reusable->scales ? len : 0;
	return 0;
}

int reuse_build(struct reusable_plan *reusable, const struct plan_args *args,
		const struct fisched_plan_attr *attr, plan_reduce_fn reduce)
{
	struct fisched_plan_attr all = group_attr(args->group, attr);
	struct fisched_graph *graph = NULL;
	int ret = reuse_kind_has_blocks(args->coll->kind) ?
			  build_with_blocks(reusable, args, &graph) :
			  build_with_len(reusable, args, &graph);

	reusable->len = args->coll->len;
	if (!ret)
		ret = plan_create(graph, &all, reduce, &reusable->plan);
	fisched_graph_free(graph);
	return ret;
}

void reuse_close(struct reusable_plan *reusable)
{
	fisched_plan_close(reusable->plan);
	free(reusable->blocks);
}

size_t reuse_footprint(const struct reusable_plan *reusable)
{
	return fisched_plan_footprint(reusable->plan) +
	       count_blocks(reusable) * sizeof(*reusable->blocks);
}

static inline bool block_fits(const struct reusable_plan *reusable, struct fisched_block built,
			      const struct fi_sched_region *region)
{
	if (reusable->follows_blocks)
		return built.len || !region->len;
	return built.len == region->len && (reusable->by_block || built.offset == region->offset);
}

bool reuse_has_blocks(const struct reusable_plan *reusable, const struct plan_args *args)
{
	const struct fisched_neighbor *block = reusable->blocks;
	uint64_t total = 0;

	for (int side = IN; side < SIDES; side++) {
		const struct fisched_neighbor *neighbors = neighbors_of(args, side);
		const struct plan_side *given = side_of(args, side);

		if (given->num_blocks != reusable->num_blocks[side])
			return false;
		for (uint32_t i = 0; i < given->num_blocks; i++, block++) {
			if (!block_fits(reusable, block->block, &given->blocks[i]) ||
			    (neighbors &&
			     (neighbors[i].rank != block->rank || neighbors[i].tag != block->tag)))
				return false;
			total += given->blocks[i].len;
		}
	}
	if (!count_blocks(reusable) && !reusable->follows_blocks)
		return reusable->lone_len == lone_block(args);
	if (args->coll->kind != FISCHED_ALLGATHERV)
		return true;
	total /= args->group->size;
	return total >= reusable->least_len && total <= reusable->most_len;
}

static void move_blocks(const struct reusable_plan *reusable, const struct plan_args *args)
{
	const struct fisched_neighbor *block = reusable->blocks;
	uint32_t id = reusable->first_block;

	for (int side = IN; side < SIDES; side++) {
		const struct plan_side *given = side_of(args, side);

		for (uint32_t i = 0; i < given->num_blocks; i++, block++) {
			if (block->block.len)
				plan_move(reusable->plan, id++, &given->blocks[i]);
		}
	}
}

int reuse_bind(struct reusable_plan *reusable, const struct plan_args *args)
{
	struct fisched_plan *plan = reusable->plan;
	int ret = 0;

	if (reusable->len != args->coll->len && (ret = plan_set_unit(plan, args->coll->len)))
		return ret;
	reusable->len = args->coll->len;
	if (reusable->space != args->space && (ret = fi_sched_set_space(plan->sched, args->space)))
		return ret;
	reusable->space = args->space;
	reusable->input = args->in->whole;
	reusable->output = args->out->whole;
	plan_move(plan, FISCHED_INPUT, &args->in->whole);
	plan_move(plan, FISCHED_OUTPUT, &args->out->whole);
	if (reusable->by_block)
		move_blocks(reusable, args);
	if (plan->is_stale)
		ret = plan_refresh(plan);
	reusable->is_bound = !ret && !reusable->by_block;
	return ret;
}
