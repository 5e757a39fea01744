/* Registered memory on each of two ranks, for RMA and atomics. */
#ifndef TEST_WINDOW_H
#define TEST_WINDOW_H

#include "op.h"

/* How to reach the other rank's memory. */
struct window {
	fi_addr_t peer;
	uint64_t addr;
	uint64_t key;
};

/* Collective: registers buf until the case ends. */
struct window window_open(struct test *t, void *buf, size_t len);

#endif /* TEST_WINDOW_H */
