/* Hints to the compiler, most of which keep the path of a small message short. */
#ifndef SCHED_COMPILER_H
#define SCHED_COMPILER_H

#define sched_likely(x) __builtin_expect(!!(x), 1)
#define sched_unlikely(x) __builtin_expect(!!(x), 0)

/* Keeps a rare path, and the registers it needs, out of its hot caller. */
#define SCHED_NOINLINE __attribute__((noinline))
#define SCHED_COLD __attribute__((cold, noinline))

/* Inlines every call below, across files too, but for those marked as above. */
#define SCHED_FLATTEN __attribute__((flatten))

#define SCHED_UNUSED __attribute__((unused))

#define SCHED_CACHE_LINE 64

/* For each turn of a loop that waits for memory.  It leaves the core to its other threads. */
static inline void sched_cpu_relax(void)
{
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	/* YIELD does nothing on cores with one thread, and this takes about as long as PAUSE. */
	__asm__ volatile("isb");
#endif
}

static inline void sched_prefetch_for_write(const void *address)
{
#ifdef __x86_64__
	/* The builtin would only read, without a flag.  Processors that lack this ignore it. */
	__asm__ volatile("prefetchw %0" : : "m"(*(const char *)address));
#else
	__builtin_prefetch(address, 1);
#endif
}

#endif
