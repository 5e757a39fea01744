/*
 * A call that the user's rules give to the library may take 50 ns there, and a fifth more to get
 * there.  So the last such call of each collective is remembered, and its like goes at once.
 */
#ifndef LAYER_SHORTCUT_H
#define LAYER_SHORTCUT_H

#include "util/lib/coll/rules.h"
#include "util/mpi/translate/args.h"

struct shortcut {
	uint64_t era; /* layer.era; 0 if there is none */
	MPI_Count counts[2];
	MPI_Datatype types[2];
	MPI_Comm comm;
	int root; /* which tells the side that counts: the other's type may be freed unseen */
};

/* Unused if threads may call at once, and then layer.era must not be read without the lock. */
extern struct shortcut shortcuts[NUM_COLLECTIVES];

/* Whether those fields give its size on any rank.  In place, a root's two sides need not agree. */
static inline bool shortcut_suits(const struct call *call)
{
	const struct shape *shape = &shapes[call->collective];

	if (!coll_has_common_len(shape->kind))
		return true;
	if (shape->flags & ROOTED && !(shape->flags & REDUCES) && shape->send)
		return call->send.buf != MPI_IN_PLACE && call->recv.buf != MPI_IN_PLACE;
	return shape->send < PACKED_BLOCKS && shape->recv < PACKED_BLOCKS;
}

static inline void shortcut_keep(MPI_Comm handle, const struct call *call)
{
	if (!layer.threaded && shortcut_suits(call))
		shortcuts[call->collective] =
			(struct shortcut){ layer.era,
					   { call->send.count, call->recv.count },
					   { call->send.type, call->recv.type },
					   handle,
					   call->root };
}

static inline __attribute__((always_inline)) bool shortcut_holds(MPI_Comm handle,
								 const struct call *call)
{
	const struct shortcut *last = &shortcuts[call->collective];
	const struct shape *shape = &shapes[call->collective];
	bool has_two_sides = shape->send && !(shape->flags & REDUCES);

	if (likely(!last->era) || last->era != layer.era || last->comm != handle ||
	    !shortcut_suits(call))
		return false;
	return !coll_has_common_len(shape->kind) ||
	       (last->counts[1] == call->recv.count && last->types[1] == call->recv.type &&
		(!has_two_sides ||
		 (last->counts[0] == call->send.count && last->types[0] == call->send.type &&
		  (!(shape->flags & ROOTED) || last->root == call->root))));
}

#endif
