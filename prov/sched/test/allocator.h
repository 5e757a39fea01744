/*
 * The provider's allocations, seen through the linker's --wrap.  Those of libfabric
 * and of the core providers are in other libraries, so they never fail or count.
 */
#ifndef SCHED_TEST_ALLOCATOR_H
#define SCHED_TEST_ALLOCATOR_H

#include <stdbool.h>
#include <stddef.h>

/* Fails this thread's nth allocation from now, and all later ones if `lasting`.  0 fails none. */
void fail_allocation(unsigned int nth, bool lasting);
/* How many have failed since that call. */
unsigned int failed_allocations(void);
/* How many have not been freed, in all threads. */
long live_allocations(void);

/* For a test's own needs: it counts, but is never made to fail. */
void *reliable_malloc(size_t size);

/*
 * AddressSanitizer maps each large block afresh, which would be most of a fuzzer's time.
 * This keeps freed ones, poisoned, for reuse.  Only for a program with one thread.
 */
void recycle_large_blocks(void);

/* For the wrappers of other resources.  A failure sets errno. */
bool allocation_fails(void);
void count_allocations(long change);

#endif
