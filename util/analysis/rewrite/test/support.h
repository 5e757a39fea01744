/* What the tests of rewriting share. */
#ifndef ANALYSIS_REWRITE_TEST_SUPPORT_H
#define ANALYSIS_REWRITE_TEST_SUPPORT_H

#include "util/analysis/detect/test/support.h"
#include "util/analysis/rewrite/optimize.h"

/*
 * Optimizes the job, and asserts that the new one is clean, no slower, and leaves
 * the same bytes in the interpreter.  Returns how many collectives were replaced.
 * Unless they are NULL, *notes lasts until the next capture and *result is to be freed.
 */
int optimize_soundly(const struct fisched_job *job, uint32_t flags, const char **notes,
		     struct fisched_job **result);

uint64_t simulated(const struct fisched_job *job);

#endif /* ANALYSIS_REWRITE_TEST_SUPPORT_H */
