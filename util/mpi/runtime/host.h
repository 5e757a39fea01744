/* Where a process runs within its host, and which CPUs there no rank needs. */
#ifndef LAYER_HOST_H
#define LAYER_HOST_H

#include <sched.h>

#include "util/mpi/runtime/procs.h"

struct seat {
	uint16_t node, cache; /* 0 unless it is bound within one */
	cpu_set_t taken;      /* those that some rank of the host may run on */
};

/* Collective over the processes, whose hosts are known.  Returns an error class. */
int host_find_seat(MPI_Comm handle, const struct proc_table *procs, struct seat *seat);

/* Tells the open endpoint of CPUs for its progress thread.  The seat is among the whole job. */
void host_offer_spare_cpus(const struct seat *seat);

#endif
