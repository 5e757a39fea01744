/*
 * Symbolic contents of memory.  Equal terms have equal numbers, so a sum over
 * a million ranks is stored once, however many buffers hold it and in whatever
 * order they added it up.
 */
#ifndef ANALYSIS_DETECT_TERMS_H
#define ANALYSIS_DETECT_TERMS_H

#include "util/analysis/job/job.h"

enum term_kind {
	TERM_NONE,
	TERM_RANKS,   /* a set of ranks */
	TERM_INPUTS,  /* a set of buffers as they were at the start, at most one for each rank */
	TERM_REDUCED, /* left is such a set, and one op has combined each member once */
	TERM_OTHER,   /* left op right, where that is no such thing */
	TERM_UNKNOWN, /* what an ambiguous receive left in the buffer named by left */
};

/*
 * A term gives a byte for each position.  A set is a Patricia tree over ranks,
 * so it has one shape.  Its positions are the offsets of its first member.
 */
struct term {
	uint8_t kind;
	uint8_t op;
	uint8_t datatype;
	uint8_t phase;	      /* the position of any element, modulo its size */
	uint32_t count;	      /* of ranks; 0 for TERM_OTHER and TERM_UNKNOWN */
	uint32_t first, last; /* the lowest and highest of them */
	uint32_t left, right; /* terms; a set of one has its buffer in left */
	int64_t delta;	      /* position p of left goes with p + delta of right */
};

/* The byte at offset x is the term's at position x + shift. */
struct value {
	uint32_t term;
	int64_t shift;
};

/* All zero is an empty table.  After a failure every new term is 0, and error says why. */
struct terms {
	struct table table;
	struct table merges;
	uint32_t *merged; /* the result of each of those */
	uint32_t max_merged;
	int error;
};

void terms_free(struct terms *terms);
struct term terms_get(const struct terms *terms, uint32_t id);

uint32_t terms_input(struct terms *terms, uint32_t rank, uint32_t buffer);
uint32_t terms_unknown(struct terms *terms, uint32_t buffer);

/* The set of these ranks, which rise. */
uint32_t terms_ranks(struct terms *terms, const uint32_t *ranks, uint32_t count);
/* The union of two sets of ranks.  0 is the empty set. */
uint32_t terms_union(struct terms *terms, uint32_t a, uint32_t b);

/* What the operation makes of the len bytes from offset at, if its elements start at 0. */
struct value terms_reduce(struct terms *terms, const struct fisched_op *op, struct value left,
			  struct value right, int64_t at, int64_t len);

/* A TERM_REDUCED without its last rank, at the same positions. */
uint32_t terms_drop_last(struct terms *terms, uint32_t id);

/* The next two take a set or a TERM_REDUCED. */

/* The lowest member not below from, or JOB_NONE.  All from there to *last are members too. */
uint32_t terms_next(const struct terms *terms, uint32_t id, uint32_t from, uint32_t *last);

/* Where the rank's input to this position is; FISCHED_NO_BUFFER if it has none. */
struct fisched_place terms_origin(const struct terms *terms, uint32_t id, uint32_t rank,
				  int64_t position);

static inline bool terms_has(const struct terms *terms, uint32_t id, uint32_t rank)
{
	uint32_t last;

	return terms_next(terms, id, rank, &last) == rank;
}

#endif /* ANALYSIS_DETECT_TERMS_H */
