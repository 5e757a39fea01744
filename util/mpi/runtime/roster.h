/*
 * Processes that have met, and what they told each other: those of MPI_COMM_WORLD, or of a
 * communicator that a session has made.  Each communicator has the roster of its parent.
 */
#ifndef LAYER_ROSTER_H
#define LAYER_ROSTER_H

#include <sched.h>

#include "util/mpi/runtime/endpoint.h"

/* What each one tells. */
struct card {
	uint64_t machine;      /* as interface_machine gives it */
	union address address; /* of its first interface */
	cpu_set_t cpus;
	unsigned int algorithms; /* a hash of FI_SCHED_COLL_ALGORITHM */
	int world_rank;
	bool failed;
	bool may_call_from_thread;
	bool no_shm;
	bool strict;
	bool over_tcp;
	bool has_rdma;
	bool has_gpu_buffers;
	bool survives_faults;
};

struct process {
	fi_addr_t addr;
	uint32_t host;
	int world_rank;
	bool has_faster_network; /* than the layer would use */
};

/* Every process in it has the same, but for the addresses. */
struct roster {
	unsigned int refs;
	MPI_Group group; /* MPI_GROUP_NULL in the world's, once that has ended */
	uint32_t size;
	uint32_t num_hosts;
	uint32_t layout_flags;
	const char *declined; /* why all its collectives go to the MPI library, or NULL */
	bool failed;	      /* schedules did not start on some rank */
	bool strict;	      /* so it serves what it would leave to the library for speed */
	bool only_on_hosts;   /* no collective between its hosts is served */
	bool checks_buffers;  /* each call, for memory of a GPU's */
	bool all_may_call_from_thread;
	struct process processes[];
};

/* With one reference.  NULL, with the cause set, without memory. */
struct roster *roster_create(MPI_Comm handle);
void roster_hold(struct roster *roster);
void roster_release(struct roster *roster);

/* Fills in all but `failed`.  `offer` may be NULL. */
void roster_describe(struct card *card, const struct fi_info *offer);

/* The lowest rank that failed or does not fit the others, or -1.  It sets the latter's cause. */
int roster_find_misfit(const struct card *cards, int size);

/* Fills in all but the addresses.  Returns an error class. */
int roster_apply(struct roster *roster, const struct card *cards);

#endif
