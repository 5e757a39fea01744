/*
 * A schedule and the call that is using it.  It goes from the cache to a call,
 * and back when the call has returned or its request has been freed.
 */
#ifndef LAYER_RUN_H
#define LAYER_RUN_H

#include <sys/queue.h>

#include <fisched/plan.h>

#include "util/mpi/translate/task.h"

enum form {
	BLOCKING,
	NONBLOCKING,
	PERSISTENT,
};

/* All that a schedule depends on.  It has no padding, so keys compare as bytes. */
struct key {
	struct comm *comm;
	uint64_t len;
	uint64_t element;
	uint32_t root;
	uint8_t kind;
	uint8_t flags;
	uint8_t datatype;
	uint8_t op;
	uint64_t app_thread; /* its reductions are confined to the application's threads */
	uint32_t lists[2];   /* the bytes of its lists of blocks or neighbours */
};

/* Something more that a request waits for, and what to do then. */
struct sequel {
	MPI_Request request;
	/* Returns an error class, and frees the sequel. */
	int (*finish)(struct sequel *sequel, const struct comm *comm, int err);
};

enum run_state {
	RUN_INACTIVE,
	RUN_STARTED,
	RUN_FINISHED, /* its result is in place, but its request is still active */
};

enum run_event {
	RUN_PENDING,
	RUN_SUCCEEDED,
	RUN_FAILED,
};

struct run {
	struct fid_sched *sched;
	struct fisched_plan *plan;
	MPI_Request request; /* stands for it among the library's; MPI_REQUEST_NULL until needed */

	/* The current call. */
	_Atomic enum run_event event; /* the only field that another thread writes */
	enum run_state state;
	enum form form;
	enum collective collective;
	const char *function;
	uint64_t turn;
	int err;
	int refuser; /* the rank for whose sake it was cancelled, or -1 */
	/* Set if any of the rest is, so that a plain call tests one field. */
	bool has_extras;
	bool reads_output;
	bool writes_output;
	struct stage *in;
	struct stage *out;
	struct reduction reduction;
	struct fold *fold;
	struct sequel *sequel;

	/* For the cache, and for repeat.h. */
	struct run **repeat; /* the slot for `call`, or NULL */
	struct call call;    /* its arrays are copies, in `numbers`, or NULL if they do not count */
	void *numbers;
	bool uses_send; /* the plan has that buffer of the call's */
	bool uses_recv;
	LIST_ENTRY(run) in_bucket;
	TAILQ_ENTRY(run) by_age;
	bool is_new; /* until it has been counted as built */
	size_t footprint;
	struct key key;
	char lists[];
};

/* Functions that return an int return an error class. */

/* Takes a schedule for the call, and gives it the call's buffers. */
int run_prepare(struct comm *comm, const struct call *call, enum form form, uint64_t turn,
		struct run **run);
int run_start(struct run *run);
/* In place of a start that has failed: fails the peers' runs that depend on this one. */
void run_fail(struct run *run);
/* Whether a started run is over.  It makes no progress. */
bool run_is_over(struct run *run);
void run_wait(struct run *run);
/* Puts the result of a run that is over in place, once. */
int run_finish(struct run *run);
void run_release(struct run *run);

static inline void run_set_sequel(struct run *run, struct sequel *sequel)
{
	run->sequel = sequel;
	run->has_extras = true;
}

#endif
