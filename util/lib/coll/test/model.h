/* Seeded cases of every collective, and their results as a serial program works them out. */
#ifndef COLL_TEST_MODEL_H
#define COLL_TEST_MODEL_H

#include <stdbool.h>

#include <fisched/coll.h>

#define MODEL_MAX_RANKS 17
#define MODEL_NEIGHBORS 5

enum model_op {
	MODEL_SUM,     /* FI_SUM of FI_UINT32 */
	MODEL_USER,    /* the same as a user's op, on elements of three */
	MODEL_ORDERED, /* a user's op that does not commute */
	MODEL_OPS,
};

enum model_hosts {
	MODEL_NO_HOSTS,
	MODEL_ONE_HOST,
	MODEL_BLOCKS, /* of three, so the last host may be smaller */
	MODEL_CYCLIC,
	MODEL_SCATTERED,
	MODEL_NESTED,	      /* hosts of 11, with NUMA nodes of 6, with caches of 2 */
	MODEL_NESTED_ON_HOST, /* those nodes and caches, on one host */
	MODEL_NESTED_SCATTERED,
	MODEL_LAYOUTS,
};

enum model_place {
	MODEL_APART,
	MODEL_IN_PLACE,
	MODEL_MIXED, /* in place on some ranks */
	MODEL_PLACES,
};

struct model_case {
	enum fisched_coll_kind kind;
	const char *algorithm;
	uint32_t size, root;
	uint32_t count; /* of elements in the vector or a block; the most, where blocks differ */
	enum model_op op;
	enum model_hosts hosts;
	enum model_place place;
	uint32_t layout_flags;
	uint64_t seed;
};

/* Offsets count from base, which has room before it. */
struct model_buffer {
	uint8_t *start, *base;
	size_t len;
};

struct model_rank {
	struct fisched_coll coll;
	struct fisched_block in_blocks[MODEL_MAX_RANKS], out_blocks[MODEL_MAX_RANKS];
	struct fisched_neighbor destinations[MODEL_NEIGHBORS], sources[MODEL_NEIGHBORS];
	struct model_buffer in, out;
	struct model_buffer in_after, out_after;
	size_t undefined_from, undefined_to; /* bytes of the output that are no result */
};

/* Equal arguments give equal results. */
uint64_t model_hash(uint64_t a, uint64_t b);

/* The case with that number: all that is not given is drawn from it. */
struct model_case model_draw(enum fisched_coll_kind kind, const char *algorithm, uint32_t size,
			     uint64_t number);
const char *model_describe(const struct model_case *c);

bool model_is_padded(enum fisched_coll_kind kind, const char *algorithm);
size_t model_element(const struct model_case *c);
bool model_has_blocks(const struct model_case *c);

int model_layout(const struct model_case *c, struct fisched_layout **layout);

/* Whether the library is expected to refuse the algorithm for the case's op. */
bool model_is_refused(const struct model_case *c);

void model_rank_init(struct model_rank *r, const struct model_case *c, uint32_t rank);
void model_rank_free(struct model_rank *r);

/* What is wrong with the rank's buffers after a run, or NULL. */
const char *model_check(const struct model_rank *r);

/* A fisched_reduce_fn whose argument is the case. */
int model_reduce(void *arg, void *out, const void *left, const void *right, size_t len);

#endif
