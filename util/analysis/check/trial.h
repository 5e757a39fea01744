/* A run of a job with no data and no clock, to see what matches and what finishes. */
#ifndef ANALYSIS_CHECK_TRIAL_H
#define ANALYSIS_CHECK_TRIAL_H

#include "util/analysis/check/matching.h"
#include "util/analysis/job/queues.h"

enum trial_state {
	TRIAL_WAITING,
	TRIAL_STARTED,
	TRIAL_DONE
};

struct trial {
	const struct fisched_job *job;
	struct queues queues;
	bool buffered;
	uint8_t *state;
	uint32_t *events; /* in the order in which they happened */
	uint32_t num_events;

	/* For trial.c alone. */
	uint32_t *pending, *ready, *held;
	uint32_t num_ready, num_held;
};

/* trial_free is due even after a failure. */
int trial_init(struct trial *trial, const struct fisched_job *job);
void trial_free(struct trial *trial);

/*
 * Runs the job from the start, as far as it goes.  A send that is not buffered
 * is done only once it is matched.  Unless slow is JOB_NONE, the message of that
 * send and those behind it arrive when nothing else can happen.
 *
 * Returns whether every operation finishes and every message is received.
 */
bool trial_run(struct trial *trial, bool buffered, uint32_t slow);

/* After a run that stuck, matches the transfers that never started, as if they now did. */
void trial_match_rest(struct trial *trial);

/* Fills in matching->alternate, for the complete run that the trial made last. */
int find_alternates(const struct trial *trial, struct matching *matching);

#endif /* ANALYSIS_CHECK_TRIAL_H */
