/* A transfer or a collective, from its call until the program has seen it end. */
#ifndef RECORD_REQUESTS_H
#define RECORD_REQUESTS_H

#include "util/mpi/record/values.h"

struct request {
	struct recorded_comm *comm; /* held */
	uint32_t site;
	bool is_persistent, is_active;
	bool is_claimed; /* by a call that waits for it */
	bool holds_type;
	struct filed filed; /* none unless it started in the recorded part */
	bool is_early;	    /* it started before that */

	/* A transfer */
	enum transfer_mode mode;
	struct buffer buffer;
	int peer, tag;

	/* A collective */
	struct fisched_graph *graph;
	uint64_t call, starts;
};

/* requests.c */

void request_start(struct request *request);
/* With no status, it has failed. */
void request_end(struct request *request, const MPI_Status *status);
void request_clear(struct request *request);
/*
 * Makes the call for a request on the stack, which has been started unless it is persistent.  The
 * last argument takes the status or the handle.
 */
int request_carry_out(const struct handling *h, struct request *request);

/* transfers.c and collectives.c */

void transfer_start(struct request *request);
void transfer_end(struct request *request, const MPI_Status *status);
/* Its end will not be seen. */
void transfer_abandon(struct request *request);
void transfer_hold_type(struct request *request);
void collective_start(struct request *request);

/* Has the argument point to `room`, if the program ignores the status. */
static inline MPI_Status *status_at(const struct handling *h, int i, MPI_Status *room)
{
	if (ARG(h, MPI_Status *, i) == MPI_STATUS_IGNORE)
		h->call->args[i] = (word)room;
	return ARG(h, MPI_Status *, i);
}

#endif
