/* A send or an RMA operation that the core has been given. */
#ifndef SCHED_TRANSMIT_H
#define SCHED_TRANSMIT_H

#include "link/core/core.h"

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
	void *gathered; /* a copy of a payload that lies in several parts */
	size_t size;
	size_t confirms;
	bool is_rma;
	bool is_read;
	bool doomed;
	bool severed;
	uint64_t due;
	struct head head;
};

static inline void return_loan(struct transmit *transmit, int err)
{
	struct sched_loan *loan = transmit->loan;

	transmit->loan = NULL;
	if (!loan)
		return;
	if (!loan->err)
		loan->err = err;
	if (!--loan->count)
		loan->returned(loan);
}

static inline void free_transmit(struct sched_core *core, struct transmit *transmit)
{
	free(transmit->gathered);
	sched_pool_put(&core->transmits, transmit);
}

#endif
