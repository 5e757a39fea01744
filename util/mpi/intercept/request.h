/*
 * The layer's requests.  Each has the handle of a persistent request of the
 * library's that is never started.  So no other request has that handle, and the
 * library skips it as inactive when it is given an array that mixes both kinds.
 */
#ifndef LAYER_REQUEST_H
#define LAYER_REQUEST_H

#include "util/mpi/translate/run.h"

extern struct handles requests;

void requests_open(void);

int request_create(struct run *run);
/* For the cache: destroys a run, with its handle if it has one. */
void request_destroy(struct cached_plan *entry);

/* Gives the run a handle, which it keeps while it is cached.  Returns an error class. */
static inline int request_attach(struct run *run)
{
	return likely(run->request != MPI_REQUEST_NULL) ? MPI_SUCCESS : request_create(run);
}

/* The run of an active request of ours, or NULL. */
static inline struct run *request_active(MPI_Request request)
{
	struct run *run = handles_get(&requests, (uintptr_t)request);

	return run && run->state != RUN_INACTIVE ? run : NULL;
}

/*
 * Finishes a run that is over, raises its error, and returns MPI's code.  The
 * request is then null or inactive; with NULL for it, it stays active.
 */
int request_complete(struct run *run, MPI_Request *request, MPI_Status *status);

#endif
