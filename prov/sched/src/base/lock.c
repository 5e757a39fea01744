#include "base/lock.h"

#include "base/futex.h"

/* A holder on another CPU lets go within one of its steps. */
#define SPINS 200

SCHED_NOINLINE bool sched_lock_wait(struct sched_lock *lock, uint64_t deadline)
{
	bool taken;

	atomic_fetch_add(&lock->state, SCHED_LOCK_WAITER);
	for (int i = 0; i < SPINS && atomic_load(&lock->state) & SCHED_LOCK_HELD; i++)
		;
	while (!(taken = sched_lock_try(lock)) && sched_time_until(deadline))
		sched_futex_wait(&lock->state, atomic_load(&lock->state) | SCHED_LOCK_HELD,
				 sched_time_until(deadline));
	atomic_fetch_sub(&lock->state, SCHED_LOCK_WAITER);
	return taken;
}

SCHED_NOINLINE void sched_lock_wake(struct sched_lock *lock)
{
	sched_futex_wake(&lock->state, 1);
}
