/* Reading completions, while keeping the MPI library's own transfers moving. */
#ifndef LAYER_PROGRESS_H
#define LAYER_PROGRESS_H

#include <stdatomic.h>

#include "util/mpi/runtime/layer.h"

/*
 * The library would keep its own transfers moving in any call.  Entering it can cost as much as a
 * small collective, so a wait does that only after this many polls.  Runs that never wait so long
 * enter it as they start, unless they follow each other closely.
 */
#define POLLS_BEFORE_LIBRARY 64
/* With more ranks than CPUs an idle poll yields, but the library may yield after a busy one. */
#define POLLS_BETWEEN_IF_CROWDED 16

enum run_event {
	RUN_PENDING,
	RUN_SUCCEEDED,
	RUN_FAILED,
};

/* The context of each of the layer's schedules.  Whichever thread reads a completion sets it. */
struct completion {
	_Atomic enum run_event event;
};

/* Pairs with the release in progress_poll. */
static inline enum run_event completion_read(struct completion *completion)
{
	return atomic_load_explicit(&completion->event, memory_order_acquire);
}

/* As fi_sched_run_flags, but a run that succeeds at once shows only in its completion. */
static inline int progress_start(struct fid_sched *sched, struct completion *completion,
				 uint64_t tag, uint64_t flags)
{
	int ret;

	atomic_store_explicit(&completion->event, RUN_PENDING, memory_order_relaxed);
	ret = fi_sched_run_flags(sched, tag, flags);
	if (ret <= 0)
		return ret;
	atomic_store_explicit(&completion->event, RUN_SUCCEEDED, memory_order_relaxed);
	return 0;
}

/* Has progress_poll look after a plan whose context is a struct completion. */
static inline int progress_bind(const struct fisched_plan *plan)
{
	return fi_sched_bind(fisched_plan_sched(plan), &layer.cq->fid, 0);
}

extern atomic_int progress_runs_left;

void progress_open(void);
void progress_close(void);

/* Drives the provider once, and tells the runs that have ended. */
void progress_poll(void);
/* Lets the MPI library move its own transfers. */
void progress_library(void);
/*
 * The same, for requests that the library moves only when it is asked about them.  It completes
 * none of them unless one has failed, and then returns as MPI_Testall.
 */
int progress_library_requests(int count, MPI_Request *array, MPI_Status *statuses);
/* The same, and sets the number of runs until the next time. */
void progress_library_between_runs(void);

/* Threads may lose each other's counts, which only puts that off. */
static inline void progress_count_run(void)
{
	int left = atomic_load_explicit(&progress_runs_left, memory_order_relaxed) - 1;

	atomic_store_explicit(&progress_runs_left, left, memory_order_relaxed);
	if (unlikely(left <= 0))
		progress_library_between_runs();
}

/*
 * Counts a step of a wait, from 0.  True if the library's turn has come: before the step's poll,
 * since it may yield the CPU, and that must not come between the end of a run and its caller.
 */
static inline bool progress_library_is_due(unsigned int *polls)
{
	if (unlikely(layer.is_crowded))
		return ++*polls % POLLS_BETWEEN_IF_CROWDED == 0;
	if (unlikely(*polls >= POLLS_BEFORE_LIBRARY))
		return true;
	++*polls;
	return false;
}

#endif
