/* RMA and atomic calls, kept until a link can take them. */
#ifndef SCHED_LINK_RMA_H
#define SCHED_LINK_RMA_H

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "base/buffer.h"
#include "link/region.h"

enum sched_rma_verb {
	SCHED_RMA_READ,
	SCHED_RMA_WRITE,
	SCHED_RMA_ATOMIC,
	SCHED_RMA_FETCH,
	SCHED_RMA_COMPARE,
};

/* A private copy of an RMA or atomic call.  All lengths are in bytes. */
struct sched_rma_args {
	enum sched_rma_verb verb;
	enum fi_datatype datatype;
	enum fi_op op;
	size_t element; /* its size; 1 for RMA */
	uint64_t flags;
	uint64_t data;
	struct sched_buffer local;
	struct sched_buffer compare;
	struct sched_buffer result;
	struct sched_keep *keep; /* for the first part of `local`; may be NULL */
	size_t num_remote;
	struct fi_rma_iov remote[SCHED_IOV_LIMIT];
};

static inline bool sched_rma_lacks_buffer(const struct sched_rma_args *args)
{
	bool has_operand = args->verb != SCHED_RMA_FETCH || args->op != FI_ATOMIC_READ;

	return (has_operand && args->local.missing) || args->compare.missing ||
	       args->result.missing;
}

#endif
