#ifndef SCHED_TEST_RANDOM_H
#define SCHED_TEST_RANDOM_H

#include "fabtests/common/basics.h"

/* The same sequence in every run of a test, so that a failure can be repeated. */
static inline unsigned int random_below(unsigned int limit)
{
	static uint64_t state = 1;

	return test_draw(&state, limit);
}

#endif
