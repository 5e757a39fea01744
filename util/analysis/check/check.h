/* Finds the faults of a job: hangs, messages that do not fit, and races. */
#ifndef ANALYSIS_CHECK_CHECK_H
#define ANALYSIS_CHECK_CHECK_H

#include "util/analysis/check/matching.h"

/* As fisched_job_check, for a matching that is at hand. */
int job_check(const struct fisched_job *job, const struct matching *matching, FILE *report);

#endif /* ANALYSIS_CHECK_CHECK_H */
