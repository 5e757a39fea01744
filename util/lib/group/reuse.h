/*
 * A collective's plan that outlives its arguments.  Its memory can always change.  So can its
 * lengths, in one of two ways, as long as a new build would give the same algorithm:
 *
 * - A graph that never splits a vector or a block is the same at any length, in proportion.
 * - Where each operation moves one block of a table, each block is a buffer of the plan.
 *
 * Ranks may differ in which of them reuse a plan, since the messages are those of a new one.
 */
#ifndef FISCHED_REUSE_H
#define FISCHED_REUSE_H

#include "util/lib/group/group.h"
#include "util/lib/plan/plan.h"

/* The rank of a neighbour that does not exist. */
#define PLAN_NO_RANK UINT32_MAX

/* A call's input or output. */
struct plan_side {
	struct fi_sched_region whole;	/* its length is that of a block */
	struct fi_sched_region *blocks; /* in place of the collective's table, if it has one */
	uint32_t num_blocks;
};

struct plan_args {
	struct group *group;
	/*
	 * With zero in the fields that its kind ignores.  It has no tables, its neighbours have no
	 * blocks, and if its kind has either then its length is 0.
	 */
	const struct fisched_coll *coll;
	const struct plan_side *in, *out;
	uint32_t space;
	uint8_t variant; /* whatever else the owner's plans differ in */
	bool is_exact;	 /* that variant cannot change its length */
};

struct reusable_plan {
	/* What its commands have. */
	struct fi_sched_region input, output;
	uint64_t len;
	uint32_t space;
	bool is_bound; /* to those alone */

	bool scales;
	bool by_block;
	bool follows_blocks;	      /* in length too */
	uint64_t least_len, most_len; /* or the mean block's */
	/* As built: those of the input, then those of the output.  NULL if its kind has none. */
	struct fisched_neighbor *blocks;
	uint32_t num_blocks[2];
	uint64_t lone_len;    /* of its one block, if it has no table */
	uint32_t first_block; /* the id of its buffer */
	const char *algorithm;
	struct fisched_plan *plan;
};

static inline bool reuse_kind_has_blocks(enum fisched_coll_kind kind)
{
	return kind == FISCHED_GATHERV || kind == FISCHED_SCATTERV || kind == FISCHED_ALLGATHERV ||
	       kind == FISCHED_ALLTOALLV || kind == FISCHED_REDUCE_SCATTER ||
	       kind == FISCHED_NEIGHBOR;
}

/*
 * The longest of the lengths that may share a plan with this one.  Classes keep a small call from
 * a plan with much scratch, and past the last a build costs next to nothing beside a run.
 */
static inline uint64_t reuse_class(uint64_t len)
{
	const uint64_t kib = 1024;

	if (len <= kib)
		return len ? kib : 0;
	return len <= 16 * kib ? 16 * kib : len <= 256 * kib ? 256 * kib : len;
}

/* Takes a zeroed one, which must be closed even after an error.  `reduce` may be NULL. */
int reuse_build(struct reusable_plan *reusable, const struct plan_args *args,
		const struct fisched_plan_attr *attr, plan_reduce_fn reduce);
void reuse_close(struct reusable_plan *reusable);
size_t reuse_footprint(const struct reusable_plan *reusable);

/* The rest is for calls that differ from that of the build only in memory, length and space. */

bool reuse_has_blocks(const struct reusable_plan *reusable, const struct plan_args *args);

static inline bool reuse_serves(const struct reusable_plan *reusable, const struct plan_args *args)
{
	if (reusable->blocks)
		return reuse_has_blocks(reusable, args);
	return args->coll->len >= reusable->least_len && args->coll->len <= reusable->most_len;
}

/* Whether the last call is likely to have come from the same place. */
static inline bool reuse_is_near(const struct reusable_plan *reusable, const struct plan_args *args)
{
	return reusable->input.buf == args->in->whole.buf &&
	       reusable->output.buf == args->out->whole.buf && reusable->len == args->coll->len;
}

static inline bool reuse_is_bound(const struct reusable_plan *reusable,
				  const struct plan_args *args)
{
	return reusable->is_bound && region_equals(&reusable->input, &args->in->whole) &&
	       region_equals(&reusable->output, &args->out->whole) &&
	       reusable->len == args->coll->len && reusable->space == args->space;
}

/* For a call that it serves. */
int reuse_bind(struct reusable_plan *reusable, const struct plan_args *args);

#endif
