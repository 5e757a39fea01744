/* MPI's ways of making a communicator, each followed by an agreement on its id. */
#include <stdlib.h>

#include "util/mpi/intercept/call.h"
#include "util/mpi/runtime/bootstrap.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"

enum kinship {
	SAME_MEMBERS, /* as the parent, and in its order */
	OTHER_MEMBERS,
	OTHER_CALLERS, /* not all of the parent's members make the call */
};

/* With fault tolerance on, which is one reason to decline all, a collective of ours could fail. */
static enum comm_search search_for(const struct comm *parent, enum kinship kinship)
{
	if (kinship != OTHER_MEMBERS || !parent || !(parent->id || parent->is_common) ||
	    parent->foreign || comm_procs_for(parent) != parent->procs || parent->procs->declined)
		return COMM_ALONE;
	return COMM_MAY_ASK;
}

static int made(int err, const char *function, MPI_Comm from, enum kinship kinship,
		const MPI_Comm *handle)
{
	struct comm *parent, *comm;
	struct proc_table *procs;
	uint64_t id = 0;
	int inter;

	if (err || !layer.is_on)
		return err;
	parent = handles_get(&comms, (uintptr_t)from);
	if (kinship != OTHER_CALLERS && parent && parent->id && !parent->foreign &&
	    (err = comm_take_child_id(parent, &id)))
		return error_raise(from, function, err);
	if (*handle == MPI_COMM_NULL)
		return MPI_SUCCESS;
	procs = comm_procs_for(parent);
	if (!procs && !PMPI_Comm_test_inter(*handle, &inter) && !inter) {
		bootstrap(*handle, function);
		return MPI_SUCCESS;
	}
	err = comm_adopt(*handle, procs, kinship == SAME_MEMBERS ? parent : NULL,
			 search_for(parent, kinship), &comm);
	if (!err && !comm->declined && id)
		comm_set_id(comm, id);
	else if (!err && !comm->declined)
		err = comm_agree_id(comm);
	return err ? error_raise(*handle, function, err) : MPI_SUCCESS;
}

#define CONSTRUCTOR(name, parent, kinship, params, args)                                           \
	LAYER_API int MPI_##name(LIST params, MPI_Comm *newcomm)                                   \
	{                                                                                          \
		return made(library.name(LIST args, newcomm), __func__, parent, kinship, newcomm); \
	}

CONSTRUCTOR(Comm_dup, comm, SAME_MEMBERS, (MPI_Comm comm), (comm))
CONSTRUCTOR(Comm_dup_with_info, comm, SAME_MEMBERS, (MPI_Comm comm, MPI_Info info), (comm, info))
CONSTRUCTOR(Comm_create, comm, OTHER_MEMBERS, (MPI_Comm comm, MPI_Group group), (comm, group))
CONSTRUCTOR(Comm_create_group, comm, OTHER_CALLERS, (MPI_Comm comm, MPI_Group group, int tag),
	    (comm, group, tag))
CONSTRUCTOR(Comm_split, comm, OTHER_MEMBERS, (MPI_Comm comm, int color, int key),
	    (comm, color, key))
CONSTRUCTOR(Comm_split_type, comm, OTHER_MEMBERS,
	    (MPI_Comm comm, int split_type, int key, MPI_Info info), (comm, split_type, key, info))
CONSTRUCTOR(Intercomm_merge, MPI_COMM_NULL, OTHER_CALLERS, (MPI_Comm intercomm, int high),
	    (intercomm, high))
CONSTRUCTOR(Cart_create, comm, OTHER_MEMBERS,
	    (MPI_Comm comm, int ndims, const int dims[], const int periods[], int reorder),
	    (comm, ndims, dims, periods, reorder))
CONSTRUCTOR(Cart_sub, comm, OTHER_MEMBERS, (MPI_Comm comm, const int remain_dims[]),
	    (comm, remain_dims))
CONSTRUCTOR(Graph_create, comm, OTHER_MEMBERS,
	    (MPI_Comm comm, int nnodes, const int index[], const int edges[], int reorder),
	    (comm, nnodes, index, edges, reorder))
CONSTRUCTOR(Dist_graph_create, comm, OTHER_MEMBERS,
	    (MPI_Comm comm, int n, const int sources[], const int degrees[],
	     const int destinations[], const int weights[], MPI_Info info, int reorder),
	    (comm, n, sources, degrees, destinations, weights, info, reorder))
CONSTRUCTOR(Dist_graph_create_adjacent, comm, OTHER_MEMBERS,
	    (MPI_Comm comm, int indegree, const int sources[], const int sourceweights[],
	     int outdegree, const int destinations[], const int destweights[], MPI_Info info,
	     int reorder),
	    (comm, indegree, sources, sourceweights, outdegree, destinations, destweights, info,
	     reorder))
CONSTRUCTOR(Comm_create_from_group, MPI_COMM_NULL, OTHER_CALLERS,
	    (MPI_Group group, const char *stringtag, MPI_Info info, MPI_Errhandler errhandler),
	    (group, stringtag, info, errhandler))

/*
 * The id of a nonblocking duplicate is broadcast on its parent, by a schedule:
 * Open MPI cannot mix collectives of its own with a duplication under way.
 */
struct duplication {
	struct continuation continuation;
	MPI_Comm handle;
	uint64_t id;
};

static int duplicated(struct continuation *continuation, const struct comm *parent, int err)
{
	struct duplication *duplication =
		container_of(continuation, struct duplication, continuation);
	struct comm *comm;

	if (!err)
		err = comm_adopt(duplication->handle, parent->procs, parent, COMM_ALONE, &comm);
	if (!err)
		comm_set_id(comm, duplication->id);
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

	if (err || !layer.is_on)
		return err;
	err = comm_get(handle, &parent);
	if (!err && !parent->declined)
		err = comm_need_id(parent, false);
	if (err)
		return error_raise(handle, function, err);
	if (parent->declined || !parent->id)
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
	run_set_continuation(run, &duplication->continuation);
	return MPI_SUCCESS;
}

LAYER_API int MPI_Comm_idup(MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request)
{
	return started(library.Comm_idup(comm, newcomm, request), __func__, comm, newcomm, request);
}

LAYER_API int MPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm,
				      MPI_Request *request)
{
	return started(library.Comm_idup_with_info(comm, info, newcomm, request), __func__, comm,
		       newcomm, request);
}

CONSTRUCTOR_CALLS(ALSO_AS_PMPI)
