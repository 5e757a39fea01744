/* Charging the time of MPI's calls to the rows of the report.  All of it needs timing.is_on. */
#ifndef LAYER_TIMED_H
#define LAYER_TIMED_H

#include "util/mpi/runtime/timing.h"
#include "util/mpi/translate/run.h"

/*
 * A collective that started at `since` has succeeded.  `how` is its algorithm, or with LINK_LIBRARY
 * the reason.  Its request is followed from now on, whoever's it is.
 */
void timed_collective(const struct comm *comm, const struct call *call, enum form form,
		      const MPI_Request *request, double since, enum link link, const char *how);

enum request_use {
	STARTS,
	AWAITS,
	FREES,
};

/* A call on requests, of which some may be followed. */
struct timed_call {
	const MPI_Request *array;
	int num_given; /* that are not null */
	double since;
	ARRAY_OF(struct followed {
		MPI_Request handle;
		int index;
		uint32_t row;
	});
};

void timed_begin(struct timed_call *call, enum request_use use, int count,
		 const MPI_Request *array);
/* Returns err. */
int timed_end(struct timed_call *call, int err);
void timed_close(void);

/* Defines MPI_name, which is `body` unless the report wants its time. */
#define TIMED_ENTRY(name, body, use, count, array, params, args)               \
	static LAYER_COLD int timed_##name params                              \
	{                                                                      \
		struct timed_call call;                                        \
                                                                               \
		timed_begin(&call, use, count, array);                         \
		return timed_end(&call, body args);                            \
	}                                                                      \
                                                                               \
	LAYER_API LAYER_FLATTEN int MPI_##name params                          \
	{                                                                      \
		return unlikely(timing.is_on) ? timed_##name args : body args; \
	}

#endif
