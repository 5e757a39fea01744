#include "util/lib/coll/test/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/lib/coll/choose.h"

/* Bytes before a buffer's base, for negative offsets, and after its last block. */
#define MARGIN 48

uint64_t model_hash(uint64_t a, uint64_t b)
{
	uint64_t x = a * 0x9e3779b97f4a7c15 + b + 1;

	for (int i = 0; i < 2; i++)
		x = (x ^ x >> 31) * 0xd6e8feb86659fd93;
	return x ^ x >> 32;
}

static bool reduces(enum fisched_coll_kind kind)
{
	return kind == FISCHED_REDUCE_TO_ROOT || kind == FISCHED_ALLREDUCE ||
	       (kind >= FISCHED_REDUCE_SCATTER_BLOCK && kind <= FISCHED_EXSCAN);
}

bool model_is_padded(enum fisched_coll_kind kind, const char *algorithm)
{
	return (kind == FISCHED_GATHERV || kind == FISCHED_SCATTERV || kind == FISCHED_ALLTOALLV) &&
	       algorithm && !strcmp(algorithm, "two_level");
}

struct model_case model_draw(enum fisched_coll_kind kind, const char *algorithm, uint32_t size,
			     uint64_t number)
{
	static const uint32_t counts[] = { 0, 1, 2, 3, 7, 16, 17, 37 };
	uint64_t seed = model_hash(model_hash(kind, size), number);
	/* Blocks on both sides of the size to which the two-level v-forms pad them. */
	uint32_t scale = model_is_padded(kind, algorithm) ? 8 : 1;

	/* Any nine numbers in a row have each op with each place. */
	return (struct model_case){
		.kind = kind,
		.algorithm = algorithm,
		.size = size,
		.place = number % MODEL_PLACES,
		.op = reduces(kind) ? number / MODEL_PLACES % MODEL_OPS : MODEL_SUM,
		.root = model_hash(seed, 0) % size,
		.count = scale * counts[model_hash(seed, 1) % (sizeof(counts) / sizeof(*counts))],
		.hosts = model_hash(seed, 2) % MODEL_LAYOUTS,
		.layout_flags = model_hash(seed, 3) % 4,
		.seed = seed,
	};
}

const char *model_describe(const struct model_case *c)
{
	static char text[200];

	snprintf(text, sizeof(text),
		 "%s by %s, %u ranks, root %u, count %u, op %d, hosts %d, place %d, flags %u, "
		 "seed %" PRIu64,
		 fisched_coll_name(c->kind), c->algorithm ? c->algorithm : "choice", c->size,
		 c->root, c->count, c->op, c->hosts, c->place, c->layout_flags, c->seed);
	return text;
}

static struct fisched_location location_of(const struct model_case *c, uint32_t rank)
{
	uint64_t random = model_hash(c->seed, rank);

	switch (c->hosts) {
	case MODEL_ONE_HOST:
		return (struct fisched_location){ .host = UINT32_MAX };
	case MODEL_BLOCKS:
		return (struct fisched_location){ .host = 1000 - rank / 3 };
	case MODEL_CYCLIC:
		return (struct fisched_location){ .host = rank % 3 };
	case MODEL_SCATTERED:
		return (struct fisched_location){ .host = random % 5 };
	case MODEL_NESTED:
		return (struct fisched_location){ rank / 11, rank % 11 / 6, rank % 11 / 2 };
	case MODEL_NESTED_ON_HOST:
		return (struct fisched_location){ 7, rank / 6, rank % 6 / 2 };
	case MODEL_NESTED_SCATTERED:
		return (struct fisched_location){ random % 5 / 4, random / 5 % 2, random / 10 % 2 };
	default:
		return (struct fisched_location){ .host = rank };
	}
}

/* Rows that send every level within a host by a two-level algorithm, where it has levels itself. */
static const struct coll_choice nested[] = {
	{ BARRIER | BCAST | REDUCE | GATHER | SCATTER | ALLGATHERS | ALLTOALL | REDUCE_SCATTERS,
	  LEVELS, ANY, ANY, ANY, ANY_LEN, "two_level" },
	{ ALLREDUCE, LEVELS, ANY, ANY, ANY, ANY_LEN, "two_level_sliced" },
	{ 0 },
};

int model_layout(const struct model_case *c, struct fisched_layout **layout)
{
	struct fisched_location locations[MODEL_MAX_RANKS];
	uint32_t hosts[MODEL_MAX_RANKS];
	int ret;

	for (uint32_t rank = 0; rank < c->size; rank++) {
		locations[rank] = location_of(c, rank);
		hosts[rank] = locations[rank].host;
	}
	if (c->hosts < MODEL_NESTED)
		return fisched_layout_create(c->size, c->hosts == MODEL_NO_HOSTS ? NULL : hosts,
					     c->layout_flags, layout);
	/* Either flag would hide the levels. */
	ret = fisched_layout_locate(c->size, locations, 0, layout);
	if (!ret && c->algorithm)
		(*layout)->simulated = nested;
	return ret;
}

