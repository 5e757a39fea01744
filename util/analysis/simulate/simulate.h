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

/*
 * Hosts of consecutive ranks.  Messages between them follow the job's own model, and queue for the
 * one network card of each.
 */
struct host_model {
	uint32_t ranks;
	struct fisched_loggops local; /* a copy or a reduction takes its g, and O for each byte */
};

/* Shared memory, as fi_sched_goal(1) measures it. */
#define LOCAL_LOGGOPS_DEFAULT                   \
	{                                       \
		150, 60, 20, 0.07, 0.07, 262144 \
	}

/* As fisched_job_simulate.  hosts may be NULL.  times is NULL or has room for every operation. */
int job_simulate(const struct fisched_job *job, const struct fisched_loggops *model,
		 const struct host_model *hosts, struct op_times *times, uint64_t *nanoseconds);

#endif /* ANALYSIS_SIMULATE_SIMULATE_H */
