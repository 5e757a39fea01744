/*
 * A mutex that tells its holder when someone wants it.  A small run takes it
 * twice, and pthread's would be a tenth of that run's instructions.
 */
#ifndef SCHED_LOCK_H
#define SCHED_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

#define SCHED_LOCK_HELD 1U
#define SCHED_LOCK_WAITER 2U

/* Free when zeroed.  One word, so that a release touches nothing that its successor may free. */
struct sched_lock {
	atomic_uint state;
};

/* False if the deadline, which may be SCHED_NEVER, came first. */
bool sched_lock_wait(struct sched_lock *lock, uint64_t deadline);
void sched_lock_wake(struct sched_lock *lock);

static inline bool sched_lock_try(struct sched_lock *lock)
{
	return !(atomic_fetch_or(&lock->state, SCHED_LOCK_HELD) & SCHED_LOCK_HELD);
}

static inline bool sched_lock_is_wanted(struct sched_lock *lock)
{
	return atomic_load_explicit(&lock->state, memory_order_relaxed) >= SCHED_LOCK_WAITER;
}

static inline void sched_lock_release(struct sched_lock *lock)
{
	if (sched_unlikely(atomic_fetch_sub(&lock->state, SCHED_LOCK_HELD) != SCHED_LOCK_HELD))
		sched_lock_wake(lock);
}

#endif
