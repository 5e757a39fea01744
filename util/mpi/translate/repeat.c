#include "util/mpi/translate/repeat.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define SLOTS (1 << REPEAT_BITS)

struct run *repeats_by_shape[SLOTS];
static struct run *by_site[SLOTS];
/* For each of those slots, the last site that asked for it.  It is only a hint. */
static atomic_uint_least64_t last_sites[SLOTS];

static uint64_t call_site(uint64_t shape, const struct call *call)
{
	return mix_bits(shape ^ mix_bits((uintptr_t)call->send.buf) >> 24 ^
			(uintptr_t)call->recv.buf);
}

/* Two sites that share a slot do not recur, so they do not keep taking it from each other. */
static bool site_recurs(uint64_t site)
{
	atomic_uint_least64_t *last = &last_sites[repeat_slot(by_site, site) - by_site];
	bool recurs = atomic_load_explicit(last, memory_order_relaxed) == site;

	atomic_store_explicit(last, site, memory_order_relaxed);
	return recurs;
}

/* In one step under the lock, since an idle run does not hold its communicator. */
static void retire_locked(struct run **slot)
{
	if (*slot)
		cache_insert(*slot);
	*slot = NULL;
}

/* The run will go to this slot when it is released. */
static void reserve(struct run *run, struct run **slot)
{
	layer_lock();
	retire_locked(slot);
	layer_unlock();
	cache_trim();
	run->repeat = slot;
}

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
	run->uses_send = task->in.base;
	run->uses_recv = task->out.base;
	/* A schedule with arrays serves only calls with arrays. */
	if ((!task->in.blocks && !task->out.blocks) || keep_arrays(run, task))
		reserve(run, repeat_slot(repeats_by_shape, call_shape(run->key.comm, call)));
}

/* Only two addresses mean something in themselves, since MPI_BOTTOM is NULL. */
static bool mean_the_same(const void *kept, const void *given)
{
	return kept == given || (kept && given && kept != MPI_IN_PLACE && given != MPI_IN_PLACE);
}

/* If the run cannot serve these buffers, it is released. */
static bool move(struct run *run, const struct call *call)
{
	const void *send = call->send.buf, *recv = call->recv.buf;
	void *buffers[] = { run->uses_send ? (void *)send : NULL,
			    run->uses_recv ? (void *)recv : NULL };
	struct call *kept = &run->call;

	if (likely(mean_the_same(kept->send.buf, send) && mean_the_same(kept->recv.buf, recv) &&
		   (kept->send.buf == kept->recv.buf) == (send == recv) &&
		   !fisched_plan_set_buffers(run->plan, buffers, 2))) {
		kept->send.buf = send;
		kept->recv.buf = recv;
		return true;
	}
	run->repeat = NULL;
	run_release(run);
	return false;
}

LAYER_NOINLINE struct run *repeat_take_elsewhere(struct comm *comm, const struct call *call)
{
	uint64_t shape = call_shape(comm, call), site = call_site(shape, call);
	struct run *run = repeat_take_from(repeat_slot(by_site, site), comm, call, false);
	bool recurs = site_recurs(site);

	if (run)
		return run;
	run = repeat_take_from(repeat_slot(repeats_by_shape, shape), comm, call, true);
	if (!run || !move(run, call))
		return NULL;
	if (recurs)
		reserve(run, repeat_slot(by_site, site));
	return run;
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

void repeat_drop(const struct comm *comm)
{
	layer_lock();
	for (size_t i = 0; i < SLOTS; i++) {
		if (repeats_by_shape[i] && (!comm || repeats_by_shape[i]->key.comm == comm))
			retire_locked(&repeats_by_shape[i]);
		if (by_site[i] && (!comm || by_site[i]->key.comm == comm))
			retire_locked(&by_site[i]);
	}
	layer_unlock();
}
