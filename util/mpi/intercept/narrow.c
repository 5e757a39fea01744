/*
 * Large-count collectives on a library that lacks them.  A program that looks for one at run time,
 * as mpi4py does, finds the layer's, so a call that is handed over must work even so.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/mpi/intercept/call.h"
#include "util/mpi/intercept/preload/words.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"

/* A function ignores those beyond its own. */
#define MOST_ARGUMENTS 11

struct arguments {
	word words[MOST_ARGUMENTS];
	int count;
	bool overflows;
	int *room; /* for the next array */
};

/* The library may read the arrays until its request is over, as it is once the handle recurs. */
static struct handles arrays_by_request;

static void add(struct arguments *args, word value)
{
	args->words[args->count++] = value;
}

static int narrow(struct arguments *args, int64_t value)
{
	args->overflows |= value < INT_MIN || value > INT_MAX;
	return (int)value;
}

static void add_array(struct arguments *args, struct numbers numbers, int length)
{
	add(args, numbers.values && length ? (word)args->room : (word)numbers.values);
	for (int i = 0; numbers.values && i < length; i++)
		*args->room++ = narrow(args, numbers_at(numbers, i));
}

/* `peers` is 0 if this rank's arrays do not count. */
static void add_side(struct arguments *args, const struct call *call, const struct side *side,
		     enum spread spread, int peers)
{
	add(args, (word)side->buf);
	if (spread < PLACED_BLOCKS) {
		add(args, narrow(args, side->count));
	} else {
		add_array(args, side->arrays->counts, peers);
		add_array(args, side->arrays->displs,
			  call->collective == NEIGHBOR_ALLTOALLW ? 0 : peers);
	}
	add(args, spread == TYPED_BLOCKS ? (word)side->arrays->types : (word)side->type);
}

static void add_data(struct arguments *args, const struct call *call, int sources, int destinations)
{
	const struct shape *shape = &shapes[call->collective];

	if (!(shape->flags & REDUCES)) {
		if (shape->send)
			add_side(args, call, &call->send, shape->send, destinations);
		add_side(args, call, &call->recv, shape->recv, sources);
		return;
	}
	add(args, (word)call->send.buf);
	add(args, (word)call->recv.buf);
	if (call->collective == REDUCE_SCATTER)
		add_array(args, call->recv.arrays->counts, sources);
	else
		add(args, narrow(args, call->recv.count));
	add(args, (word)call->recv.type);
	add(args, (word)call->op);
}

static void keep_for(MPI_Request request, int *arrays)
{
	layer_lock();
	free(handles_find(&arrays_by_request, (uintptr_t)request));
	handles_remove(&arrays_by_request, (uintptr_t)request);
	handles_add(&arrays_by_request, (uintptr_t)request, arrays);
	layer_unlock();
}

static void *without_suffix(const char *name)
{
	char shorter[64];

	snprintf(shorter, sizeof(shorter), "%.*s", (int)(strlen(name) - strlen("_c")), name);
	return library_function(shorter);
}

int call_narrowly(void *_Atomic *found, MPI_Comm handle, const struct call *call, enum form form,
		  MPI_Info info, MPI_Request *request)
{
	struct arguments args = { 0 };
	const word *w = args.words;
	int sources, destinations, *arrays, err;
	function target;

	if (!*found)
		*found = without_suffix(call->function);
	target = (function)*found;
	if (!target)
		return library_lacks(call->function);
	call_count_peers(call, handle, &sources, &destinations);
	arrays = args.room = calloc(1 + (size_t)sources + destinations, 2 * sizeof(*arrays));
	if (!arrays)
		return error_raise(handle, call->function, error_no_memory());
	add_data(&args, call, sources, destinations);
	if (shapes[call->collective].flags & ROOTED)
		add(&args, call->root);
	add(&args, (word)handle);
	if (form == PERSISTENT)
		add(&args, (word)info);
	if (form != BLOCKING)
		add(&args, (word)request);

	err = args.overflows ?
		      error_raise(handle, call->function,
				  error_set(MPI_ERR_COUNT, "the MPI library has no large counts")) :
		      CALL_WITH(target, 11)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8],
					    w[9], w[10]);
	if (!err && form != BLOCKING && args.room != arrays)
		keep_for(*request, arrays);
	else
		free(arrays);
	return err;
}
