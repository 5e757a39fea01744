/*
 * Pieces that are plain copies, as a matrix of blocks.  A row is what one rank
 * gathers in one buffer, and a column is what one rank hands out of one.
 */
#ifndef ANALYSIS_DETECT_MOVES_H
#define ANALYSIS_DETECT_MOVES_H

#include "util/analysis/detect/found.h"

enum side {
	ROWS,
	COLUMNS,
};

/* Blocks of one buffer that do not overlap, each from or for another rank. */
struct line {
	uint32_t first, end; /* in the order of its side */
	uint32_t rank;
	uint32_t remote; /* the blocks other than the rank's own */
	bool equal;	 /* in length */
	bool rising;	 /* in rank */
	bool regular;	 /* both, and adjacent, but for a gap where the rank's own is missing */
};

struct found_moves {
	struct found *found;
	uint32_t count;
	struct {
		uint32_t *order; /* of the pieces, by buffer and offset */
		struct line *lines;
		uint32_t num_lines;
	} sides[2];
	/* By piece: its line on each side, or JOB_NONE. */
	uint32_t (*line_of)[2];
	/* By piece: the first of its group, if that is a broadcast; otherwise JOB_NONE. */
	uint32_t *fan;
	/* By rank, for any step to use. */
	uint32_t (*marks)[2];
};

/* Flags of moves_make_lines. */
#define LINES_REGULAR (1U << 0) /* end a line where it would no longer be regular */
#define LINES_OF_FANS (1U << 1) /* take only pieces of broadcasts */

/* Divides the free pieces into lines.  Those with no remote block are dropped. */
void moves_make_lines(struct found_moves *moves, enum side side, unsigned int flags);

/* With LINES_OF_FANS it finds allgather(v), and otherwise alltoall(v). */
void find_exchanges(struct found_moves *moves, unsigned int flags);

static inline struct piece *moves_piece(const struct found_moves *moves, enum side side, uint32_t i)
{
	return &moves->found->pieces[moves->sides[side].order[i]];
}

#endif /* ANALYSIS_DETECT_MOVES_H */
