/* One rank's view of a pattern: all that it sends and receives, whoever declared it. */
#ifndef PATTERN_MOVES_H
#define PATTERN_MOVES_H

#include "util/lib/pattern/mail.h"
#include "util/lib/pattern/member.h"

enum side {
	FROM,
	TO
};

/* A piece, as the rank that declared it tells the other.  It is never empty, and has no padding. */
struct declaration {
	struct {
		uint64_t array, offset, stride;
	} ends[2]; /* by side */
	uint64_t len;
	uint64_t count;
	uint64_t side; /* that of the rank that declared it */
};

struct array {
	char *base; /* NULL if it is not bound */
	size_t len;
};

struct blocks {
	char *at;
	size_t len;
	size_t count;
	size_t stride;
};

/* From the start of the first block to the end of the last. */
static inline size_t blocks_span(const struct blocks *blocks)
{
	return (blocks->count - 1) * blocks->stride + blocks->len;
}

/* This rank's end of a piece.  A piece within one rank is two moves. */
struct move {
	struct declaration piece;
	struct blocks mine;
	enum side side;
	uint32_t peer;
	uint32_t distance; /* from this rank to the peer, upwards and round */
	/* For one-sided transfers. */
	bool on_host;
	bool read;
	uint64_t addr, key;
};

struct moves {
	ARRAY_OF(struct move);
};

/* The moves on one side for one peer, in an order that both ranks know. */
struct route {
	struct move *moves;
	size_t count;
};

/*
 * Makes and checks the moves, from bags with this rank's declarations and with those
 * about it.  The routes on the side FROM come first.  A failure is a pending fault.
 */
int moves_build(struct moves *moves, struct member *member, const struct array *arrays,
		const struct bag *told, const struct bag *heard);

/* Steps to the next route, from all zeros.  False at the end. */
bool moves_next_route(const struct moves *moves, struct route *route);

/* Refuses a destination that shares a byte with another, or with a source. */
int moves_check_overlap(const struct moves *moves, struct member *member);

#endif
