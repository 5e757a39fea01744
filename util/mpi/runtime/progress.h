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
#define POLLS_BEFORE_NUDGING 64

extern atomic_int progress_runs_to_nudge;

void progress_open(void);
void progress_close(void);

/* Drives the provider once, and tells the runs that have ended. */
void progress_poll(void);
void progress_nudge_library(void);
/*
 * The same, for requests that the library moves only when it is asked about them.  It completes
 * none of them unless one has failed, and then returns as MPI_Testall.
 */
int progress_nudge_requests(int count, MPI_Request *array, MPI_Status *statuses);
/* The same, and sets the number of runs until the next time. */
void progress_nudge_for_runs(void);

/* Threads may lose each other's counts, which only puts a nudge off. */
static inline void progress_count_run(void)
{
	int left = atomic_load_explicit(&progress_runs_to_nudge, memory_order_relaxed) - 1;

	atomic_store_explicit(&progress_runs_to_nudge, left, memory_order_relaxed);
	if (unlikely(left <= 0))
		progress_nudge_for_runs();
}

/*
 * Counts a step of a wait, from 0.  True if a nudge is due: before the step's poll, since the
 * library may yield the CPU, and that must not come between the end of a run and its caller.
 */
static inline bool progress_nudge_is_due(unsigned int *polls)
{
	/* With more ranks than CPUs, the polls before the library yields would be time lost. */
	if (unlikely(*polls >= (layer.is_crowded ? 1 : POLLS_BEFORE_NUDGING)))
		return true;
	++*polls;
	return false;
}

#endif
