/* A slow model of the reductions that shares no code with the kernels. */
#ifndef SCHED_REDUCE_REFERENCE_H
#define SCHED_REDUCE_REFERENCE_H

#include <stdbool.h>
#include <stddef.h>

size_t reference_size(unsigned int datatype);

bool reference_defines(unsigned int datatype, unsigned int op);

/* out = left op right, for one element. */
void reference_reduce(unsigned int datatype, unsigned int op, void *out, const void *left,
		      const void *right);

/* Makes an element: one in two is an edge case such as a limit, a zero, an infinity or a NaN. */
void reference_sample(unsigned int datatype, void *element, unsigned short seed[3]);

#endif
