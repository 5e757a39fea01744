/* Sleeping until another thread of this process changes a word. */
#ifndef SCHED_FUTEX_H
#define SCHED_FUTEX_H

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* Returns at once unless *word is still `seen`, and may return early. */
static inline void sched_futex_wait(atomic_uint *word, unsigned int seen, uint64_t timeout)
{
	struct timespec limit = sched_timespec(timeout);

	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, timeout == SCHED_NEVER ? NULL : &limit);
}

static inline void sched_futex_wake(atomic_uint *word, int threads)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, threads);
}

static inline void sched_futex_bump(atomic_uint *word)
{
	atomic_fetch_add(word, 1);
	sched_futex_wake(word, INT_MAX);
}

#endif
