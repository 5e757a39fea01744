/*
 * A list of processes, in an order.  All communicators that have it share this, and so their
 * plans.  The last few outlive their communicators, since programs make the same ones again.
 */
#ifndef LAYER_MEMBERS_H
#define LAYER_MEMBERS_H

#include "util/mpi/runtime/procs.h"

struct members {
	unsigned int refs;
	uint64_t hash;	    /* of their addresses and locations */
	struct group group; /* with no space */
	struct fisched_layout *layout;
	uint32_t flags;		 /* of that */
	bool has_faster_network; /* between its hosts, than the layer would use */
	fi_addr_t *addrs;	 /* those of the group */
};

/*
 * `ranks` are those in the table.  Returns an error class, and gives NULL if one is MPI_UNDEFINED.
 */
int members_get(const struct proc_table *procs, const int *ranks, uint32_t size, uint32_t rank,
		struct members **members);
void members_hold(struct members *members);
/* Takes NULL too. */
void members_release(struct members *members);
/* Forgets them all, as MPI ends. */
void members_close(void);

#endif
