/* The order that edges and messages put on the events of a job that finishes. */
#ifndef ANALYSIS_CHECK_PRECEDENCE_H
#define ANALYSIS_CHECK_PRECEDENCE_H

#include "util/analysis/check/matching.h"

/*
 * events lists them all, in an order in which they can happen.  A receive whose
 * partner is JOB_NONE waits for no send.
 */
int precedence_create(const struct fisched_job *job, const uint32_t *partner,
		      const uint32_t *events, struct precedence **precedence);
void precedence_free(struct precedence *precedence);

/* Whether a or other_a is b or comes before it.  It says no if it gives up. */
bool precedes(struct precedence *precedence, uint32_t a, uint32_t other_a, uint32_t b);

/* The same, but it gives up rather than search far or on other ranks. */
bool precedes_nearby(struct precedence *precedence, uint32_t a, uint32_t b);

/* An event shortly before a that precedes b too, or JOB_NONE. */
uint32_t precedence_fork(struct precedence *precedence, uint32_t a, uint32_t b);

/*
 * Searches share an allowance of steps that grows with the job, so that no input
 * takes for ever.  Once it is spent, those that are not short give up.
 */
void precedence_renew(struct precedence *precedence);
bool precedence_spent(const struct precedence *precedence);

#endif /* ANALYSIS_CHECK_PRECEDENCE_H */
