/* The operations that serve each collective and nothing else, so that they can be replaced. */
#ifndef ANALYSIS_REWRITE_SLICES_H
#define ANALYSIS_REWRITE_SLICES_H

#include "util/analysis/detect/found.h"

struct slice {
	uint32_t first, end;	/* in slices->ops */
	const char *obstacle;	/* why it must stay as it is, or NULL */
	bool interleaved;	/* other operations wait for a part of it, and the rest for them */
	const char *algorithm;	/* the best, if that is faster */
	uint64_t before, after; /* the time of the collective alone */
	bool chosen;		/* for replace_slices */
};

struct slices {
	struct found *found;
	struct slice *of; /* by collective */
	uint32_t *ops;
	uint32_t *owner; /* by operation: its collective, or JOB_NONE */
	/* By arc of job->preds: it leads into a slice from an operation that waits for that. */
	bool *loops_back;
	/* Collective c has pieces[first_piece[c]] up to pieces[first_piece[c + 1]]. */
	uint32_t *first_piece, *pieces;
	/*
	 * Receives that reduce into the same bytes, one after the other in every run.  To lose
	 * that order is no race, but it changes how a sum rounds, and what mixed ops give.
	 */
	struct turns {
		uint32_t first, second;
	} * turns;
	uint32_t num_turns, max_turns;
	uint32_t *moved, *renamed; /* room for estimate_slice: by operation, and by rank */
};

/* slices_free is due even after a failure. */
int slices_init(struct slices *slices, struct found *found);
void slices_free(struct slices *slices);

/*
 * Makes a sealed job in which the chosen slices are replaced by their algorithms.
 * moved gets the new index of each operation that is kept, and JOB_NONE for the rest.
 */
int replace_slices(const struct slices *slices, uint32_t *moved, struct fisched_job **job);

#endif /* ANALYSIS_REWRITE_SLICES_H */
