/* The parts of job_check, and the report that they share. */
#ifndef ANALYSIS_CHECK_FAULTS_H
#define ANALYSIS_CHECK_FAULTS_H

#include "util/analysis/check/check.h"

/* A check stops at this many. */
#define MAX_FAULTS 50

struct faults {
	const struct fisched_job *job;
	const struct matching *matching;
	FILE *out; /* or NULL */
	uint32_t count;
};

static inline bool faults_full(const struct faults *faults)
{
	return faults->count >= MAX_FAULTS;
}

/* Counts a fault.  If it is to be printed, starts its line with the site of op and the text. */
bool fault_begin(struct faults *faults, uint32_t op, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Ends that line with a reference to another operation. */
void fault_end(const struct faults *faults, uint32_t other);

/* Unmatched messages, cycles and deadlocks. */
int find_hangs(struct faults *faults);
/* Needs a complete matching.  Given racy, it marks buffers there and counts no fault. */
int find_races(struct faults *faults, bool *racy);

#endif /* ANALYSIS_CHECK_FAULTS_H */
