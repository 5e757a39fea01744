/* Time, in nanoseconds of the monotonic clock. */
#ifndef SCHED_CLOCK_H
#define SCHED_CLOCK_H

#include <stdint.h>
#include <time.h>

#define SCHED_US ((uint64_t)1000)
#define SCHED_MS (1000 * SCHED_US)
#define SCHED_SECOND (1000 * SCHED_MS)
#define SCHED_NEVER UINT64_MAX

static inline uint64_t sched_read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * SCHED_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t sched_now(void)
{
	return sched_read_clock(CLOCK_MONOTONIC);
}

/* Much quicker to read, and up to one tick of the kernel's behind. */
static inline uint64_t sched_coarse_now(void)
{
	return sched_read_clock(CLOCK_MONOTONIC_COARSE);
}

static inline uint64_t sched_time_until(uint64_t deadline)
{
	uint64_t now = deadline == SCHED_NEVER ? 0 : sched_now();

	return deadline > now ? deadline - now : 0;
}

static inline struct timespec sched_timespec(uint64_t time)
{
	return (struct timespec){ (time_t)(time / SCHED_SECOND), (long)(time % SCHED_SECOND) };
}

/* When to look again for what has not happened since `since`: waiting adds an eighth at most. */
static inline uint64_t sched_backoff(uint64_t now, uint64_t since, uint64_t longest)
{
	uint64_t pause = (now - since) / 8 + 50 * SCHED_US;

	return now + (pause < longest ? pause : longest);
}

#endif
