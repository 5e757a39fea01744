/* Preloaded to spoil one element in the middle of each long allreduce. */
#include <mpi.h>

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
	int ret = PMPI_Allreduce(in, out, count, type, op, comm);

	if (count == 128)
		((double *)out)[77]++;
	return ret;
}
