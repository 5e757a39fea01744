/*
 * Each rank judges its own moves.  If none objects to a kind, they also agree on its root
 * and its lengths, since every move has two ends.  Pieces within a rank are copied first.
 */
#include <fisched/coll.h>

#include "util/lib/pattern/dense.h"

/* An objection to taking all ranks for one host. */
#define SEVERAL_HOSTS (1U << (DENSE_BITS - 1))

/* The regular ones first, for they have more algorithms. */
static const enum fisched_coll_kind kinds[] = {
	FISCHED_BCAST,	   FISCHED_SCATTER,    FISCHED_SCATTERV, FISCHED_GATHER,    FISCHED_GATHERV,
	FISCHED_ALLGATHER, FISCHED_ALLGATHERV, FISCHED_ALLTOALL, FISCHED_ALLTOALLV,
};

#define NUM_KINDS countof(kinds)

/* One side of this rank's moves. */
struct fan {
	uint32_t peers; /* other ranks */
	const struct move *first;
	bool same; /* all get the same block */
	bool row;  /* the block of rank r is number r of an array */
	uintptr_t row_start;
	const struct move *own; /* the only piece within this rank, if it is one block */
};

struct shape {
	bool simple; /* one block for each other rank, or none */
	struct fan out, in;
};

static void add_to_fan(struct fan *fan, const struct move *move)
{
	uintptr_t row_start = (uintptr_t)move->mine.at - move->peer * move->mine.len;

	if (!fan->peers++) {
		fan->first = move;
		fan->same = fan->row = true;
		fan->row_start = row_start;
	}
	if (move->mine.len != fan->first->mine.len)
		fan->same = fan->row = false;
	fan->same &= move->mine.at == fan->first->mine.at;
	fan->row &= row_start == fan->row_start;
}

static struct shape shape_of(const struct member *member, const struct moves *moves)
{
	struct shape shape = { .simple = true };
	struct route route = { 0 };

	while (moves_next_route(moves, &route)) {
		const struct move *move = route.moves;
		struct fan *fan = move->side == FROM ? &shape.out : &shape.in;
		bool one_block = route.count == 1 && move->mine.count == 1;

		if (move->peer != member->group.rank) {
			shape.simple &= one_block;
			add_to_fan(fan, move);
		} else if (one_block) {
			fan->own = move;
		}
	}
	return shape;
}

/* Whether a block is this rank's own in the fan's row. */
static bool in_row(const struct fan *fan, uint32_t rank, const struct move *move)
{
	return fan->row && move && move->mine.len == fan->first->mine.len &&
	       (uintptr_t)move->mine.at == fan->row_start + rank * move->mine.len;
}

/* Where an allgather in place finds this rank's block. */
static const struct move *own_block(const struct shape *shape)
{
	const struct move *copied = shape->out.own, *sent = shape->out.first;

	if (copied && copied->mine.at == sent->mine.at && copied->mine.len == sent->mine.len)
		return shape->in.own;
	return sent;
}

static bool is_root(const struct fan *wide, const struct fan *narrow, const struct member *member)
{
	return wide->peers == member->group.size - 1 && !narrow->peers;
}

/* The root's fan is wide, and must be as the kind wants it. */
static bool fits_rooted(const struct fan *wide, const struct fan *narrow,
			const struct member *member, bool as_wanted)
{
	return is_root(wide, narrow, member) ? as_wanted : !wide->peers && narrow->peers == 1;
}

static bool fits(enum fisched_coll_kind kind, const struct shape *shape,
		 const struct member *member)
{
	const struct fan *out = &shape->out, *in = &shape->in;
	bool full = out->peers == member->group.size - 1 && in->peers == member->group.size - 1;

	switch (kind) {
	case FISCHED_BCAST:
		return fits_rooted(out, in, member, out->same);
	case FISCHED_SCATTER:
	case FISCHED_SCATTERV:
		return fits_rooted(out, in, member, out->row || kind == FISCHED_SCATTERV);
	case FISCHED_GATHER:
	case FISCHED_GATHERV:
		return fits_rooted(in, out, member, in->row || kind == FISCHED_GATHERV);
	case FISCHED_ALLGATHER:
		return full && out->same && in_row(in, member->group.rank, own_block(shape));
	case FISCHED_ALLGATHERV:
		return full && out->same;
	case FISCHED_ALLTOALL:
		return full && in_row(out, member->group.rank, out->own) &&
		       in_row(in, member->group.rank, in->own);
	default:
		return full;
	}
}

uint64_t dense_objections(const struct member *member, const struct moves *moves)
{
	struct shape shape = shape_of(member, moves);
	uint64_t objections = 0;

	/* Between two ranks, a collective would be the same one message each way. */
	for (size_t i = 0; i < NUM_KINDS; i++) {
		if (member->group.size < 3 || !shape.simple || !fits(kinds[i], &shape, member))
			objections |= 1U << i;
	}
	if (!dense_is_possible(objections))
		return objections;
	array_for_each (move, moves) {
		if (fi_sched_query_local(member->group.ep,
					 group_addr(&member->group, move->peer)) != 1)
			objections |= SEVERAL_HOSTS;
	}
	return objections;
}

