/*
 * The schedules of a whole job, as GOAL text, checked and simulated: see fisched_goal(3).
 */
#ifndef FISCHED_GOAL_H
#define FISCHED_GOAL_H

#include <stdio.h>

#include <fisched/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

struct fisched_job;

/* Flag of fisched_goal_write: leave the buffers out, as LogGOPSim needs. */
#define FISCHED_GOAL_PLAIN (1U << 0)

/* The LogGOPS model.  Times are in nanoseconds. */
struct fisched_loggops {
	double latency;		  /* L */
	double overhead;	  /* o */
	double gap;		  /* g */
	double gap_per_byte;	  /* G */
	double overhead_per_byte; /* O */
	uint64_t eager_limit;	  /* S */
};

/* Initialises the above with LogGOPSim's defaults. */
#define FISCHED_LOGGOPS_DEFAULT               \
	{                                     \
		2500, 1500, 1000, 6, 0, 65535 \
	}

/* graphs has one graph for each rank.  The job keeps no pointer to them. */
int fisched_job_create(const struct fisched_graph *const *graphs, uint32_t num_ranks,
		       struct fisched_job **job);
void fisched_job_free(struct fisched_job *job);

uint32_t fisched_job_num_ranks(const struct fisched_job *job);
int fisched_job_get_graph(const struct fisched_job *job, uint32_t rank,
			  struct fisched_graph **graph);
/* The id that the named buffer has in the graph of that rank, or FISCHED_NO_BUFFER. */
uint32_t fisched_job_find_buffer(const struct fisched_job *job, uint32_t rank, const char *name);

/* A malformed text gives -FI_EINVAL, and "NAME:LINE: cause" on errors unless that is NULL. */
int fisched_goal_read(FILE *in, const char *name, FILE *errors, struct fisched_job **job);
int fisched_goal_write(const struct fisched_job *job, uint32_t flags, FILE *out);

/* Returns 0 if the job is clean and 1 if not, with a line for each fault unless report is NULL. */
int fisched_job_check(const struct fisched_job *job, FILE *report);

/* model is NULL for the defaults.  A job that cannot finish gives -FI_EINVAL. */
int fisched_job_simulate(const struct fisched_job *job, const struct fisched_loggops *model,
			 uint64_t *nanoseconds);

#ifdef __cplusplus
}
#endif

#endif /* FISCHED_GOAL_H */
