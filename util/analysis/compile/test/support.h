#ifndef COMPILE_TEST_SUPPORT_H
#define COMPILE_TEST_SUPPORT_H

#include "util/analysis/detect/detect.h"
#include "util/analysis/goal/test/text.h"

/* Whether the variable is 1. */
bool setting(const char *name);

static inline bool quick(void)
{
	return setting("FI_SCHED_TEST_QUICK");
}

/* What detect prints.  The text lasts until the next capture. */
const char *detected(const struct fisched_job *job);

/*
 * Optimizes the job, and asserts that the new one is clean, no slower, and leaves
 * the same bytes in the interpreter.  Returns how many collectives were replaced.
 * Unless they are NULL, *notes lasts until the next capture and *result is to be freed.
 */
int optimize_soundly(const struct fisched_job *job, uint32_t flags, const char **notes,
		     struct fisched_job **result);

uint64_t simulated(const struct fisched_job *job);

#endif /* COMPILE_TEST_SUPPORT_H */
