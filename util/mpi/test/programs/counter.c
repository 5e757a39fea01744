/*
 * A profiler that sets itself up in MPI_Init, and counts some calls.  They include those that the
 * layer itself makes of the library.  With BY_DLSYM it finds the next MPI_ name, as some do.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

#ifdef BY_DLSYM
#define NEXT(name) ((__typeof__(&MPI_##name))dlsym(RTLD_NEXT, "MPI_" #name))
#else
#define NEXT(name) PMPI_##name
#endif

static struct counts {
	int allreduce, ibarrier, wait, others;
} * counts;

static MPI_Comm own_comm;

int MPI_Init(int *argc, char ***argv)
{
	int err = NEXT(Init)(argc, argv);

	counts = calloc(1, sizeof(*counts));
	NEXT(Comm_dup)(MPI_COMM_WORLD, &own_comm);
	return err;
}

int MPI_Finalize(void)
{
	NEXT(Allreduce)(MPI_IN_PLACE, counts, 4, MPI_INT, MPI_SUM, own_comm);
	printf("counted %d allreduce, %d ibarrier, %d wait, %d others\n", counts->allreduce,
	       counts->ibarrier, counts->wait, counts->others);
	NEXT(Comm_free)(&own_comm);
	return NEXT(Finalize)();
}

#define LIST(...) __VA_ARGS__
#define COUNTED(name, field, params, args)    \
	int MPI_##name(LIST params)           \
	{                                     \
		counts->field++;              \
		return NEXT(name)(LIST args); \
	}

/* clang-format off */
COUNTED(Allreduce, allreduce,
	(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
	(in, out, count, type, op, comm))
COUNTED(Ibarrier, ibarrier, (MPI_Comm comm, MPI_Request *request), (comm, request))
COUNTED(Wait, wait, (MPI_Request *request, MPI_Status *status), (request, status))
COUNTED(Bcast, others, (void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm),
	(buf, count, type, root, comm))
COUNTED(Comm_dup, others, (MPI_Comm comm, MPI_Comm *copy), (comm, copy))
COUNTED(Comm_group, others, (MPI_Comm comm, MPI_Group *group), (comm, group))
COUNTED(Request_free, others, (MPI_Request *request), (request))
COUNTED(Request_get_status, others, (MPI_Request request, int *flag, MPI_Status *status),
	(request, flag, status))
COUNTED(Test, others, (MPI_Request *request, int *flag, MPI_Status *status),
	(request, flag, status))
/* clang-format on */
