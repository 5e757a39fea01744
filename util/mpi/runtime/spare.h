/* Finding CPUs for the progress thread that no rank needs. */
#ifndef LAYER_SPARE_H
#define LAYER_SPARE_H

#include "util/mpi/runtime/procs.h"

/* Collective over all the job's processes, whose endpoints are open. */
void spare_offer_cpus(MPI_Comm handle, const struct proc_table *procs, int rank);

#endif
