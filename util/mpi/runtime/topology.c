/* A communicator's neighbours, in the order of MPI's neighbourhood collectives. */
#include <stdlib.h>

#include "util/mpi/runtime/comm.h"
#include "util/mpi/runtime/error.h"

void comm_count_neighbors(MPI_Comm handle, int kind, int *in, int *out)
{
	int weighted, rank;

	if (kind == MPI_DIST_GRAPH) {
		PMPI_Dist_graph_neighbors_count(handle, in, out, &weighted);
		return;
	}
	if (kind == MPI_GRAPH) {
		PMPI_Comm_rank(handle, &rank);
		PMPI_Graph_neighbors_count(handle, rank, in);
	} else {
		PMPI_Cartdim_get(handle, in);
		*in *= 2;
	}
	*out = *in;
}

/* `ranks` has room for both lists, and then for their weights.  Returns the destinations. */
static const int *list_neighbors(const struct comm *comm, int kind, int in, int out, int *ranks)
{
	int *weights = ranks + in + out;

	if (kind == MPI_DIST_GRAPH) {
		PMPI_Dist_graph_neighbors(comm->handle, in, ranks, weights, out, ranks + in,
					  weights + in);
		return ranks + in;
	}
	if (kind == MPI_GRAPH)
		PMPI_Graph_neighbors(comm->handle, (int)comm->group.rank, in, ranks);
	for (int i = 0; kind == MPI_CART && i < in; i += 2)
		PMPI_Cart_shift(comm->handle, i / 2, 1, &ranks[i], &ranks[i + 1]);
	return ranks;
}

static uint32_t rank_or_none(int rank)
{
	return rank == MPI_PROC_NULL ? PLAN_NO_RANK : (uint32_t)rank;
}

LAYER_COLD int comm_learn_topology(struct comm *comm)
{
	struct topology *topology;
	const int *destinations;
	int kind, in, out;
	int *ranks;

	PMPI_Topo_test(comm->handle, &kind);
	if (kind == MPI_UNDEFINED)
		return error_set(MPI_ERR_TOPOLOGY, "the communicator has no topology");
	comm_count_neighbors(comm->handle, kind, &in, &out);
	topology = calloc(1, sizeof(*topology) + ((size_t)in + out) * sizeof(topology->sources[0]));
	ranks = calloc((size_t)in + out + 1, 2 * sizeof(*ranks));
	if (!topology || !ranks) {
		free(ranks);
		free(topology);
		return error_no_memory();
	}
	destinations = list_neighbors(comm, kind, in, out, ranks);
	topology->num_sources = in;
	topology->num_destinations = out;
	topology->destinations = topology->sources + in;
	/* On a grid both neighbours can be one rank.  What goes up arrives from below. */
	for (int i = 0; i < in; i++) {
		topology->sources[i].rank = rank_or_none(ranks[i]);
		topology->sources[i].tag = kind == MPI_CART ? i ^ 1 : 0;
	}
	for (int i = 0; i < out; i++) {
		topology->destinations[i].rank = rank_or_none(destinations[i]);
		topology->destinations[i].tag = kind == MPI_CART ? i : 0;
	}
	free(ranks);
	comm->topology = topology;
	return MPI_SUCCESS;
}
