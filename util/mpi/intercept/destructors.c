/* MPI's ways of freeing what a collective may still need. */
#include "util/mpi/runtime/comm.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/translate/reduction.h"

LAYER_API int MPI_Comm_free(MPI_Comm *comm)
{
	return comm_free_with(library.Comm_free, comm);
}

LAYER_API int MPI_Comm_disconnect(MPI_Comm *comm)
{
	return comm_free_with(library.Comm_disconnect, comm);
}

LAYER_API int MPI_Type_free(MPI_Datatype *datatype)
{
	if (!datatype || !type_put_off_free(*datatype))
		return library.Type_free(datatype);
	*datatype = MPI_DATATYPE_NULL;
	return MPI_SUCCESS;
}

LAYER_API int MPI_Op_free(MPI_Op *op)
{
	if (!op || !reduction_put_off_free(*op))
		return library.Op_free(op);
	*op = MPI_OP_NULL;
	return MPI_SUCCESS;
}

DESTRUCTOR_CALLS(ALSO_AS_PMPI)
