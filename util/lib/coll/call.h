/* What an algorithm is asked to do, and the arithmetic on its ranks and blocks. */
#ifndef COLL_CALL_H
#define COLL_CALL_H

#include "util/lib/coll/builder.h"
#include "util/lib/coll/layout.h"
#include "util/lib/coll/tree.h"

/* A vector in blocks: by table, or else in parts that differ by at most one unit. */
struct coll_split {
	const struct fisched_block *table;
	uint64_t unit;
	uint64_t units; /* in all */
	uint32_t parts; /* any further blocks are empty */
};

/*
 * in and out are the same place where a collective works in place.  Each is a
 * whole vector, or this member's block if that is what the collective takes or
 * gives.  Where only the root has a vector, the others have room to work in.
 */
struct coll_call {
	struct coll_builder *b;
	const struct fisched_layout *layout; /* of the group, if that has COLL_SHARED_HOSTS */
	struct coll_group group;
	uint32_t root;
	struct fisched_place in, out;
	uint64_t len; /* of the vector if it has no blocks, or else of the mean block */
	uint64_t element;
	struct coll_split split;
	struct coll_split in_split; /* alltoall's input */
	struct fisched_place work;  /* reduce_scatter: a vector that it may overwrite, if any */
	bool scattered;		    /* allgather: members hold what a binomial scatter gave them */
	uint32_t radix;		    /* from the algorithm's row of the table */
};

static inline uint32_t coll_peer(const struct coll_call *call, uint32_t member)
{
	return coll_rank(&call->group, member);
}

static inline bool coll_is_root(const struct coll_call *call)
{
	return call->group.me == call->root;
}

static inline struct coll_tree coll_call_tree(const struct coll_call *call)
{
	return coll_tree(call->group.size, call->radix, call->root, call->group.me);
}

/* The members at a distance around the ring, which is at most its size. */
static inline uint32_t coll_ahead(const struct coll_call *call, uint32_t distance)
{
	return (call->group.me + distance) % call->group.size;
}

static inline uint32_t coll_behind(const struct coll_call *call, uint32_t distance)
{
	return coll_ahead(call, call->group.size - distance);
}

static inline uint64_t coll_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* The number of bits up to the highest that is set. */
static inline uint32_t coll_bits(uint32_t value)
{
	return value ? 32 - __builtin_clz(value) : 0;
}

/* Into whole elements, so the parts of another length would not be in proportion. */
static inline struct coll_split coll_split_evenly(const struct coll_call *call, uint64_t len,
						  uint32_t parts)
{
	coll_limit_len(call->b, call->b->len, call->b->len);
	return (struct coll_split){ NULL, call->element, len / call->element, parts };
}

/* Blocks [lo, hi), which must lie end to end. */
struct fisched_block coll_blocks(const struct coll_split *split, uint32_t lo, uint32_t hi);

static inline struct fisched_block coll_block(const struct coll_split *split, uint32_t index)
{
	return coll_blocks(split, index, index + 1);
}

/* Where this member's block is in a vector. */
static inline struct fisched_place coll_own(const struct coll_call *call,
					    struct fisched_place vector)
{
	return coll_at(vector, coll_block(&call->split, call->group.me).offset);
}

static inline uint64_t coll_own_len(const struct coll_call *call)
{
	return coll_block(&call->split, call->group.me).len;
}

static inline uint64_t coll_total_len(const struct coll_call *call)
{
	return coll_blocks(&call->split, 0, call->group.size).len;
}

/* Transfers blocks [lo, hi) of a vector. */
void coll_send_blocks(const struct coll_call *call, uint32_t member, struct fisched_place vector,
		      uint32_t lo, uint32_t hi);
void coll_recv_blocks(const struct coll_call *call, uint32_t member, struct fisched_place vector,
		      uint32_t lo, uint32_t hi);

/* For allgather: copies this member's block to the output. */
void coll_keep_own(const struct coll_call *call);

/* For allgather: sends blocks of the output, but its own alone without waiting for that copy. */
void coll_forward_blocks(const struct coll_call *call, uint32_t member, uint32_t lo, uint32_t hi);

/* A table, to be freed, of the call's blocks laid end to end: in that order, or else their own. */
struct fisched_block *coll_pack(const struct coll_call *call, const uint32_t *order);

/*
 * A value that is updated in steps, while the one before may still be on its
 * way to a peer.  It moves between buffers so as to end in the output.
 */
struct coll_relay {
	struct fisched_place now, out;
	struct fisched_place spare[2];
	uint32_t steps; /* up to the last in which the value is being sent */
};

struct coll_relay coll_relay_start(const struct coll_call *call, uint32_t steps);

/* Moves relay->now to where the next value goes, and returns where it was. */
struct fisched_place coll_relay_step(struct coll_relay *relay, bool being_sent);

/* One step that combines the value with a member's. */
void coll_relay_combine(const struct coll_call *call, struct coll_relay *relay, uint32_t member,
			bool being_sent);

/* A pipeline's segments. */
struct coll_split coll_segments(const struct coll_call *call);

#endif
