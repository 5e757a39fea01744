/*
 * The datatype x op kernels behind fi_atomic_send and the reduce command.
 *
 * A result's bits depend on the two values alone: not on their order, their place in the
 * buffer or the instruction set.  So integers wrap, -0 is less than +0, every NaN that comes
 * out is the positive quiet one with no payload, and the padding of a long double is zero.
 */
#ifndef SCHED_REDUCE_H
#define SCHED_REDUCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rdma/fi_sched.h>

/* The size of the largest element.  Every element's size divides it. */
#define SCHED_MAX_ELEMENT 32

#define SCHED_REDUCE_DATATYPES ((unsigned int)FI_SCHED_BFLOAT16 + 1)
#define SCHED_REDUCE_OPS ((unsigned int)FI_BXOR + 1)

/*
 * out = left op right over len bytes, a whole number of elements, at any
 * alignment.  out may equal either operand, but may not overlap one otherwise.
 */
typedef void (*sched_reduce_fn)(void *out, const void *left, const void *right, size_t len);

/* The kernels of one instruction set. */
struct sched_reduce_table {
	sched_reduce_fn kernel[SCHED_REDUCE_DATATYPES][SCHED_REDUCE_OPS];
	const char *name;
};

/* Declared hidden, so that a look-up does not go through the global offset table. */
#pragma GCC visibility push(hidden)
extern const struct sched_reduce_table *sched_reduce_chosen;
extern const uint8_t sched_reduce_sizes[SCHED_REDUCE_DATATYPES];
#pragma GCC visibility pop

/* Chooses the kernels that suit this processor, and returns their name.  May be called again. */
const char *sched_reduce_init(void);

/* NULL unless op is defined on datatype.  Both may come from a peer. */
static inline sched_reduce_fn sched_reduce_kernel(unsigned int datatype, unsigned int op)
{
	if (datatype >= SCHED_REDUCE_DATATYPES || op >= SCHED_REDUCE_OPS)
		return NULL;
	return sched_reduce_chosen->kernel[datatype][op];
}

/* Whether its kernels depend on the floating-point mode. */
static inline bool sched_reduce_is_floating(unsigned int datatype)
{
	return datatype > FI_UINT64 && datatype != FI_INT128 && datatype != FI_UINT128;
}

/* A power of two, for a datatype that has a kernel. */
static inline size_t sched_reduce_element_size(unsigned int datatype)
{
	return sched_reduce_sizes[datatype];
}

#endif
