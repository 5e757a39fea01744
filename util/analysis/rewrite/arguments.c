#include "util/analysis/rewrite/arguments.h"
#include "util/lib/base/array.h"

static const struct shape {
	bool many[2];  /* a block for each member: at the root, if there is one */
	bool varies;   /* in length and place */
	bool in_place; /* its input may be its output */
} shapes[] = {
	[FISCHED_REDUCE_TO_ROOT] = { .in_place = true },
	[FISCHED_ALLREDUCE] = { .in_place = true },
	[FISCHED_GATHER] = { .many[OUT] = true },
	[FISCHED_GATHERV] = { .many[OUT] = true, .varies = true },
	[FISCHED_SCATTER] = { .many[IN] = true },
	[FISCHED_SCATTERV] = { .many[IN] = true, .varies = true },
	[FISCHED_ALLGATHER] = { .many[OUT] = true },
	[FISCHED_ALLGATHERV] = { .many[OUT] = true, .varies = true },
	[FISCHED_ALLTOALL] = { .many = { true, true } },
	[FISCHED_ALLTOALLV] = { .many = { true, true }, .varies = true },
	[FISCHED_SCAN] = { .in_place = true },
	[FISCHED_EXSCAN] = { .in_place = false },
};

static uint32_t member_of(const struct arguments *args, uint32_t rank)
{
	const uint32_t *at = bsearch(&rank, args->ranks, args->count, sizeof(rank), index_compare);

	return at ? at - args->ranks : JOB_NONE;
}

/* The member's extents in one direction. */
static struct extent *extents_of(const struct arguments *args, enum direction way, uint32_t index,
				 uint32_t *count)
{
	*count = 1;
	if (!shapes[args->collective->kind].many[way])
		return &args->extents[way][index];
	*count = args->root == JOB_NONE || index == args->root ? args->count : 0;
	return &args->extents[way][args->root == JOB_NONE ? (size_t)index * args->count : 0];
}

static struct extent *extent_of(const struct arguments *args, enum direction way, uint32_t index,
				uint32_t peer)
{
	uint32_t count;
	struct extent *extents = extents_of(args, way, index, &count);

	return &extents[count > 1 ? peer : 0];
}

static void add_piece(struct arguments *args, const struct terms *terms, const struct piece *piece)
{
	const struct result *is = &piece->is;
	uint32_t to = member_of(args, piece->rank), from = member_of(args, piece->source);

	*extent_of(args, OUT, to, from) = (struct extent){ { is->buffer, is->offset }, is->len };
	if (!args->collective->reduced)
		*extent_of(args, IN, from, to) =
			(struct extent){ terms_origin(terms, is->term, piece->source, is->position),
					 is->len };
}

int arguments_init(struct arguments *args, const struct slices *slices, uint32_t index)
{
	const struct found *found = slices->found;
	const struct collective *collective = &found->collectives[index];
	const struct terms *terms = &found->terms;
	uint32_t count = terms_get(terms, collective->members).count, last;

	*args = (struct arguments){ .collective = collective, .count = count };
	args->reduced = terms_get(terms, collective->reduced);
	if (!array_new(args->ranks, count))
		return -FI_ENOMEM;
	for (uint32_t i = 0; i < count; i++)
		args->ranks[i] = terms_next(terms, collective->members,
					    i ? args->ranks[i - 1] + 1 : 0, &last);
	args->root = member_of(args, collective->root);
	for (int way = IN; way <= OUT; way++) {
		bool square = shapes[collective->kind].many[way] && args->root == JOB_NONE;

		if (!array_new(args->extents[way], (size_t)count * (square ? count : 1)) ||
		    !array_new(args->tables[way], count))
			return -FI_ENOMEM;
	}

	for (uint32_t i = slices->first_piece[index]; i < slices->first_piece[index + 1]; i++)
		add_piece(args, terms, &found->pieces[slices->pieces[i]]);
	for (uint32_t i = 0; collective->reduced && i < count; i++)
		args->extents[IN][i] = (struct extent){
			terms_origin(terms, collective->reduced, args->ranks[i],
				     collective->position),
			collective->len *
				(collective->kind == FISCHED_REDUCE_SCATTER_BLOCK ? count : 1),
		};
	return 0;
}

