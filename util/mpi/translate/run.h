/*
 * A schedule and the call that is using it.  It goes from the cache to a call,
 * and back when the call has returned or its request has been freed.
 */
#ifndef LAYER_RUN_H
#define LAYER_RUN_H

#include "util/mpi/runtime/progress.h"
#include "util/mpi/translate/translation.h"

/* Something more that a request waits for, and what to do then. */
struct continuation {
	MPI_Request request;
	/* Returns an error class, and frees the continuation. */
	int (*finish)(struct continuation *continuation, const struct comm *comm, int err);
};

enum run_state {
	RUN_INACTIVE,
	RUN_STARTED,
	RUN_FINISHED, /* its result is in place, but its request is still active */
};

struct run {
	struct completion completion; /* the only field that another thread writes */
	struct fid_sched *sched;
	struct comm *comm;
	MPI_Request request; /* stands for it among the library's; MPI_REQUEST_NULL until needed */

	/* The current call. */
	enum run_state state;
	enum form form;
	enum collective collective;
	const char *function;
	uint64_t turn;
	int err;
	int refuser; /* the rank for whose sake it was cancelled, or -1 */
	struct reduction reduction;
	/* Set if any of the rest is, so that a plain call tests one field. */
	bool has_extras;
	bool holds_op;
	bool keeps_memory;
	struct deferred *deferred;
	struct continuation *continuation;

	bool is_new; /* until it has been counted as built */
	struct cached_plan cached;
};

/* Functions that return an int return an error class. */

/* Takes a schedule for the call, and gives it the call's buffers. */
int run_prepare(struct comm *comm, const struct call *call, enum form form, uint64_t turn,
		struct run **run);
int run_start(struct run *run);
/* Whether a started run is over.  It makes no progress. */
bool run_is_over(struct run *run);
void run_wait(struct run *run);
/* Puts the result of a run that is over in place, once. */
int run_finish(struct run *run);
/* Gives it to the cache, which has it destroyed in the end. */
void run_release(struct run *run);
void run_destroy(struct run *run);

static inline void run_set_continuation(struct run *run, struct continuation *continuation)
{
	run->continuation = continuation;
	run->has_extras = true;
}

#endif
