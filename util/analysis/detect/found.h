/* The collectives that the results of a job amount to, and the passes that find them. */
#ifndef ANALYSIS_DETECT_FOUND_H
#define ANALYSIS_DETECT_FOUND_H

#include "util/analysis/detect/flow.h"

/* A result, or a part of one, that may belong to a collective. */
struct piece {
	struct result is;
	uint32_t rank;
	uint32_t inputs; /* how many ranks it comes from; 0 if it is no copy or clean reduction */
	uint32_t source; /* the first of them */
	uint32_t layer;	 /* how many equal pieces of this rank come before it */
	uint32_t owner;	 /* the index of its collective, or JOB_NONE */
};

struct collective {
	enum fisched_coll_kind kind;
	uint32_t root;	  /* JOB_NONE if the kind has none */
	uint32_t members; /* a term */
	uint32_t reduced; /* the TERM_REDUCED of all its inputs, or 0 */
	int64_t position; /* where in that the vector starts */
	int64_t len;	  /* of the vector or of a block; of all blocks if they may differ */
	bool leaves_more; /* its pieces hold more than its results */
};

struct found {
	const struct fisched_job *job;
	struct terms terms;
	struct flow flow;
	/* By falling inputs, then term, position, length, layer and rank. */
	struct piece *pieces;
	uint32_t num_pieces, max_pieces;
	struct collective *collectives;
	uint32_t num_collectives, max_collectives;
	uint32_t *ranks; /* room for a list of ranks, for any pass to use */
	int error;
};

/* Fails as flow_init does.  found_free is needed either way. */
int found_init(struct found *found, const struct fisched_job *job, FILE *report);
void found_free(struct found *found);

/* Prints what the collective is, with no newline. */
void found_print(const struct found *found, const struct collective *collective, FILE *out);
/* Prints a line for each ambiguous receive. */
void found_print_ambiguous(const struct found *found, FILE *out);

/* For the passes */

/* Returns its index, for its pieces to have as their owner. */
uint32_t found_add(struct found *found, struct collective collective);

/* The set of the first count of found->ranks, which it sorts. */
uint32_t found_members(struct found *found, uint32_t count);

/* For qsort, of pieces and of uint32_t. */
int piece_compare(const void *a, const void *b);
int index_compare(const void *a, const void *b);

/* The end of the pieces from first on that hold the same bytes, one for each rank. */
uint32_t found_group_end(const struct found *found, uint32_t first);

/* One message between two of many ranks is not worth a name. */
static inline bool enough_ranks(const struct found *found, uint32_t count)
{
	return count > 2 || (count == 2 && found->job->num_ranks == 2);
}

/* Blocks may be empty only where lengths vary.  Among equal ones, a missing block is a mistake. */
static inline bool enough_blocks(uint64_t count, uint64_t all, bool equal)
{
	return count == all || (!equal && 2 * count > all);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void find_reductions(struct found *found);
void find_moves(struct found *found);
void find_barriers(struct found *found);

#endif /* ANALYSIS_DETECT_FOUND_H */
