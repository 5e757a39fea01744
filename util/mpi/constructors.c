/* MPI's ways of making a communicator, each followed by the broadcast of its id. */
#include <stdlib.h>

#include "call.h"
#include "error.h"

static int made(int err, const char *function, MPI_Comm twin, const MPI_Comm *handle)
{
	struct comm *comm;

	if (err || layer.state != LAYER_ON || *handle == MPI_COMM_NULL)
		return err;
	err = comm_adopt(*handle, handles_get(&comms, (uintptr_t)twin), &comm);
	if (!err)
		err = comm_agree_id(comm);
	return err ? error_raise(*handle, function, err) : MPI_SUCCESS;
}

/* `twin` is a communicator that has the same members in the same order, if one is known. */
#define CONSTRUCTOR(name, twin, params, args)                                          \
	LAYER_API int MPI_##name(LIST params, MPI_Comm *newcomm)                       \
	{                                                                              \
		return made(PMPI_##name(LIST args, newcomm), __func__, twin, newcomm); \
	}

CONSTRUCTOR(Comm_dup, comm, (MPI_Comm comm), (comm))
CONSTRUCTOR(Comm_dup_with_info, comm, (MPI_Comm comm, MPI_Info info), (comm, info))
CONSTRUCTOR(Comm_create, MPI_COMM_NULL, (MPI_Comm comm, MPI_Group group), (comm, group))
CONSTRUCTOR(Comm_create_group, MPI_COMM_NULL, (MPI_Comm comm, MPI_Group group, int tag),
	    (comm, group, tag))
CONSTRUCTOR(Comm_split, MPI_COMM_NULL, (MPI_Comm comm, int color, int key), (comm, color, key))
CONSTRUCTOR(Comm_split_type, MPI_COMM_NULL, (MPI_Comm comm, int split_type, int key, MPI_Info info),
	    (comm, split_type, key, info))
CONSTRUCTOR(Intercomm_merge, MPI_COMM_NULL, (MPI_Comm intercomm, int high), (intercomm, high))
CONSTRUCTOR(Cart_create, MPI_COMM_NULL,
	    (MPI_Comm comm, int ndims, const int dims[], const int periods[], int reorder),
	    (comm, ndims, dims, periods, reorder))
CONSTRUCTOR(Cart_sub, MPI_COMM_NULL, (MPI_Comm comm, const int remain_dims[]), (comm, remain_dims))
CONSTRUCTOR(Graph_create, MPI_COMM_NULL,
	    (MPI_Comm comm, int nnodes, const int index[], const int edges[], int reorder),
	    (comm, nnodes, index, edges, reorder))
CONSTRUCTOR(Dist_graph_create, MPI_COMM_NULL,
	    (MPI_Comm comm, int n, const int sources[], const int degrees[],
	     const int destinations[], const int weights[], MPI_Info info, int reorder),
	    (comm, n, sources, degrees, destinations, weights, info, reorder))
CONSTRUCTOR(Dist_graph_create_adjacent, MPI_COMM_NULL,
	    (MPI_Comm comm, int indegree, const int sources[], const int sourceweights[],
	     int outdegree, const int destinations[], const int destweights[], MPI_Info info,
	     int reorder),
	    (comm, indegree, sources, sourceweights, outdegree, destinations, destweights, info,
	     reorder))
#if MPI_VERSION >= 4
CONSTRUCTOR(Comm_create_from_group, MPI_COMM_NULL,
	    (MPI_Group group, const char *stringtag, MPI_Info info, MPI_Errhandler errhandler),
	    (group, stringtag, info, errhandler))
#endif

/*
 * The id of a nonblocking duplicate is broadcast on its parent, by a schedule:
 * Open MPI cannot mix collectives of its own with a duplication under way.
 */
struct duplication {
	struct sequel sequel;
	MPI_Comm handle;
	uint64_t id;
};

static int duplicated(struct sequel *sequel, const struct comm *parent, int err)
{
	struct duplication *duplication = container_of(sequel, struct duplication, sequel);
	struct comm *comm;

	if (!err)
		err = comm_adopt(duplication->handle, parent, &comm);
	if (!err)
		comm->id = duplication->id;
	free(duplication);
	return err;
}

/* Replaces the library's request with one that waits for the id as well. */
static int started(int err, const char *function, MPI_Comm handle, const MPI_Comm *newcomm,
		   MPI_Request *request)
{
	struct duplication *duplication;
	struct comm *parent;
	struct run *run;

	if (err || layer.state != LAYER_ON)
		return err;
	err = comm_get(handle, false, &parent);
	if (err)
		return error_raise(handle, function, err);
	if (!parent->id)
		return MPI_SUCCESS;
	duplication = malloc(sizeof(*duplication));
	if (!duplication)
		return error_raise(handle, function, error_no_memory());
	*duplication =
		(struct duplication){ { *request, duplicated }, *newcomm, comm_propose_id() };
	err = call_start_own(
		parent,
		&(struct call){
			BCAST, function,
			.recv = { .buf = &duplication->id, .count = 1, .type = MPI_UINT64_T } },
		request, &run);
	if (err) {
		free(duplication);
		return error_raise(handle, function, err);
	}
	run_set_sequel(run, &duplication->sequel);
	return MPI_SUCCESS;
}

LAYER_API int MPI_Comm_idup(MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request)
{
	return started(PMPI_Comm_idup(comm, newcomm, request), __func__, comm, newcomm, request);
}

#if MPI_VERSION >= 4
LAYER_API int MPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm,
				      MPI_Request *request)
{
	return started(PMPI_Comm_idup_with_info(comm, info, newcomm, request), __func__, comm,
		       newcomm, request);
}
#endif