/* At the outermost level that divides the ranks. */
static uint32_t host_of(const struct model_case *c, uint32_t rank)
{
	struct fisched_location first = location_of(c, 0), own = location_of(c, rank);
	bool on_hosts = false, on_nodes = false;

	for (uint32_t other = 1; other < c->size; other++) {
		on_hosts |= location_of(c, other).host != first.host;
		on_nodes |= location_of(c, other).node != first.node;
	}
	return on_hosts ? own.host : on_nodes ? own.node : own.cache;
}

bool model_is_refused(const struct model_case *c)
{
	if (c->op != MODEL_ORDERED || !c->algorithm)
		return false;
	if (!strcmp(c->algorithm, "ring") || !strcmp(c->algorithm, "recursive_halving") ||
	    (c->kind == FISCHED_REDUCE_TO_ROOT && !strcmp(c->algorithm, "pipeline")))
		return true;
	/* A two-level form is, if a host comes back after another. */
	for (uint32_t rank = 1; strstr(c->algorithm, "two_level") && rank < c->size; rank++)
		for (uint32_t earlier = 0; earlier < rank; earlier++)
			if (host_of(c, rank) == host_of(c, earlier) &&
			    host_of(c, rank) != host_of(c, rank - 1))
				return true;
	return false;
}

size_t model_element(const struct model_case *c)
{
	if (!reduces(c->kind))
		return 1;
	return (c->op == MODEL_SUM ? 1 : 3) * sizeof(uint32_t);
}

bool model_has_blocks(const struct model_case *c)
{
	return c->kind >= FISCHED_GATHER && c->kind != FISCHED_SCAN && c->kind != FISCHED_EXSCAN;
}

/* The ordered op multiplies matrices of the form [a b; 0 c]. */
int model_reduce(void *arg, void *out, const void *left, const void *right, size_t len)
{
	const struct model_case *c = arg;
	size_t element = model_element(c);

	if (len % element)
		return -FI_EINVAL;
	for (size_t at = 0; at < len; at += element) {
		uint32_t a[3] = { 0 }, b[3] = { 0 }, result[3];

		memcpy(a, (const uint8_t *)left + at, element);
		memcpy(b, (const uint8_t *)right + at, element);
		for (int i = 0; i < 3; i++)
			result[i] = c->op == MODEL_ORDERED ? a[i] * b[i] : a[i] + b[i];
		if (c->op == MODEL_ORDERED)
			result[1] = a[0] * b[1] + a[1] * b[2];
		memcpy((uint8_t *)out + at, result, element);
	}
	return 0;
}

/* Every byte is odd, so that no product of them decays to zero. */
static void fill(uint8_t *bytes, size_t len, uint64_t key)
{
	for (size_t at = 0; at < len; at += sizeof(key)) {
		uint64_t word = model_hash(key, at) | 0x0101010101010101;

		memcpy(bytes + at, &word, len - at < sizeof(word) ? len - at : sizeof(word));
	}
}

/* What one rank contributes to another, or to all alike as its block 0. */
static void fill_block(const struct model_case *c, uint8_t *base, struct fisched_block block,
		       uint32_t from, uint32_t to)
{
	fill(base + block.offset, block.len, model_hash(c->seed + from, to));
}

/* Block number to, reduced over the first ranks. */
static void fill_reduced(const struct model_case *c, uint8_t *base, size_t len, uint32_t ranks,
			 uint32_t to)
{
	struct fisched_block block = { 0, len };
	uint8_t *next = malloc(len + 1);

	if (!next)
		abort();
	for (uint32_t from = 0; from < ranks; from++) {
		fill_block(c, from ? next : base, block, from, to);
		if (from)
			model_reduce((void *)c, base, base, next, len);
	}
	free(next);
}

static uint64_t varied_len(const struct model_case *c, uint64_t key)
{
	uint64_t hash = model_hash(c->seed, key);

	return hash % 4 ? hash / 4 % (c->count + 1) * model_element(c) : 0;
}

/* The bytes that rank a has for rank b. */
static uint64_t pair_len(const struct model_case *c, uint32_t a, uint32_t b)
{
	switch (c->kind) {
	case FISCHED_GATHERV:
	case FISCHED_ALLGATHERV:
		return varied_len(c, a);
	case FISCHED_SCATTERV:
	case FISCHED_REDUCE_SCATTER:
		return varied_len(c, b);
	case FISCHED_ALLTOALLV:
		/* In place, both ways have the same length. */
		return varied_len(c, c->place == MODEL_APART ? a * 100 + b : (a + 1) * (b + 1));
	default:
		return c->count * model_element(c);
	}
}