bool dense_is_possible(uint64_t objections)
{
	return ~objections & ((1U << NUM_KINDS) - 1);
}

/* A collective's arguments, with its input and its output by side. */
struct call {
	struct fisched_coll coll;
	uintptr_t buffers[2];
	struct fisched_block *blocks[2];
};

static void set_block(struct call *call, enum side side, uint32_t rank, const struct move *move)
{
	call->blocks[side][rank] =
		(struct fisched_block){ (int64_t)((uintptr_t)move->mine.at - call->buffers[side]),
					move->mine.len };
}

static uintptr_t buffer_of(const struct fan *fan, enum fisched_coll_kind kind, enum side side)
{
	bool as_row = kind == FISCHED_ALLTOALL || (side == FROM && kind == FISCHED_SCATTER) ||
		      (side == TO && (kind == FISCHED_GATHER || kind == FISCHED_ALLGATHER));

	if (!fan->first)
		return 0;
	return as_row ? fan->row_start : (uintptr_t)fan->first->mine.at;
}

static void describe_call(struct call *call, const struct member *member, const struct moves *moves)
{
	struct shape shape = shape_of(member, moves);
	const struct move *any = moves->items;
	struct fisched_coll *coll = &call->coll;
	bool root =
		is_root(&shape.out, &shape.in, member) || is_root(&shape.in, &shape.out, member);
	bool gathers_all = coll->kind == FISCHED_ALLGATHER || coll->kind == FISCHED_ALLGATHERV;

	/* Any move with another rank tells the length and, on a rank that is not the root, the
	 * root. */
	while (any->peer == member->group.rank)
		any++;
	coll->len = any->mine.len;
	coll->root = root ? member->group.rank : any->peer;
	coll->in_blocks = call->blocks[FROM];
	coll->out_blocks = call->blocks[TO];
	call->buffers[FROM] = buffer_of(&shape.out, coll->kind, FROM);
	call->buffers[TO] = buffer_of(&shape.in, coll->kind, TO);
	array_for_each (move, moves) {
		if (move->peer != member->group.rank)
			set_block(call, move->side, move->peer, move);
	}

	if (coll->kind == FISCHED_BCAST)
		call->buffers[TO] = (uintptr_t)any->mine.at;
	else if (root || gathers_all)
		coll->flags = FISCHED_COLL_IN_PLACE;
	if (gathers_all)
		set_block(call, TO, member->group.rank, own_block(&shape));
}

static int build_graph(const struct call *call, const struct member *member, bool one_host,
		       struct fisched_graph **graph)
{
	uint32_t *hosts = one_host ? calloc(member->group.size, sizeof(*hosts)) : NULL;
	struct fisched_layout *layout;
	int ret;

	if (one_host && !hosts)
		return -FI_ENOMEM;
	ret = fisched_layout_create(member->group.size, hosts, 0, &layout);
	free(hosts);
	if (ret)
		return ret;
	ret = fisched_coll_build(layout, member->group.rank, &call->coll, NULL, graph);
	fisched_layout_free(layout);
	return ret;
}

static int build_plan(struct program *program, const struct call *call, const struct member *member,
		      bool one_host, struct counter *counter)
{
	void *buffers[] = { (void *)call->buffers[FROM], (void *)call->buffers[TO] };
	struct fisched_graph *graph;
	int ret = build_graph(call, member, one_host, &graph);

	if (ret)
		return ret;
	ret = group_plan(&member->group, graph, NULL, &program->plan);
	fisched_graph_free(graph);
	if (ret)
		return ret;
	program->sched = fisched_plan_sched(program->plan);
	ret = fisched_plan_set_buffers(program->plan, buffers, 2);
	return ret ? ret : fi_sched_bind(program->sched, &counter->cntr->fid, 0);
}

int dense_build(struct program *program, struct member *member, const struct moves *moves,
		uint64_t objections, struct counter *counter)
{
	struct fisched_block *blocks = calloc(member->group.size, 2 * sizeof(*blocks));
	struct call call = { .coll.kind = kinds[__builtin_ctzll(~objections)] };
	int ret;

	if (!blocks)
		return member_no_memory(member);
	call.blocks[FROM] = blocks;
	call.blocks[TO] = blocks + member->group.size;
	describe_call(&call, member, moves);
	ret = build_plan(program, &call, member, !(objections & SEVERAL_HOSTS), counter);
	free(blocks);

	program->collective = fisched_coll_name(call.coll.kind);
	if (ret)
		return member_fail(member, ret, "its %s could not be set up: %s",
				   program->collective, fi_strerror(-ret));
	/* An alltoall copies the rank's own block itself. */
	return call.coll.kind == FISCHED_ALLTOALL ? 0 : program_add_copies(program, member, moves);
}
