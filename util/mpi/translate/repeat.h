/*
 * Programs make the same small calls again and again, and checking one costs as
 * much as running it.  So a few idle schedules stay beside the cache, each with
 * the arguments that it last served, and need no translation.
 *
 * One table has them by shape, which is all but the buffers, and moves them to
 * new buffers.  Where the same buffers keep coming back between others, as from
 * two places in a loop, their schedule goes to a second table, by site.
 */
#ifndef LAYER_REPEAT_H
#define LAYER_REPEAT_H

#include "util/mpi/translate/cache.h"

#define REPEAT_BITS 6
#define REPEAT_FOOTPRINT ((size_t)16 * 1024)

extern struct run *repeats_by_shape[1 << REPEAT_BITS];

/* Moves the runs of a communicator to the cache, or all for NULL. */
void repeat_drop(const struct comm *comm);

/* Keeps the call in the run, if the same arguments will always mean the same. */
void repeat_remember(struct run *run, const struct call *call, const struct task *task);

bool repeat_has_same_arrays(const struct run *run, const struct call *call);
struct run *repeat_take_elsewhere(struct comm *comm, const struct call *call);

static inline uint64_t call_shape(const struct comm *comm, const struct call *call)
{
	uint64_t handles = 3 * (uintptr_t)call->op + (uintptr_t)call->recv.type;

	return mix_bits(comm->id + ((uint64_t)(call->send.buf == MPI_IN_PLACE) << 15) +
			((uint64_t)call->collective << 16) + ((uint64_t)call->root << 24) +
			((uint64_t)call->recv.count << 32) + handles);
}

static inline struct run **repeat_slot(struct run **table, uint64_t hash)
{
	return &table[hash >> (64 - REPEAT_BITS)];
}

static inline bool same_side(const struct side *a, const struct side *b, bool any_buffer)
{
	return (any_buffer || a->buf == b->buf) && a->count == b->count && a->type == b->type;
}

static inline struct run *repeat_take_from(struct run **slot, struct comm *comm,
					   const struct call *call, bool any_buffers)
{
	struct run *run;
	bool same;

	layer_lock();
	run = *slot;
	same = run && run->key.comm == comm && run->call.collective == call->collective &&
	       same_side(&run->call.send, &call->send, any_buffers) &&
	       same_side(&run->call.recv, &call->recv, any_buffers) && run->call.op == call->op &&
	       run->call.root == call->root && (!run->numbers || repeat_has_same_arrays(run, call));
	if (likely(same)) {
		*slot = NULL;
		comm_hold(comm);
	}
	layer_unlock();
	return same ? run : NULL;
}

/* As cache_take, with the call's buffers set; or NULL. */
static inline struct run *repeat_take(struct comm *comm, const struct call *call)
{
	struct run *run = repeat_take_from(repeat_slot(repeats_by_shape, call_shape(comm, call)),
					   comm, call, false);

	return likely(run) ? run : repeat_take_elsewhere(comm, call);
}

/* False if the run is for the cache. */
static inline bool repeat_put(struct run *run)
{
	bool kept;

	layer_lock();
	kept = run->repeat && !*run->repeat;
	if (likely(kept))
		*run->repeat = run;
	layer_unlock();
	return kept;
}

#endif