/* Gives blocks their offsets: end to end, from 0 or from below it; or backwards, with gaps. */
static void lay_out(const struct model_case *c, struct fisched_block *blocks, uint64_t key)
{
	bool varies = c->kind == FISCHED_GATHERV || c->kind == FISCHED_SCATTERV ||
		      c->kind == FISCHED_ALLGATHERV || c->kind == FISCHED_ALLTOALLV;
	uint64_t style = varies ? model_hash(c->seed, key) % 3 : 0;
	int64_t offset = style ? -MARGIN : 0;

	for (uint32_t i = 0; i < c->size; i++) {
		struct fisched_block *block = &blocks[style == 2 ? c->size - 1 - i : i];

		block->offset = offset;
		offset += block->len + (style == 2);
	}
}

static void allocate(struct model_buffer *buffer, size_t len, uint64_t key)
{
	buffer->len = len + 2 * MARGIN;
	buffer->start = malloc(buffer->len);
	if (!buffer->start)
		abort();
	buffer->base = buffer->start + MARGIN;
	fill(buffer->start, buffer->len, key);
}

static bool is_in_place(const struct model_case *c, uint32_t rank)
{
	if (c->kind == FISCHED_NEIGHBOR)
		return false;
	return c->place == MODEL_MIXED ? model_hash(c->seed, rank) % 2 : c->place == MODEL_IN_PLACE;
}

/* Slot i of a rank goes to slot i of the rank at a distance that may repeat, or be 0. */
static void find_neighbors(struct model_rank *r, const struct model_case *c, uint32_t rank)
{
	for (uint32_t i = 0; i < MODEL_NEIGHBORS; i++) {
		uint32_t distance = model_hash(c->seed, i) % 3 % c->size, tag = i % 2 ? 7 : ~0U;
		uint32_t source = (rank + c->size - distance) % c->size;
		/* The sources list odd slots first, so order alone would match them wrongly. */
		uint32_t listed = i / 2 + (i % 2 ? 0 : MODEL_NEIGHBORS / 2);
		struct fisched_block out = { i * c->count, varied_len(c, rank * 100 + i) };
		struct fisched_block in = { i * c->count, varied_len(c, source * 100 + i) };

		r->destinations[i] =
			(struct fisched_neighbor){ (rank + distance) % c->size, tag, out };
		r->sources[listed] = (struct fisched_neighbor){ source, tag, in };
		fill_block(c, r->in.base, out, rank, i);
		fill_block(c, r->out_after.base, in, source, i);
	}
}

/* Writes the rank's contribution.  in_place is true only where MPI allows it. */
static void give(struct model_rank *r, const struct model_case *c, uint32_t rank, bool in_place)
{
	uint8_t *base = in_place ? r->out.base : r->in.base;
	struct fisched_block own = { 0, pair_len(c, rank, rank) };

	switch (c->kind) {
	case FISCHED_BCAST:
		if (rank == c->root)
			fill_block(c, r->out.base, own, rank, 0);
		break;
	case FISCHED_GATHER:
	case FISCHED_GATHERV:
	case FISCHED_ALLGATHER:
	case FISCHED_ALLGATHERV:
		fill_block(c, base, in_place ? r->out_blocks[rank] : own, rank, 0);
		break;
	case FISCHED_SCATTER:
	case FISCHED_SCATTERV:
		for (uint32_t to = 0; to < c->size; to++)
			fill_block(c, r->in.base, r->in_blocks[to], rank, to);
		break;
	case FISCHED_ALLTOALL:
	case FISCHED_ALLTOALLV:
		for (uint32_t to = 0; to < c->size; to++)
			fill_block(c, base, (in_place ? r->out_blocks : r->in_blocks)[to], rank,
				   to);
		break;
	case FISCHED_REDUCE_SCATTER_BLOCK:
	case FISCHED_REDUCE_SCATTER:
		for (uint32_t to = 0; to < c->size; to++) {
			fill_block(c, base, r->in_blocks[to], rank, to);
			r->out_blocks[to] = (struct fisched_block){ -1, r->in_blocks[to].len };
			r->undefined_to += in_place ? r->in_blocks[to].len : 0;
		}
		r->undefined_from = in_place ? own.len : 0;
		break;
	default:
		fill_block(c, base, own, rank, 0);
	}
}

