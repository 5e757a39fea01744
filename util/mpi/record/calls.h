/*
 * What the recorder's two libraries agree on: see fi_sched_record(7).
 *
 * libfisched-record.so is preloaded, ahead of the layer.  It knows no MPI's types, and hands the
 * words of each call to the recorder for the MPI that has started.
 */
#ifndef RECORD_CALLS_H
#define RECORD_CALLS_H

#include "util/mpi/intercept/preload/calls.h"
#include "util/mpi/intercept/preload/words.h"

/* fi_sched_exec passes its options in these. */
#define RECORD_PATH "FI_SCHED_RECORD"
#define RECORD_FROM "FI_SCHED_RECORD_FROM" /* nanoseconds, as is the next */
#define RECORD_UNTIL "FI_SCHED_RECORD_UNTIL"
#define RECORD_PCONTROL "FI_SCHED_RECORD_PCONTROL"
#define RECORD_MEMORY "FI_SCHED_RECORD_MEMORY" /* MiB */
#define RECORD_DEFAULT_MEMORY 64

/* clang-format off */
#define BOTH_COUNTS(X, name, n) X(MPI, name, n) X(MPI, name##_c, n)
#define TRANSFER(X, Name, name, n) \
	BOTH_COUNTS(X, Name, n) BOTH_COUNTS(X, I##name, 7) BOTH_COUNTS(X, Name##_init, 7)

#define RECORDED_CALLS(X)                                                                   \
	LAYER_CALLS(X)                                                                      \
	TRANSFER(X, Send, send, 6) TRANSFER(X, Bsend, bsend, 6)                             \
	TRANSFER(X, Ssend, ssend, 6) TRANSFER(X, Rsend, rsend, 6)                           \
	TRANSFER(X, Recv, recv, 7)                                                          \
	BOTH_COUNTS(X, Sendrecv, 12) BOTH_COUNTS(X, Sendrecv_replace, 9)                    \
	BOTH_COUNTS(X, Mrecv, 5) BOTH_COUNTS(X, Imrecv, 5)                                  \
	X(MPI, Probe, 4) X(MPI, Iprobe, 5) X(MPI, Mprobe, 5) X(MPI, Improbe, 6)             \
	X(MPI, Intercomm_create, 6) X(MPI, Pcontrol, 1) X(MPI, Abort, 2)                    \
	BOTH_COUNTS(X, Isendrecv, 12) BOTH_COUNTS(X, Isendrecv_replace, 9)                  \
	X(MPI, Psend_init, 9) X(MPI, Precv_init, 9) X(MPI, File_open, 5)                    \
	X(MPI, Win_create, 6) X(MPI, Win_allocate, 6) X(MPI, Win_allocate_shared, 6)        \
	X(MPI, Win_create_dynamic, 3)                                                       \
	START_CALLS(X) X(MPI, Finalize, 0)

#define RECORDED_NUMBER(prefix, name, parameters) RECORDED_##prefix##_##name,

enum recorded {
	RECORDED_CALLS(RECORDED_NUMBER)
	NUM_RECORDED
};
/* clang-format on */

struct invocation {
	enum recorded number;
	const char *name; /* with MPI_ */
	int num_args;
	const void *caller;
	function next;
	word args[12];
};

/* A function ignores the words beyond its own. */
static inline int invoke(const struct invocation *call)
{
	const word *w = call->args;

	return CALL_WITH(call->next, 12)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9],
					 w[10], w[11]);
}

/* The recorder's one entry.  Its first call is the MPI_Init that has just been made. */
int fisched_record_call(struct invocation *call);

#endif
