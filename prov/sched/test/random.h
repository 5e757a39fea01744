#ifndef SCHED_TEST_RANDOM_H
#define SCHED_TEST_RANDOM_H

#include <stdlib.h>

/* The same sequence in every run of a test, so that a failure can be repeated. */
static inline unsigned int random_below(unsigned int limit)
{
	static unsigned short state[3] = { 1, 2, 3 };

	return (unsigned int)(erand48(state) * limit);
}

#endif
