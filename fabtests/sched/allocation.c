/* A warm run allocates nothing.  This file counts the allocations of the whole process. */
#include <stdlib.h>

#include "suites.h"
#include "support.h"

static atomic_ulong allocations;

#ifndef __has_feature
#define __has_feature(name) 0
#endif

/* The names are those of glibc and of the sanitizers. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || \
	__has_feature(address_sanitizer) || __has_feature(thread_sanitizer)

/* A sanitizer has its own allocator, which calls this. */
void __sanitizer_malloc_hook(const volatile void *memory, size_t size)
{
	(void)memory;
	(void)size;
	atomic_fetch_add_explicit(&allocations, 1, memory_order_relaxed);
}

#else

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static void *counted(void *memory)
{
	atomic_fetch_add_explicit(&allocations, 1, memory_order_relaxed);
	return memory;
}

void *malloc(size_t size)
{
	return counted(__libc_malloc(size));
}

void *calloc(size_t nmemb, size_t size)
{
	return counted(__libc_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
	return counted(__libc_realloc(ptr, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return counted(__libc_memalign(alignment, size));
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	*memptr = aligned_alloc(alignment, size);
	return *memptr ? 0 : ENOMEM;
}

#endif

/* Over the core, the core provider's own allocations would be counted. */
static void use_shared_memory(struct test *t)
{
	(void)t;
	CHECK_OK(setenv("FI_OFI_SCHED_SHM", "1", 1));
}

/*
 * Each rank's receives are posted before the other sends, since the room for early
 * arrivals grows with how early they come, and that differs from run to run.
 */
static void run_in_step(struct test_sched *s, struct gate *gate, int runs)
{
	for (int run = 0; run < runs; run++) {
		CHECK_OK(fi_sched_run_offset(s->fid, (uint64_t)run << 8));
		AWAIT(s->t, gate->reached);
		test_barrier(s->t);
		gate_open(gate, 0);
		CHECK_OK(test_sched_wait(s));
	}
}

/* Other cores allocate whenever they are polled. */
static void warm_run_allocates_nothing(struct test *t)
{
	static const size_t lens[] = { 8, 64 * TEST_KIB, TEST_MIB };
	struct test_sched *s = test_sched_open(t, 3 * TEST_COUNT(lens) + 1);
	struct gate *gate = gate_add(s);
	char *sums[TEST_COUNT(lens)];
	unsigned long before;

	for (size_t i = 0; i < TEST_COUNT(lens); i++) {
		char *mine = test_alloc_filled(t, lens[i], t->rank);
		struct fi_context *copy;

		sums[i] = test_alloc(t, lens[i]);
		copy = test_sched_copy(s, sums[i], mine, lens[i]);
		test_sched_edge(s, copy, test_sched_recv(s, sums[i], lens[i], partner(t), i), 0);
		test_sched_edge(s, &s->cmds[s->num_cmds - 1], gate->cmd, FI_SCHED_EDGE_STARTED);
		test_sched_edge(
			s, gate->cmd,
			test_sched_send_reduce(s, mine, lens[i], partner(t), i, FI_UINT32, FI_SUM),
			0);
	}

	/* The count must see the provider's allocations, or the case would prove nothing. */
	before = allocations;
	CHECK_OK(test_sched_setup(s, 0));
	CHECK(allocations > before + 1); /* one is the harness's */

	run_in_step(s, gate, 20);
	before = allocations;
	run_in_step(s, gate, 100);
	CHECK_EQ(allocations - before, 0);
	for (size_t i = 0; i < TEST_COUNT(lens); i++)
		check_sum(sums[i], lens[i], 0, 1);
}

static const struct test_case cases[] = {
	TEST_CASE(warm_run_allocates_nothing, 2, TEST_OFI_SCHED | TEST_TCP,
		  .prepare = use_shared_memory),
};

TEST_SUITE(allocation_suite, cases);
