#include "comm.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "error.h"
#include "repeat.h"

struct handles comms;

/* Tells us of a communicator's end, however it is freed. */
static int keyval;

/*
 * A communicator that this thread is freeing.  The program's callbacks may still call
 * collectives on it after our attribute has gone, and MPI would never delete a new attribute.
 */
struct freeing {
	MPI_Comm handle;
	struct comm *comm; /* once it is out of the table */
	struct freeing *outer;
};

static _Thread_local struct freeing *innermost;

static struct freeing *find_freeing(MPI_Comm handle)
{
	struct freeing *freeing = innermost;

	while (freeing && freeing->handle != handle)
		freeing = freeing->outer;
	return freeing;
}

uint64_t comm_propose_id(void)
{
	/* Round 1 is the world's. */
	static atomic_uint_least64_t round = 2;

	return atomic_fetch_add(&round, 1) * layer.world_size + layer.world_rank;
}

static void world_ranks_of(const struct comm *comm, int *ranks, int *in_world)
{
	MPI_Group group, world;

	for (uint32_t i = 0; i < comm->size; i++)
		ranks[i] = in_world[i] = (int)i;
	/* The search can be quadratic. */
	if (comm->handle == MPI_COMM_WORLD)
		return;
	PMPI_Comm_group(comm->handle, &group);
	PMPI_Comm_group(MPI_COMM_WORLD, &world);
	PMPI_Group_translate_ranks(group, (int)comm->size, ranks, world, in_world);
	PMPI_Group_free(&group);
	PMPI_Group_free(&world);
}

static int list_members(struct comm *comm)
{
	struct members *members = malloc(sizeof(*members) + comm->size * sizeof(fi_addr_t));
	int *in_world = calloc(comm->size, 2 * sizeof(*in_world));
	uint32_t *hosts;
	int ret;

	if (!members || !in_world) {
		free(in_world);
		free(members);
		return error_no_memory();
	}
	hosts = (uint32_t *)in_world + comm->size;
	world_ranks_of(comm, in_world + comm->size, in_world);
	for (uint32_t i = 0; i < comm->size && !comm->foreign; i++) {
		members->addrs[i] = in_world[i];
		if (in_world[i] == MPI_UNDEFINED)
			comm->foreign = "it has a process from outside MPI_COMM_WORLD";
		else
			hosts[i] = layer.hosts[in_world[i]];
	}
	members->refs = 1;
	ret = comm->foreign ? 0 :
			      fisched_layout_create(comm->size, hosts, layer.layout_flags,
						    &members->layout);
	free(in_world);
	if (ret || comm->foreign)
		free(members);
	else
		comm->members = members;
	return ret ? error_from_fabric("fisched_layout_create", ret) : MPI_SUCCESS;
}

static int describe(struct comm *comm, const struct comm *twin)
{
	int inter, rank, size;

	if (PMPI_Comm_test_inter(comm->handle, &inter))
		return error_set(MPI_ERR_COMM, "the communicator is not valid");
	PMPI_Comm_rank(comm->handle, &rank);
	PMPI_Comm_size(comm->handle, &size);
	comm->rank = rank;
	comm->size = size;
	if (inter) {
		comm->foreign = "it is on an intercommunicator";
		return MPI_SUCCESS;
	}
	if (!twin || !twin->members)
		return list_members(comm);
	comm->members = twin->members;
	layer_lock();
	comm->members->refs++;
	layer_unlock();
	return MPI_SUCCESS;
}

static int enrol(struct comm *comm)
{
	struct freeing *freeing = find_freeing(comm->handle);
	bool added;

	if (freeing) {
		freeing->comm = comm;
		return MPI_SUCCESS;
	}
	layer_lock();
	added = handles_add(&comms, (uintptr_t)comm->handle, comm);
	layer_unlock();
	if (!added)
		return error_no_memory();
	PMPI_Comm_set_attr(comm->handle, keyval, comm);
	return MPI_SUCCESS;
}

int comm_adopt(MPI_Comm handle, const struct comm *twin, struct comm **out)
{
	struct comm *comm = malloc(sizeof(*comm));
	int err;

	if (!comm)
		return error_no_memory();
	*comm = (struct comm){ .handle = handle, .refs = 1 };
	err = describe(comm, twin);
	if (!err)
		err = enrol(comm);
	if (err)
		comm_release(comm);
	else
		*out = comm;
	return err;
}

int comm_agree_id(struct comm *comm)
{
	uint64_t id = comm->rank ? 0 : comm_propose_id();

	if (comm->foreign)
		return MPI_SUCCESS;
	if (PMPI_Bcast(&id, 1, MPI_UINT64_T, 0, comm->handle))
		return error_set(MPI_ERR_OTHER, "the MPI library's broadcast failed");
	comm->id = id;
	return MPI_SUCCESS;
}

LAYER_COLD int comm_meet(MPI_Comm handle, bool may_block, struct comm **comm)
{
	const struct freeing *freeing = find_freeing(handle);
	int err;

	if (!*comm && freeing)
		*comm = freeing->comm;
	err = *comm ? MPI_SUCCESS : comm_adopt(handle, NULL, comm);
	if (err || (*comm)->id)
		return err;
	return may_block || (*comm)->size == 1 ? comm_agree_id(*comm) : MPI_SUCCESS;
}

static LAYER_COLD void destroy(struct comm *comm)
{
	struct members *members = comm->members;
	bool unused;

	repeat_drop(comm);
	cache_drop(comm);
	layer_lock();
	unused = members && !--members->refs;
	layer_unlock();
	if (unused) {
		fisched_layout_free(members->layout);
		free(members);
	}
	free(comm->topology);
	free(comm);
}

void comm_release(struct comm *comm)
{
	bool unused;

	layer_lock();
	unused = !--comm->refs;
	layer_unlock();
	if (unlikely(unused))
		destroy(comm);
}

static void let_go(struct comm *comm)
{
	layer_lock();
	comm->handle = MPI_COMM_NULL;
	layer_unlock();
	comm_release(comm);
}

static int forget(MPI_Comm handle, int key, void *attribute, void *state)
{
	struct comm *comm = attribute;
	struct freeing *freeing = find_freeing(comm->handle);

	(void)handle, (void)key, (void)state;
	layer_lock();
	handles_remove(&comms, (uintptr_t)comm->handle);
	layer_unlock();
	if (freeing)
		freeing->comm = comm;
	else
		let_go(comm);
	return MPI_SUCCESS;
}

static int free_with(int (*function)(MPI_Comm *comm), MPI_Comm *handle)
{
	struct freeing freeing = { handle ? *handle : MPI_COMM_NULL, NULL, innermost };
	int err;

	innermost = &freeing;
	err = function(handle);
	innermost = freeing.outer;
	if (freeing.comm)
		let_go(freeing.comm);
	return err;
}

LAYER_API int MPI_Comm_free(MPI_Comm *comm)
{
	return free_with(PMPI_Comm_free, comm);
}

LAYER_API int MPI_Comm_disconnect(MPI_Comm *comm)
{
	return free_with(PMPI_Comm_disconnect, comm);
}

int comms_open(void)
{
	struct comm *comm;
	int err;

	PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &keyval, NULL);
	err = comm_adopt(MPI_COMM_WORLD, NULL, &comm);
	if (err)
		return err;
	comm->id = layer.world_size;
	return MPI_SUCCESS;
}
