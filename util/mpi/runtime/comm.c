#include "util/mpi/runtime/comm.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/refusal.h"
#include "util/mpi/translate/repeat.h"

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
	static atomic_uint_least64_t round = 1;

	return atomic_fetch_add(&round, 1) * layer.world_size + layer.world_rank;
}

/* `ranks` has room for twice the communicator's size.  Returns those in the roster. */
static const int *find_in_roster(const struct comm *comm, bool is_first, int *ranks)
{
	MPI_Group group;

	for (uint32_t i = 0; i < comm->size; i++)
		ranks[i] = (int)i;
	/* The search can be quadratic. */
	if (is_first)
		return ranks;
	PMPI_Comm_group(comm->handle, &group);
	PMPI_Group_translate_ranks(group, (int)comm->size, ranks, comm->roster->group,
				   ranks + comm->size);
	PMPI_Group_free(&group);
	return ranks + comm->size;
}

/* False if one is not in the roster. */
static bool look_up_members(const struct comm *comm, const int *ranks, struct members *members)
{
	bool spans_hosts = false, has_faster_network = false;

	for (uint32_t i = 0; i < comm->size; i++) {
		const struct process *process;

		if (ranks[i] == MPI_UNDEFINED)
			return false;
		process = &comm->roster->processes[ranks[i]];
		members->addrs[i] = process->addr;
		members->hosts[i] = process->host;
		spans_hosts |= process->host != members->hosts[0];
		has_faster_network |= process->has_faster_network;
	}
	members->has_faster_network = spans_hosts && has_faster_network;
	return true;
}

static int list_members(struct comm *comm, bool is_first)
{
	struct members *members =
		malloc(sizeof(*members) + comm->size * (sizeof(fi_addr_t) + sizeof(uint32_t)));
	int *ranks = calloc(comm->size, 2 * sizeof(*ranks));
	int ret = 0;

	if (!members || !ranks) {
		free(ranks);
		free(members);
		return error_no_memory();
	}
	members->refs = 1;
	members->hosts = (uint32_t *)(members->addrs + comm->size);
	if (look_up_members(comm, find_in_roster(comm, is_first, ranks), members))
		ret = fisched_layout_create(comm->size, members->hosts, comm->roster->layout_flags,
					    &members->layout);
	else
		comm->foreign = "it has a process from outside MPI_COMM_WORLD";
	free(ranks);
	if (ret || comm->foreign)
		free(members);
	else
		comm->members = members;
	return ret ? error_from_fabric("fisched_layout_create", ret) : MPI_SUCCESS;
}

static void judge(struct comm *comm)
{
	if (comm->roster && comm->roster->failed)
		comm->foreign = "the provider did not start";
	if (comm->foreign)
		comm->declined = comm->foreign;
	else if (comm->members->has_faster_network)
		comm->declined = "its hosts have an RDMA network; see FI_SCHED_MPI_OVER_TCP";
	else
		comm->declined = comm->roster->declined;
	comm->is_plain = comm->id && !comm->declined && !comm->roster->checks_buffers;
}

static int describe(struct comm *comm, const struct comm *twin, bool is_first)
{
	int inter, rank, size;

	if (PMPI_Comm_test_inter(comm->handle, &inter))
		return error_set(MPI_ERR_COMM, "the communicator is not valid");
	PMPI_Comm_rank(comm->handle, &rank);
	PMPI_Comm_size(comm->handle, &size);
	comm->rank = rank;
	comm->size = size;
	if (inter)
		comm->foreign = "it is on an intercommunicator";
	else if (!comm->roster)
		comm->foreign = "its communicator was made out of sight";
	if (comm->foreign || comm->roster->failed)
		return MPI_SUCCESS;
	if (!twin || !twin->members)
		return list_members(comm, is_first);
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

static int adopt(MPI_Comm handle, struct roster *roster, const struct comm *twin, bool is_first,
		 struct comm **out)
{
	struct comm *comm = malloc(sizeof(*comm));
	int err;

	if (!comm)
		return error_no_memory();
	*comm = (struct comm){ .handle = handle, .refs = 1, .roster = roster };
	if (roster)
		roster_hold(roster);
	err = describe(comm, twin, is_first);
	if (!err) {
		judge(comm);
		err = enrol(comm);
	}
	if (err)
		comm_release(comm);
	else
		*out = comm;
	return err;
}

int comm_adopt(MPI_Comm handle, struct roster *roster, const struct comm *twin, struct comm **comm)
{
	return adopt(handle, roster, twin, false, comm);
}

int comm_adopt_first(MPI_Comm handle, struct roster *roster, struct comm **comm)
{
	return adopt(handle, roster, NULL, true, comm);
}

void comm_fail_roster(struct comm *comm)
{
	comm->roster->failed = true;
	judge(comm);
}

struct roster *comm_roster_for(const struct comm *parent)
{
	return parent && parent->roster && parent->roster->group != MPI_GROUP_NULL ?
		       parent->roster :
		       layer.world;
}

void comm_set_id(struct comm *comm, uint64_t id)
{
	comm->id = id;
	judge(comm);
}

int comm_agree_id(struct comm *comm)
{
	uint64_t id = comm->rank ? 0 : comm_propose_id();

	if (library.Bcast(&id, 1, MPI_UINT64_T, 0, comm->handle))
		return error_set(MPI_ERR_OTHER, "the MPI library's broadcast failed");
	comm_set_id(comm, id);
	return MPI_SUCCESS;
}

int comm_need_id(struct comm *comm, bool may_block)
{
	return !comm->id && (may_block || comm->size == 1) ? comm_agree_id(comm) : MPI_SUCCESS;
}

int comm_get(MPI_Comm handle, struct comm **comm)
{
	const struct freeing *freeing = find_freeing(handle);

	*comm = handles_get(&comms, (uintptr_t)handle);
	if (!*comm && freeing)
		*comm = freeing->comm;
	return *comm ? MPI_SUCCESS : comm_adopt(handle, layer.world, NULL, comm);
}

static LAYER_COLD void destroy(struct comm *comm)
{
	struct members *members = comm->members;
	bool unused;

	repeat_drop(comm);
	cache_drop(comm);
	refusal_forget(comm);
	layer_lock();
	unused = members && !--members->refs;
	layer_unlock();
	if (unused) {
		fisched_layout_free(members->layout);
		free(members);
	}
	if (comm->roster)
		roster_release(comm->roster);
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
	return free_with(library.Comm_free, comm);
}

LAYER_API int MPI_Comm_disconnect(MPI_Comm *comm)
{
	return free_with(library.Comm_disconnect, comm);
}

ALSO_AS_PMPI(Comm_free)
ALSO_AS_PMPI(Comm_disconnect)

void comms_open(void)
{
	PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &keyval, NULL);
}

/* If MPI starts again, it gives the handles to others. */
void comms_close(void)
{
	handles_clear(&comms);
	PMPI_Comm_free_keyval(&keyval);
}
