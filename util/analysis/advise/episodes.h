/*
 * A program uses its memory again in every step, but detection sees only what is left at the end.
 * So each rank's point-to-point transfers are divided into episodes, in which nothing is
 * overwritten.  Messages join those into clusters, and each of these is analysed as a job.
 */
#ifndef ANALYSIS_ADVISE_EPISODES_H
#define ANALYSIS_ADVISE_EPISODES_H

#include "util/analysis/job/recording.h"

/* The arrays are by operation. */
struct episodes {
	const struct fisched_job *job;
	uint32_t *partner;
	uint32_t *episode; /* its first operation; JOB_NONE if it is in none */
	uint32_t *next;	   /* in its cluster, by rising index; JOB_NONE after the last */
	bool *is_first;	   /* of its cluster */
};

/* episodes_free is due even after a failure. */
int episodes_init(struct episodes *episodes, const struct fisched_job *job);
void episodes_free(struct episodes *episodes);

/* A cluster as a job.  Its buffers are its episodes, and its ranks rise as in the communicator. */
struct cluster {
	struct fisched_job *job; /* NULL if it has too few ranks to hold a collective */
	uint32_t comm_size;
	ARRAY_OF(uint32_t) ranks; /* of the recording */

	/* For cluster.c alone. */
	uint32_t *number; /* by operation of the recording */
	uint32_t *index;  /* by rank of the recording */
	uint32_t *place;  /* likewise: its rank in `comm`, plus 1 */
	uint32_t comm;
	ARRAY_OF(uint64_t) keys;
};

/* Takes a zeroed cluster, or the one before.  An operation keeps its site, and its line is its old
 * index. */
int cluster_load(struct cluster *cluster, const struct episodes *episodes, uint32_t first);
void cluster_free(struct cluster *cluster);

#endif /* ANALYSIS_ADVISE_EPISODES_H */