void arguments_free(struct arguments *args)
{
	free(args->ranks);
	for (int way = IN; way <= OUT; way++) {
		free(args->extents[way]);
		free(args->tables[way]);
	}
}

/* An allgather that makes no copy of a member's input is in place if that fills the gap. */
static bool gathers_in_place(struct arguments *args, uint32_t index)
{
	struct extent *in = &args->extents[IN][index], *own = extent_of(args, OUT, index, index);
	uint32_t other = 0;
	struct fisched_place place;

	if (own->place.buffer || !in->len)
		return false;
	own->len = in->len;
	while (other + 1 < args->count && !extent_of(args, OUT, index, other)->place.buffer)
		other++;
	place = extent_of(args, OUT, index, other)->place;
	if (in->place.buffer != place.buffer ||
	    (args->collective->kind == FISCHED_ALLGATHER &&
	     in->place.offset != place.offset + ((int64_t)index - other) * in->len))
		return false;
	*own = *in;
	return true;
}

/* Gives the algorithm the job's own memory, if all of the blocks are there and that is wanted. */
static void lay_out(struct arguments *args, enum direction way, struct operand *operand,
		    bool direct)
{
	const struct shape *shape = &shapes[args->collective->kind];
	const struct extent *extents = operand->extents;
	struct fisched_block *blocks = args->tables[way];
	int64_t packed = 0;

	operand->blocks = blocks;
	operand->base = (struct fisched_place){ 0 };
	for (uint32_t i = 0; i < operand->count; i++) {
		blocks[i].len =
			shape->many[way] && !shape->varies ? args->collective->len : extents[i].len;
		blocks[i].offset = packed;
		packed += (int64_t)blocks[i].len;
		direct &= extents[i].place.buffer || !blocks[i].len;
	}
	for (uint32_t i = 0; direct && i < operand->count; i++) {
		if (!operand->base.buffer)
			operand->base = extents[i].place;
		blocks[i].offset =
			blocks[i].len ? extents[i].place.offset - operand->base.offset : 0;
	}
}

/* From the first byte of an operand in the job to its last. */
static struct extent hull(const struct operand *operand)
{
	struct extent all = { 0 };
	int64_t end = INT64_MIN;

	for (uint32_t i = 0; i < operand->count; i++) {
		const struct extent *extent = &operand->extents[i];

		if (!extent->place.buffer)
			continue;
		if (!all.place.buffer || extent->place.offset < all.place.offset)
			all.place = extent->place;
		if (extent->place.offset + extent->len > end)
			end = extent->place.offset + extent->len;
		all.len = end - all.place.offset;
	}
	return all;
}

void arguments_get(struct arguments *args, uint32_t index, struct member_call *member)
{
	enum fisched_coll_kind kind = args->collective->kind;
	struct operand *operands = member->operands;
	struct extent in, out;
	bool in_place, overlap;

	in_place = (kind == FISCHED_ALLGATHER || kind == FISCHED_ALLGATHERV) &&
		   gathers_in_place(args, index);
	for (int way = IN; way <= OUT; way++)
		operands[way].extents = extents_of(args, way, index, &operands[way].count);
	in = hull(&operands[IN]);
	out = hull(&operands[OUT]);
	overlap = in.place.buffer == out.place.buffer &&
		  in.place.offset < out.place.offset + out.len &&
		  out.place.offset < in.place.offset + in.len;
	in_place |= overlap && shapes[kind].in_place && in.place.offset == out.place.offset;
	lay_out(args, IN, &operands[IN], in_place || !overlap);
	lay_out(args, OUT, &operands[OUT], true);

	member->coll = (struct fisched_coll){
		.kind = kind,
		.flags = in_place ? FISCHED_COLL_IN_PLACE : 0,
		.root = args->root,
		.datatype = args->reduced.datatype,
		.op = args->reduced.op,
		.len = args->collective->len,
		.in_blocks = args->tables[IN],
		.out_blocks = args->tables[OUT],
	};
	if (shapes[kind].varies)
		member->coll.len = kind == FISCHED_SCATTERV ? out.len : in.len;
	/* Its one output has offset 0, like any that is added here. */
	for (uint32_t i = 0; kind == FISCHED_REDUCE_SCATTER && i < args->count; i++)
		args->tables[OUT][i].len = args->extents[OUT][i].len;
}
