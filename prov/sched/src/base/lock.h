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

/* Free when zeroed. */
struct sched_lock {
	atomic_uint held;
	atomic_uint wanted;
};

/* False if the deadline, which may be SCHED_NEVER, came first. */
bool sched_lock_wait(struct sched_lock *lock, uint64_t deadline);
void sched_lock_wake(struct sched_lock *lock);

static inline bool sched_lock_try(struct sched_lock *lock)
{
	return !atomic_exchange(&lock->held, 1);
}

static inline bool sched_lock_is_wanted(struct sched_lock *lock)
{
	return atomic_load(&lock->wanted);
}

static inline void sched_lock_release(struct sched_lock *lock)
{
	/* Sequentially consistent, to pair with the raising of `wanted` in sched_lock_wait. */
	atomic_store(&lock->held, 0);
	if (sched_unlikely(sched_lock_is_wanted(lock)))
		sched_lock_wake(lock);
}

#endif
