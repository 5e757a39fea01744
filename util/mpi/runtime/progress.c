#include "util/mpi/runtime/progress.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/refusal.h"

#define BATCH 16
/* Where it may yield the CPU, entering the library takes a round of all ranks there. */
#define LIBRARY_INTERVAL (layer.is_crowded ? 2e-3 : 100e-6)
#define MOST_RUNS_BETWEEN 128

atomic_int progress_runs_left;

static inline void deliver(void *context, uint64_t flags, enum run_event event)
{
	/* From here on the run is its owner's again.  Pairs with the acquire in completion_read. */
	if (likely(flags & FI_SCHEDULE))
		atomic_store_explicit(&((struct completion *)context)->event, event,
				      memory_order_release);
	else if (flags & FI_RECV)
		refusal_received(event == RUN_SUCCEEDED);
}

static LAYER_COLD void read_error(void)
{
	struct fi_cq_err_entry entry = { 0 };

	if (fi_cq_readerr(layer.cq, &entry, 0) > 0)
		deliver(entry.op_context, entry.flags, RUN_FAILED);
}

void progress_poll(void)
{
	struct fi_cq_msg_entry entries[BATCH];
	ssize_t count = fi_cq_read(layer.cq, entries, BATCH);

	for (ssize_t i = 0; i < count; i++)
		deliver(entries[i].op_context, entries[i].flags, RUN_SUCCEEDED);
	if (unlikely(count == -FI_EAVAIL))
		read_error();
}

/*
 * A look at a pending request moves all of the library's transfers.  A probe need not: MPICH's
 * skips the network on a communicator of one rank, and any may stop at a message that it finds.
 */
static MPI_Request never_done;

void progress_open(void)
{
	PMPI_Irecv(NULL, 0, MPI_BYTE, 0, LAYER_UNUSED_TAG, layer.self, &never_done);
}

void progress_close(void)
{
	PMPI_Send(NULL, 0, MPI_BYTE, 0, LAYER_UNUSED_TAG, layer.self);
	library.Wait(&never_done, MPI_STATUS_IGNORE);
}

LAYER_NOINLINE void progress_library(void)
{
	int done;

	library.Request_get_status(never_done, &done, MPI_STATUS_IGNORE);
}

/* A small run cannot afford to read the clock, so the last runs' pace sets the next count. */
LAYER_NOINLINE void progress_library_between_runs(void)
{
	static _Thread_local double last;
	static _Thread_local int runs = 1;
	double now = seconds_now();

	runs = (int)MIN(1 + runs * LIBRARY_INTERVAL / (now - last), MOST_RUNS_BETWEEN);
	last = now;
	atomic_store_explicit(&progress_runs_left, runs, memory_order_relaxed);
	progress_library();
}

/* One more request, which is never done, keeps the test from succeeding. */
int progress_library_requests(int count, MPI_Request *array, MPI_Status *statuses)
{
	MPI_Status *more_statuses = malloc((count + 1) * sizeof(MPI_Status));
	MPI_Request *more = malloc((count + 1) * sizeof(MPI_Request));
	int done, result = MPI_SUCCESS;

	if (more && more_statuses) {
		memcpy(more, array, count * sizeof(MPI_Request));
		more[count] = never_done;
		result = library.Testall(count + 1, more, &done, more_statuses);
	} else {
		progress_library();
	}
	if (result)
		memcpy(array, more, count * sizeof(MPI_Request));
	if (result && statuses != MPI_STATUSES_IGNORE)
		memcpy(statuses, more_statuses, count * sizeof(MPI_Status));
	free(more_statuses);
	free(more);
	return result;
}
