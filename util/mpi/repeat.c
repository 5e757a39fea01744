#include "repeat.h"

#include <stdlib.h>
#include <string.h>

struct run *repeats[1 << REPEAT_BITS];

/* What the handle of a derived type or a user's op stands for may change. */
static bool is_fixed(const struct view *view, enum spread spread)
{
	return !(view->type && view->type->derived) && !(view->blocks && spread == TYPED_BLOCKS);
}

static size_t size_of(struct numbers numbers, uint32_t count)
{
	return count * (numbers.wide ? sizeof(int64_t) : sizeof(int));
}

static void keep(struct numbers *numbers, bool counts, uint32_t count, char **room)
{
	if (!counts || !numbers->values) {
		numbers->values = NULL;
		return;
	}
	numbers->values = memcpy(*room, numbers->values, size_of(*numbers, count));
	*room += size_of(*numbers, count);
}

/* A rank may pass anything for the arrays that it does not use. */
static bool keep_arrays(struct run *run, const struct task *task)
{
	uint32_t size = run->key.comm->size;
	struct call *call = &run->call;
	char *room;

	if (!run->numbers)
		run->numbers = malloc(4 * sizeof(int64_t) * size);
	room = run->numbers;
	if (!room)
		return false;
	keep(&call->send.counts, task->in.blocks, size, &room);
	keep(&call->send.displs, task->in.blocks, size, &room);
	keep(&call->recv.counts, task->out.blocks, size, &room);
	keep(&call->recv.displs, task->out.blocks, size, &room);
	return true;
}

void repeat_remember(struct run *run, const struct call *call, const struct task *task)
{
	const struct shape *shape = &shapes[call->collective];

	if (run->has_extras || run->footprint > REPEAT_FOOTPRINT ||
	    shape->kind == FISCHED_NEIGHBOR || !is_fixed(&task->in, shape->send) ||
	    !is_fixed(&task->out, shape->recv))
		return;
	run->call = *call;
	/* A schedule with arrays serves only calls with arrays. */
	if ((!task->in.blocks && !task->out.blocks) || keep_arrays(run, task))
		run->repeat = repeat_slot(run->key.comm, call);
}

static bool same_numbers(struct numbers kept, struct numbers given, uint32_t count)
{
	return !kept.values || (given.values && kept.wide == given.wide &&
				!memcmp(kept.values, given.values, size_of(kept, count)));
}

LAYER_NOINLINE bool repeat_has_same_arrays(const struct run *run, const struct call *call)
{
	uint32_t size = run->key.comm->size;

	return same_numbers(run->call.send.counts, call->send.counts, size) &&
	       same_numbers(run->call.send.displs, call->send.displs, size) &&
	       same_numbers(run->call.recv.counts, call->recv.counts, size) &&
	       same_numbers(run->call.recv.displs, call->recv.displs, size);
}

/* In one step under the lock, since an idle run does not hold its communicator. */
static void retire_locked(struct run **slot)
{
	if (*slot)
		cache_insert(*slot);
	*slot = NULL;
}

LAYER_NOINLINE void repeat_retire(struct run **slot)
{
	layer_lock();
	retire_locked(slot);
	layer_unlock();
	cache_trim();
}

void repeat_drop(const struct comm *comm)
{
	layer_lock();
	for (size_t i = 0; i < sizeof(repeats) / sizeof(repeats[0]); i++)
		if (repeats[i] && (!comm || repeats[i]->key.comm == comm))
			retire_locked(&repeats[i]);
	layer_unlock();
}
