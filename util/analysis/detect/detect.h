/* Finds the collectives of a sealed job: see fi_sched_detect(7). */
#ifndef ANALYSIS_DETECT_DETECT_H
#define ANALYSIS_DETECT_DETECT_H

#include "util/analysis/job/job.h"

/*
 * Prints a line for each collective and for each ambiguous receive, or "none".
 * A job with faults gives -FI_EINVAL, and their lines on errors.
 */
int job_detect_print(const struct fisched_job *job, FILE *out, FILE *errors);

#endif /* ANALYSIS_DETECT_DETECT_H */
