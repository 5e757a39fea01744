#include "util/mpi/runtime/neighbors.h"

#include <stdlib.h>

void neighbors_count(MPI_Comm handle, int kind, int *in, int *out)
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
static const int *list_neighbors(MPI_Comm handle, int kind, int in, int out, int *ranks)
{
	int *weights = ranks + in + out, rank;

	PMPI_Comm_rank(handle, &rank);
	if (kind == MPI_DIST_GRAPH) {
		PMPI_Dist_graph_neighbors(handle, in, ranks, weights, out, ranks + in,
					  weights + in);
		return ranks + in;
	}
	if (kind == MPI_GRAPH)
		PMPI_Graph_neighbors(handle, rank, in, ranks);
	for (int i = 0; kind == MPI_CART && i < in; i += 2)
		PMPI_Cart_shift(handle, i / 2, 1, &ranks[i], &ranks[i + 1]);
	return ranks;
}

static uint32_t rank_or_none(int rank)
{
	return rank == MPI_PROC_NULL ? PLAN_NO_RANK : (uint32_t)rank;
}

int neighbors_learn(MPI_Comm handle, struct topology **result)
{
	struct topology *topology;
	const int *destinations;
	int kind, in, out;
	int *ranks;

	PMPI_Topo_test(handle, &kind);
	if (kind == MPI_UNDEFINED)
		return MPI_ERR_TOPOLOGY;
	neighbors_count(handle, kind, &in, &out);
	topology = calloc(1, sizeof(*topology) + ((size_t)in + out) * sizeof(topology->sources[0]));
	ranks = calloc((size_t)in + out + 1, 2 * sizeof(*ranks));
	if (!topology || !ranks) {
		free(ranks);
		free(topology);
		return MPI_ERR_NO_MEM;
	}
	destinations = list_neighbors(handle, kind, in, out, ranks);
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
	*result = topology;
	return MPI_SUCCESS;
}
