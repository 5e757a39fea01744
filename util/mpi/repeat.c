#include "repeat.h"

struct run *repeats[1 << REPEAT_BITS];

/* An array may change, and so may what the handle of a derived type or a user's op stands for. */
static bool is_fixed(const struct view *view)
{
	return !view->blocks && !(view->type && view->type->derived);
}

void repeat_remember(struct run *run, const struct call *call, const struct task *task)
{
	if (run->has_extras || run->footprint > REPEAT_FOOTPRINT || !is_fixed(&task->in) ||
	    !is_fixed(&task->out))
		return;
	run->call = *call;
	run->repeat = repeat_slot(run->key.comm, call);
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
