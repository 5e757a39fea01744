#include "allocator.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/pool.h"

#define LARGE_BLOCK ((size_t)128 * 1024)
#define KEPT_BLOCKS 32

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void *__real_reallocarray(void *old, size_t count, size_t size);
void __real_free(void *memory);

static atomic_long live;
static _Thread_local unsigned int countdown, failures;
static _Thread_local bool keeps_failing;

static bool recycles;
static unsigned int next_kept;
static struct {
	void *memory;
	size_t size;
} kept[KEPT_BLOCKS];

void fail_allocation(unsigned int nth, bool lasting)
{
	countdown = nth;
	keeps_failing = lasting;
	failures = 0;
}

unsigned int failed_allocations(void)
{
	return failures;
}

long live_allocations(void)
{
	return live;
}

bool allocation_fails(void)
{
	if (!countdown || --countdown)
		return false;
	countdown = keeps_failing;
	failures++;
	errno = ENOMEM;
	return true;
}

void count_allocations(long change)
{
	live += change;
}

void recycle_large_blocks(void)
{
	recycles = true;
}

static void *take_kept(size_t alignment, size_t size)
{
	for (int i = 0; recycles && size >= LARGE_BLOCK && i < KEPT_BLOCKS; i++) {
		void *memory = kept[i].memory;

		if (memory && kept[i].size == size && !((uintptr_t)memory % alignment)) {
			kept[i].memory = NULL;
			ASAN_UNPOISON_MEMORY_REGION(memory, size);
			return memory;
		}
	}
	return NULL;
}

/* Returns the block to be freed: this one, or the one whose place it takes. */
static void *keep(void *memory)
{
	size_t size = recycles ? malloc_usable_size(memory) : 0;
	void *displaced;

	if (size < LARGE_BLOCK)
		return memory;
	for (int i = 0; i < KEPT_BLOCKS; i++) {
		if (kept[i].memory == memory)
			abort();
	}
	next_kept = (next_kept + 1) % KEPT_BLOCKS;
	displaced = kept[next_kept].memory;
	kept[next_kept].memory = memory;
	kept[next_kept].size = size;
	ASAN_POISON_MEMORY_REGION(memory, size);
	return displaced;
}

static void *counted(void *memory)
{
	count_allocations(memory != NULL);
	return memory;
}

void *reliable_malloc(size_t size)
{
	void *memory = take_kept(1, size);

	if (!memory)
		memory = __real_malloc(size);
	if (!memory)
		abort();
	return counted(memory);
}

void *__wrap_malloc(size_t size)
{
	return allocation_fails() ? NULL : reliable_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
	return allocation_fails() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
	void *memory;

	if (allocation_fails())
		return NULL;
	memory = take_kept(alignment, size);
	return counted(memory ? memory : __real_aligned_alloc(alignment, size));
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
	bool is_new = !old;
	void *memory = allocation_fails() ? NULL : __real_reallocarray(old, count, size);

	return is_new ? counted(memory) : memory;
}

void __wrap_free(void *memory)
{
	count_allocations(-(memory != NULL));
	__real_free(keep(memory));
}
