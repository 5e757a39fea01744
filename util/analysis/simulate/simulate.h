/* How long a job takes in the LogGOPS model. */
#ifndef ANALYSIS_SIMULATE_SIMULATE_H
#define ANALYSIS_SIMULATE_SIMULATE_H

#include "util/analysis/job/job.h"

/* What became of an operation in a simulation, in nanoseconds. */
struct op_times {
	uint64_t start, done;
	uint64_t cpu_begin, cpu_end; /* for a receive, when its message was taken in */
	uint64_t landing;	     /* for a send, that same cpu_begin */
	uint32_t partner;
};

/* As fisched_job_simulate.  times is NULL or has room for every operation. */
int job_simulate(const struct fisched_job *job, const struct fisched_loggops *model,
		 struct op_times *times, uint64_t *nanoseconds);

#endif /* ANALYSIS_SIMULATE_SIMULATE_H */
