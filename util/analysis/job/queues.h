/*
 * The matching queues of all ranks, with constant time for each transfer.
 *
 * A channel is a rank, a source or any, and a tag or any, that some receive
 * asks for.  So a receive is in one channel, and a send in up to four.
 */
#ifndef ANALYSIS_JOB_QUEUES_H
#define ANALYSIS_JOB_QUEUES_H

#include "util/analysis/job/job.h"

#define MAX_CHANNELS_OF_SEND 4

struct queues {
	const struct fisched_job *job;
	uint32_t num_channels; /* they count from 1 */
	uint32_t width;	       /* the entries of an operation in the next two arrays */
	uint32_t *channels;    /* 0 for none.  A receive has its own first */
	uint32_t *next;
	struct queue {
		uint32_t head, tail; /* entries */
	} * posted, *arrived;
	uint32_t *turn; /* when each receive was posted */
	uint32_t turns;
	uint32_t *partner;
};

/* queues_free is due even after a failure. */
int queues_init(struct queues *queues, const struct fisched_job *job);
void queues_free(struct queues *queues);
void queues_clear(struct queues *queues);

/* A receive is posted, or the message of a send arrives.  Returns its partner, or JOB_NONE. */
uint32_t queues_post(struct queues *queues, uint32_t recv);
uint32_t queues_arrive(struct queues *queues, uint32_t send);

/* queues_init, then every transfer as the job lists them, with no regard to edges. */
int queues_match_in_order(struct queues *queues, const struct fisched_job *job);

static inline const uint32_t *channels_of(const struct queues *queues, uint32_t op)
{
	return &queues->channels[(size_t)op * queues->width];
}

#endif /* ANALYSIS_JOB_QUEUES_H */
