/*
 * Each rank calls 3 allreduces and a nonblocking barrier.  With BY_HANDLE it links no MPI, and
 * calls the library in argv[1] through a handle, as Julia does.  That needs an ABI whose handles
 * are numbers.
 */
#include <dlfcn.h>
#include <stdio.h>

#include <mpi.h>

#ifdef BY_HANDLE
#define CALL(name) ((__typeof__(&name))dlsym(dlopen(argv[1], RTLD_NOW), #name))
#else
#define CALL(name) name
#endif

int main(int argc, char **argv)
{
	MPI_Request request;
	int sum = 1;

	CALL(MPI_Init)(&argc, &argv);
	for (int i = 0; i < 3; i++)
		CALL(MPI_Allreduce)(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	CALL(MPI_Ibarrier)(MPI_COMM_WORLD, &request);
	CALL(MPI_Wait)(&request, MPI_STATUS_IGNORE);
	CALL(MPI_Finalize)();
	printf("the sum is %d\n", sum);
}