static void expect(struct model_rank *r, const struct model_case *c, uint32_t rank, bool in_place)
{
	uint8_t *base = r->out_after.base;
	struct fisched_block own = { 0, pair_len(c, rank, rank) };
	bool is_root = rank == c->root;

	switch (c->kind) {
	case FISCHED_BARRIER:
		break;
	case FISCHED_BCAST:
		fill_block(c, base, own, c->root, 0);
		break;
	case FISCHED_REDUCE_TO_ROOT:
		fill_reduced(c, base, own.len, is_root ? c->size : 0, 0);
		break;
	case FISCHED_ALLREDUCE:
		fill_reduced(c, base, own.len, c->size, 0);
		break;
	case FISCHED_GATHER:
	case FISCHED_GATHERV:
		for (uint32_t from = 0; is_root && from < c->size; from++)
			fill_block(c, base, r->out_blocks[from], from, 0);
		break;
	case FISCHED_SCATTER:
	case FISCHED_SCATTERV:
		if (!in_place)
			fill_block(c, base, own, c->root, rank);
		break;
	case FISCHED_ALLGATHER:
	case FISCHED_ALLGATHERV:
		for (uint32_t from = 0; from < c->size; from++)
			fill_block(c, base, r->out_blocks[from], from, 0);
		break;
	case FISCHED_ALLTOALL:
	case FISCHED_ALLTOALLV:
		for (uint32_t from = 0; from < c->size; from++)
			fill_block(c, base, r->out_blocks[from], from, rank);
		break;
	case FISCHED_REDUCE_SCATTER_BLOCK:
	case FISCHED_REDUCE_SCATTER:
		fill_reduced(c, base, own.len, c->size, rank);
		break;
	case FISCHED_SCAN:
	case FISCHED_EXSCAN:
		fill_reduced(c, base, own.len, rank + (c->kind == FISCHED_SCAN), 0);
		break;
	case FISCHED_NEIGHBOR:
		find_neighbors(r, c, rank);
		break;
	}
}

void model_rank_init(struct model_rank *r, const struct model_case *c, uint32_t rank)
{
	static const uint32_t op_flags[MODEL_OPS] = { 0, FISCHED_COLL_USER_OP,
						      FISCHED_COLL_USER_OP | FISCHED_COLL_ORDERED };
	bool rooted = c->kind == FISCHED_REDUCE_TO_ROOT ||
		      (c->kind >= FISCHED_GATHER && c->kind <= FISCHED_SCATTERV);
	bool significant = !rooted || rank == c->root, in_place = is_in_place(c, rank);
	uint32_t blocks = c->kind == FISCHED_NEIGHBOR ? MODEL_NEIGHBORS : c->size;
	size_t room = (c->count * model_element(c) + 1) * (model_has_blocks(c) ? blocks : 1);

	memset(r, 0, sizeof(*r));
	r->coll = (struct fisched_coll){
		.kind = c->kind,
		.flags = op_flags[c->op] | (in_place ? FISCHED_COLL_IN_PLACE : 0),
		.root = c->root,
		.datatype = FI_UINT32,
		.op = FI_SUM,
		.element = model_element(c),
		.len = pair_len(c, rank, rank),
		.in_blocks = significant ? r->in_blocks : NULL,
		.out_blocks = significant ? r->out_blocks : NULL,
		.destinations = r->destinations,
		.sources = r->sources,
		.num_destinations = MODEL_NEIGHBORS,
		.num_sources = MODEL_NEIGHBORS,
	};
	for (uint32_t peer = 0; peer < c->size; peer++) {
		r->in_blocks[peer].len = pair_len(c, rank, peer);
		r->out_blocks[peer].len = pair_len(c, peer, rank);
	}
	lay_out(c, r->in_blocks, rank);
	lay_out(c, r->out_blocks, rank + c->size);

	allocate(&r->in, room, rank);
	allocate(&r->out, room, ~rank);
	allocate(&r->in_after, room, 0);
	allocate(&r->out_after, room, 0);
	give(r, c, rank, in_place && significant);
	memcpy(r->out_after.start, r->out.start, r->out.len);
	expect(r, c, rank, in_place && significant);
	memcpy(r->in_after.start, r->in.start, r->in.len);
}

void model_rank_free(struct model_rank *r)
{
	free(r->in.start);
	free(r->out.start);
	free(r->in_after.start);
	free(r->out_after.start);
}

const char *model_check(const struct model_rank *r)
{
	size_t from = MARGIN + r->undefined_from, to = MARGIN + r->undefined_to;

	if (memcmp(r->in.start, r->in_after.start, r->in.len))
		return "the input has changed";
	if (memcmp(r->out.start, r->out_after.start, from) ||
	    memcmp(r->out.start + to, r->out_after.start + to, r->out.len - to))
		return "the output is wrong";
	return NULL;
}
