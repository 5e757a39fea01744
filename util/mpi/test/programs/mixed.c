/*
 * A C main program for fortran.F90.  With no argument it runs the Fortran checks.  With one, it
 * does the part of a rank whose peers call the same collectives from Fortran.
 */
#include <stdlib.h>

#include <mpi.h>

void fortran_checks(void);
void fortran_part(void);

static void c_part(void)
{
	MPI_Request request;
	int value = 42;
	double sum = 1;
	MPI_Comm comm;
	int size;

	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Comm_size(comm, &size);
	MPI_Bcast(&value, 1, MPI_INTEGER, 0, comm);
	MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_REAL8, MPI_SUM, comm, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Comm_free(&comm);
	if (sum != size)
		abort();
}

int main(int argc, char **argv)
{
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (argc == 1)
		fortran_checks();
	else if (rank)
		fortran_part();
	else
		c_part();
	MPI_Finalize();
}
