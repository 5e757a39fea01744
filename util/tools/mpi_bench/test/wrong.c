/* Preloaded to spoil some collectives, in ways that are easy to miss. */
#include <stdlib.h>

#include <mpi.h>

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
	int ret = PMPI_Allreduce(in, out, count, type, op, comm);

	if (count == 128)
		((double *)out)[77]++;
	return ret;
}

int MPI_Bcast(void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
	int ret = PMPI_Bcast(buf, count, type, root, comm), rank;

	MPI_Comm_rank(comm, &rank);
	if (count == 256 && root == 1 && rank != root)
		((double *)buf)[77]++;
	return ret;
}

int MPI_Barrier(MPI_Comm comm)
{
	return getenv("SKIP_BARRIERS") ? MPI_SUCCESS : PMPI_Barrier(comm);
}
