/* A send or an RMA operation that the core has been given. */
#ifndef SCHED_TRANSMIT_H
#define SCHED_TRANSMIT_H

#include "link/core/core.h"

/* If no more can be registered, the last ones go one to a peer. */
#define RESERVED_SLOTS (SCHED_CORE_SLOTS / 4)

struct head {
	struct sched_envelope envelope;
	union {
		struct sched_frame frame;
		struct sched_hello hello;
	};
};

struct transmit {
	struct sched_core_op op;
	struct sched_conn *conn;
	struct sched_loan *loan;
	void *gathered;		       /* a copy of a payload that lies in several parts */
	struct sched_slab_slot *slot;  /* has the whole frame, in place of `head` and a loan */
	struct sched_region **regions; /* of an RMA operation, ended by NULL */
	/* Of an atomic that has only copies, in `slot` or `gathered`.  Valid with the loan. */
	const struct sched_buffer *result;
	size_t size;
	size_t confirms;
	bool is_rma;
	bool is_read;
	bool doomed;
	bool severed;
	uint64_t due;
	struct head head;
};

/* rma.c: makes the call on the core's endpoint, and returns what that does. */
ssize_t sched_core_post_rma(struct transmit *transmit, const struct sched_rma_args *args);
void sched_core_release_regions(struct transmit *transmit);

static inline char *copies_of(const struct transmit *transmit)
{
	return transmit->slot ? transmit->slot->payload : transmit->gathered;
}

static inline void return_loan(struct transmit *transmit, int err)
{
	struct sched_loan *loan = transmit->loan;

	transmit->loan = NULL;
	/* The core follows the descriptors of copies whenever the answer comes. */
	if (sched_unlikely(transmit->regions) && !transmit->result)
		sched_core_release_regions(transmit);
	if (loan)
		sched_loan_return(loan, err);
}

static inline void free_transmit(struct sched_core *core, struct transmit *transmit)
{
	if (sched_unlikely(transmit->regions))
		sched_core_release_regions(transmit);
	if (transmit->slot)
		sched_slab_give(transmit->slot);
	free(transmit->gathered);
	sched_pool_put(&core->transmits, transmit);
}

#endif
