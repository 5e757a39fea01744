/* The size of a call, which needs no translation: it may be for the MPI library. */
#include "util/mpi/translate/translation.h"

void call_count_peers(const struct call *call, MPI_Comm handle, int *sources, int *destinations)
{
	const struct shape *shape = &shapes[call->collective];
	int inter = false, rank = 0, kind = MPI_UNDEFINED;

	*sources = *destinations = 0;
	PMPI_Comm_test_inter(handle, &inter);
	PMPI_Comm_rank(handle, &rank);
	if (shape->kind == FISCHED_NEIGHBOR) {
		PMPI_Topo_test(handle, &kind);
		if (kind != MPI_UNDEFINED)
			neighbors_count(handle, kind, sources, destinations);
		return;
	}
	if (shape->flags & ROOTED && call->root != (inter ? MPI_ROOT : rank))
		return;
	if (inter && !(shape->flags & REDUCES))
		PMPI_Comm_remote_size(handle, sources);
	else
		PMPI_Comm_size(handle, sources);
	*destinations = call->send.buf == MPI_IN_PLACE ? 0 : *sources;
}

/* Without an endpoint no type can be learned, but then the library has accepted this one. */
static inline uint64_t bytes_of(const struct comm *comm, int64_t count, MPI_Datatype handle)
{
	const struct type *type;
	MPI_Count size = 0;
	int err;

	if (count <= 0)
		return 0;
	if (unlikely(comm->declined))
		PMPI_Type_size_x(handle, &size);
	else if ((type = type_get(handle, &err)))
		size = type->size;
	return (uint64_t)count * size;
}

static LAYER_NOINLINE uint64_t mean_block(const struct call *call, const struct comm *comm,
					  const struct side *side)
{
	const struct arrays *arrays = side->arrays;
	int sources, destinations;
	uint64_t total = 0;

	call_count_peers(call, comm->handle, &sources, &destinations);
	for (int i = 0; arrays->counts.values && i < sources; i++)
		total += bytes_of(comm, numbers_at(arrays->counts, i),
				  arrays->types ? arrays->types[i] : side->type);
	return sources ? total / sources : 0;
}

uint64_t call_size(const struct call *call, const struct comm *comm)
{
	unsigned int flags = shapes[call->collective].flags;
	const struct side *side = &call->recv;

	if (flags & ROOTED) {
		bool is_root = call->root == (comm->is_inter ? MPI_ROOT : (int)comm->group.rank);

		if (call->root == MPI_PROC_NULL)
			return 0;
		if (flags & (is_root ? ROOT_SENDS : ROOT_RECEIVES))
			side = &call->send;
	}
	return side->arrays ? mean_block(call, comm, side) :
			      bytes_of(comm, side->count, side->type);
}
