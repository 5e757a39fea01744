/* A communicator's neighbours, in the order of MPI's neighbourhood collectives. */
#ifndef LAYER_NEIGHBORS_H
#define LAYER_NEIGHBORS_H

#include <mpi.h>

#include "util/lib/group/reuse.h"

/* The blocks of the entries are unset, and a rank may be PLAN_NO_RANK. */
struct topology {
	uint32_t num_sources;
	uint32_t num_destinations;
	struct fisched_neighbor *destinations;
	struct fisched_neighbor sources[];
};

/* Gives one for free(), or returns MPI_ERR_TOPOLOGY or MPI_ERR_NO_MEM. */
int neighbors_learn(MPI_Comm handle, struct topology **result) __attribute__((cold));

/* `kind` is from MPI_Topo_test. */
void neighbors_count(MPI_Comm handle, int kind, int *in, int *out);

#endif
