/* Finding the network interface on which the hosts can reach each other. */
#ifndef LAYER_INTERFACE_H
#define LAYER_INTERFACE_H

#include "util/mpi/runtime/procs.h"

/* A number for this kernel and network namespace. */
uint64_t interface_machine(void);

/*
 * Collective over the table's communicator.  Moves *offer from the head of the provider's list to
 * the first one that other hosts can connect to.  Returns an error class if there is none.
 */
int interface_choose(MPI_Comm handle, const struct proc_table *procs, struct fi_info **offer);

#endif
