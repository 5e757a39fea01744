/*
 * Programs make the same small call again and again, and checking it costs as
 * much as running it.  So a few idle schedules stay beside the cache, each with
 * the arguments that it last served, and an exact repeat takes one as it is.
 */
#ifndef LAYER_REPEAT_H
#define LAYER_REPEAT_H

#include "cache.h"

#define REPEAT_BITS 6
#define REPEAT_FOOTPRINT ((size_t)16 * 1024)

extern struct run *repeats[1 << REPEAT_BITS];

/* Moves the run in a slot, if any, to the cache. */
void repeat_retire(struct run **slot);
/* Moves the runs of a communicator to the cache, or all for NULL. */
void repeat_drop(const struct comm *comm);

bool repeat_has_same_arrays(const struct run *run, const struct call *call);

/* Not by buffer, so that a call whose buffers have moved frees its schedule for an update. */
static inline struct run **repeat_slot(const struct comm *comm, const struct call *call)
{
	uint64_t mixed = comm->id + call->collective + ((uint64_t)call->root << 8) +
			 ((uint64_t)call->recv.count << 32);

	return &repeats[mixed * UINT64_C(0x9e3779b97f4a7c15) >> (64 - REPEAT_BITS)];
}

static inline bool same_side(const struct side *a, const struct side *b)
{
	return a->buf == b->buf && a->count == b->count && a->type == b->type;
}

/* As cache_take, or NULL. */
static inline struct run *repeat_take(struct comm *comm, const struct call *call)
{
	struct run **slot = repeat_slot(comm, call);
	struct run *run;
	bool same;

	layer_lock();
	run = *slot;
	same = run && run->key.comm == comm && run->call.collective == call->collective &&
	       same_side(&run->call.send, &call->send) && same_side(&run->call.recv, &call->recv) &&
	       run->call.op == call->op && run->call.root == call->root &&
	       (!run->numbers || repeat_has_same_arrays(run, call));
	if (likely(same)) {
		*slot = NULL;
		comm_hold(comm);
	}
	layer_unlock();
	if (unlikely(!same) && run)
		repeat_retire(slot);
	return same ? run : NULL;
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

/* Keeps the call in the run, if the same arguments will always mean the same. */
void repeat_remember(struct run *run, const struct call *call, const struct task *task);

#endif
