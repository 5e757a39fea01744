/*
 * Starts the ranks of a job, and lets them meet without using libfabric.
 *
 * The ranks are forked, or else are the processes that mpirun started.
 * See launch_fabric.h for endpoints.
 */
#ifndef LAUNCH_H
#define LAUNCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define LAUNCH_MAX_RANKS 1024

/* Exit statuses besides 0 and 1.  The last two are those of automake and timeout(1). */
#define LAUNCH_EXIT_USAGE 2
#define LAUNCH_EXIT_SKIP 77
#define LAUNCH_EXIT_TIMEOUT 124

struct launch_job;

struct launch_attr {
	int ranks;
	unsigned int timeout; /* seconds for the whole job; 0 for no limit */
	bool bind;	      /* one CPU for each rank, if the caller may use that many */
	bool mpirun;	      /* under mpirun, be one of its ranks: see launch_run */
};

/* The body of a rank.  It returns the rank's exit status. */
typedef int (*launch_rank_fn)(struct launch_job *job, void *arg);

/*
 * Runs fn in each of attr->ranks new processes, and returns 0 if all succeed.
 * The first rank to do otherwise ends the others, and its exit status is
 * returned (1 for a signal).  Every cause but a skip is reported on stderr.
 *
 * The caller must have one thread and have made no libfabric call, so that
 * each rank can set its own environment.  It may run any number of jobs in turn.
 *
 * With attr->mpirun, a process that mpirun started runs fn itself, and may do so
 * once.  attr->ranks must be mpirun's count, binding is left to mpirun, and a rank
 * that fails does not return.  No rank may end while others will still meet, and
 * there is no fault injection.
 */
int launch_run(const struct launch_attr *attr, launch_rank_fn fn, void *arg);

/* The number of processes that mpirun started, or otherwise if it did not start this one. */
int launch_default_ranks(int otherwise);

int launch_rank(const struct launch_job *job);
int launch_size(const struct launch_job *job);

/* Whether this process is in a job that mpirun spread over several hosts. */
bool launch_spans_hosts(void);

/* Whether each rank has a CPU of its own. */
bool launch_is_bound(const struct launch_job *job);

/* Sleeps until every rank has called it or has ended.  One thread of a rank at a time. */
void launch_barrier(struct launch_job *job);

/* A barrier that calls poll in place of sleeping, for an endpoint that others still need. */
void launch_barrier_polling(struct launch_job *job, void (*poll)(void *arg), void *arg);

/* A barrier that gathers len bytes from each rank.  A rank that has ended gives zeros. */
void launch_allgather(struct launch_job *job, const void *mine, void *all, size_t len);

/* Fails the job at once, with no clean-up.  Say why first. */
_Noreturn void launch_abort(const struct launch_job *job);

/* Fault injection */

pid_t launch_pid(const struct launch_job *job, int rank);

/* From now on the job goes on if SIGKILL ends this rank.  Any rank may say so. */
void launch_expect_kill(struct launch_job *job, int rank);

/* Sleeps until the rank's process is gone. */
void launch_wait_gone(struct launch_job *job, int rank);

/* launch_expect_kill, SIGKILL, then launch_wait_gone.  A rank may kill itself. */
void launch_kill(struct launch_job *job, int rank);

/* Plumbing for programs */

/* Prints "program: rank N: message" and a newline on stderr.  job may be NULL. */
void launch_warn(const struct launch_job *job, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Zeroed memory, never NULL: a failure aborts the job. */
void *launch_calloc(const struct launch_job *job, size_t count, size_t size);

/* Reads a decimal number from min to max; anything else is reported and gives false. */
bool launch_parse_number(const char *what, const char *text, uint64_t min, uint64_t max,
			 uint64_t *value);

/* The monotonic clock, which all ranks of a host share. */
uint64_t launch_now_ns(void);
void launch_sleep_ns(uint64_t ns);

#endif /* LAUNCH_H */
