/* What the ranks tell each other in MPI_Init, and what follows from it. */
#ifndef LAYER_ROSTER_H
#define LAYER_ROSTER_H

#include <sched.h>

#include "endpoint.h"

struct card {
	union address address;
	cpu_set_t cpus;
	unsigned int algorithms; /* a hash of FI_SCHED_COLL_ALGORITHM */
	bool failed;
	bool threaded;
	bool device_memory;
	bool no_shm;
};

/* Fills in all but the address and `failed`. */
void roster_describe(struct card *card);

/* The lowest rank that failed or does not fit the others, or -1.  It sets the latter's cause. */
int roster_find_misfit(const struct card *cards);

/* Sets the layer's hosts and flags, and addresses the peers.  Returns an error class. */
int roster_apply(const struct card *cards);

#endif
