/* The way of a collective call through the layer. */
#ifndef LAYER_CALL_H
#define LAYER_CALL_H

#include "util/mpi/runtime/timing.h"
#include "util/mpi/translate/run.h"

/* The user's calls.  Each raises its error and returns MPI's code, or LAYER_DECLINED. */
int call_blocking(MPI_Comm handle, const struct call *call);
int call_with_request(MPI_Comm handle, const struct call *call, enum form form,
		      MPI_Request *request);

/* The time, or 0 if the report does not want it. */
static inline double call_start_timing(void)
{
	return unlikely(timing.is_on) ? seconds_now() : 0;
}

/* The library has made a declined call, which started at `since`. */
void call_time_library(MPI_Comm handle, const struct call *call, enum form form,
		       const MPI_Request *request, double since) __attribute__((cold));

/* In narrow.c: makes a large-count call by the library's function for ints, kept in *found. */
int call_narrowly(void *_Atomic *found, MPI_Comm handle, const struct call *call, enum form form,
		  MPI_Info info, MPI_Request *request);

/* The layer's own, which are not counted.  Each returns an error class, and raises nothing. */
int call_own(struct comm *comm, const struct call *call);
int call_start_own(struct comm *comm, const struct call *call, MPI_Request *request,
		   struct run **run);

#endif
