/*
 * Buffers that show whether anything touched them after their run's event.
 *
 * Raising a fence gives its pages back to the kernel, and any later read or
 * write brings one in again.  Unlike mprotect, that also catches a system call,
 * which would only get EFAULT; unlike poison, it also catches a read.
 */
#ifndef TEST_FENCE_H
#define TEST_FENCE_H

#include "fabtests/endpoint/op.h"

struct fence {
	char *buf;
	size_t len;
	bool raised;
};

/* Zeroed memory, with the fence down.  It is checked when the case ends. */
struct fence *fence_open(struct test *t, size_t len);

void fence_raise(struct fence *fence);
bool fence_was_crossed(const struct fence *fence);

/* Fails the case if the fence was crossed.  Otherwise the buffer may be used again. */
void fence_lower(struct fence *fence);

#endif /* TEST_FENCE_H */
