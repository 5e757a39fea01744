/* The datatype x op kernels behind fi_atomic_send and the reduce command. */
#ifndef SCHED_REDUCE_H
#define SCHED_REDUCE_H

#include <stddef.h>
#include <stdint.h>

/* The size of the largest element.  Every element's size divides it. */
#define SCHED_MAX_ELEMENT 32

/*
 * out = left op right over len bytes, a whole number of elements, at any
 * alignment.  out may equal either operand, but may not overlap one otherwise.
 */
typedef void (*sched_reduce_fn)(void *out, const void *left, const void *right, size_t len);

/* Chooses the kernels that suit this processor, and returns their name. */
const char *sched_reduce_init(void);

/* NULL unless op is defined on datatype.  Both may come from a peer. */
sched_reduce_fn sched_reduce_kernel(unsigned int datatype, unsigned int op);

/* A power of two, for a datatype that has a kernel. */
size_t sched_reduce_element_size(unsigned int datatype);

#endif
