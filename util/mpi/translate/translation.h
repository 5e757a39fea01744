/* A call after translation: checked, and in the bytes that an algorithm works on. */
#ifndef LAYER_TRANSLATION_H
#define LAYER_TRANSLATION_H

#include "util/mpi/runtime/comm.h"
#include "util/mpi/translate/reduction.h"
#include "util/mpi/translate/view.h"

struct deferred;

struct translation {
	struct fisched_coll coll; /* as struct plan_args wants it */
	struct view in;
	struct view out;
	struct reduction reduction;
	struct fi_sched_region room[2][VIEW_ROOM]; /* for the two views */
};

/* Returns an error class.  The translation must be freed either way. */
int translate(struct translation *tr, const struct call *call, struct comm *comm);
void translation_free(struct translation *tr);

/*
 * In size.c.  The bytes of the vector or of the mean block.  All ranks get the same, if
 * coll_has_common_len holds and their arguments are right.
 */
uint64_t call_size(const struct call *call, const struct comm *comm);
/* The lengths of the call's arrays on this rank. */
void call_count_peers(const struct call *call, MPI_Comm handle, int *sources, int *destinations);

/*
 * In deferred.c.  Turns a reduction into the gathering of its operands, which deferred_reduce
 * then reduces.  Its result is for free().  It may return LAYER_DECLINED.
 */
int deferred_create(struct translation *tr, const struct comm *comm, struct deferred **deferred);
int deferred_reduce(const struct deferred *deferred, struct reduction *reduction);

#endif
