/* Schedules that are not in use, kept for calls that differ only in their buffers. */
#ifndef LAYER_CACHE_H
#define LAYER_CACHE_H

#include "util/mpi/translate/run.h"

/* Takes a schedule out, or builds it, and holds the communicator.  Returns an error class. */
int cache_take(struct comm *comm, const struct fisched_coll *coll, bool app_thread,
	       struct run **out);
void cache_put(struct run *run);

/* The two halves of cache_put, of which the first is called under the lock. */
void cache_insert(struct run *run);
void cache_trim(void);

/* Closes the schedules of a communicator, or all for NULL. */
void cache_drop(const struct comm *comm);

#endif
