/* Replaces the collectives of a sealed job by faster algorithms: see fi_sched_detect(7). */
#ifndef ANALYSIS_REWRITE_OPTIMIZE_H
#define ANALYSIS_REWRITE_OPTIMIZE_H

#include "util/analysis/job/job.h"

/* Flag of job_optimize: floating-point reductions may be done in another order. */
#define JOB_REORDER (1U << 0)

/*
 * Makes a new job with the same results, and returns how many collectives it
 * replaced.  Buffers keep their ids.  notes, unless NULL, gets a line that says
 * what became of each collective; or the faults of a job that gives -FI_EINVAL.
 * model is NULL for the defaults.
 */
int job_optimize(const struct fisched_job *job, const struct fisched_loggops *model, uint32_t flags,
		 FILE *notes, struct fisched_job **result);

#endif /* ANALYSIS_REWRITE_OPTIMIZE_H */
