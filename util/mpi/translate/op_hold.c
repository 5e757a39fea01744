/* Keeps a user's op alive for the collectives that use it. */
#include <stdlib.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/translate/reduction.h"

struct hold {
	unsigned int count;
	bool freed;
};

static struct handles held_ops;

int reduction_hold(const struct reduction *reduction)
{
	uintptr_t handle = (uintptr_t)reduction->op;
	struct hold *hold;

	layer_lock();
	hold = handles_find(&held_ops, handle);
	if (!hold) {
		hold = calloc(1, sizeof(*hold));
		if (hold && !handles_add(&held_ops, handle, hold)) {
			free(hold);
			hold = NULL;
		}
	}
	if (hold)
		hold->count++;
	layer_unlock();
	if (!hold)
		return error_no_memory();
	type_hold(reduction->type);
	return MPI_SUCCESS;
}

void reduction_release(const struct reduction *reduction)
{
	MPI_Op op = reduction->op;
	struct hold *hold;
	bool unused;

	type_release(reduction->type);
	layer_lock();
	hold = handles_find(&held_ops, (uintptr_t)op);
	unused = !--hold->count;
	if (unused)
		handles_remove(&held_ops, (uintptr_t)op);
	layer_unlock();
	if (!unused)
		return;
	if (hold->freed)
		library.Op_free(&op);
	free(hold);
}

bool reduction_put_off_free(MPI_Op op)
{
	struct hold *hold;

	layer_lock();
	hold = handles_find(&held_ops, (uintptr_t)op);
	if (hold)
		hold->freed = true;
	layer_unlock();
	return hold;
}
