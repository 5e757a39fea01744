#include "util/mpi/runtime/comm.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/refusal.h"
#include "util/mpi/runtime/timing.h"

#define FIRST_BATCH 4
#define LARGEST_BATCH 256
/* To translate ranks, Open MPI compares each member with each process of the table. */
#define MOST_SEARCHED 1024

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

/* The first of so many, which are world_size apart. */
static uint64_t propose_ids(uint32_t count)
{
	static atomic_uint_least64_t round = 1;

	return atomic_fetch_add(&round, count) * layer.world_size + layer.world_rank;
}

uint64_t comm_propose_id(void)
{
	return propose_ids(1);
}

/* Fills in its members' places in its table.  `ranks` has room for twice its size. */
static int find_in_procs(const struct comm *comm, enum comm_search search, int *ranks)
{
	int size = (int)comm->group.size, *own = search == COMM_IS_TABLE ? ranks : ranks + size;
	MPI_Group group;

	if (search == COMM_MAY_ASK && (uint64_t)size * comm->procs->size > MOST_SEARCHED) {
		if (library.Allgather(&comm->procs->rank, 1, MPI_INT, ranks, 1, MPI_INT,
				      comm->handle))
			return error_set(MPI_ERR_OTHER, "the MPI library's allgather failed");
		return MPI_SUCCESS;
	}
	for (int i = 0; i < size; i++)
		own[i] = i;
	if (search == COMM_IS_TABLE)
		return MPI_SUCCESS;
	PMPI_Comm_group(comm->handle, &group);
	PMPI_Group_translate_ranks(group, size, own, comm->procs->group, ranks);
	PMPI_Group_free(&group);
	return MPI_SUCCESS;
}

static int list_members(struct comm *comm, enum comm_search search)
{
	int *ranks = malloc(2 * sizeof(*ranks) * comm->group.size);
	int err = ranks ? find_in_procs(comm, search, ranks) : error_no_memory();

	if (!err)
		err = members_get(comm->procs, ranks, comm->group.size, comm->group.rank,
				  &comm->members);
	if (!err && !comm->members)
		comm->foreign = "it has a process from outside MPI_COMM_WORLD";
	free(ranks);
	return err;
}

static void judge(struct comm *comm)
{
	if (comm->procs && comm->procs->failed)
		comm->foreign = "the provider did not start";
	if (comm->foreign || !comm->procs)
		comm->declined = comm->foreign;
	else if (comm->members->has_faster_network)
		comm->declined = "its hosts have an RDMA network; see FI_SCHED_MPI_OVER_TCP";
	else
		comm->declined = comm->procs->declined;
	comm->is_ready = comm->id && !comm->declined && comm->procs && !comm->procs->checks_buffers;
	if (!comm->declined && comm->procs && !comm->procs->strict)
		comm->library_kinds = comm->members->layout->library_kinds;
	comm->is_plain = comm->is_ready && !comm->library_kinds && !timing.is_on;
}

static int describe(struct comm *comm, const struct comm *twin, enum comm_search search)
{
	int inter, rank, size;

	if (PMPI_Comm_test_inter(comm->handle, &inter))
		return error_set(MPI_ERR_COMM, "the communicator is not valid");
	PMPI_Comm_rank(comm->handle, &rank);
	PMPI_Comm_size(comm->handle, &size);
	comm->group.rank = rank;
	comm->group.size = size;
	comm->is_inter = inter;
	if (inter)
		comm->foreign = "it is on an intercommunicator";
	else if (!comm->procs)
		comm->foreign = "its communicator was made out of sight";
	if (comm->foreign || comm->procs->failed)
		return MPI_SUCCESS;
	if (!twin || !twin->members)
		return list_members(comm, search);
	comm->members = twin->members;
	members_hold(comm->members);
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

int comm_adopt(MPI_Comm handle, struct proc_table *procs, const struct comm *twin,
	       enum comm_search search, struct comm **out)
{
	struct comm *comm = malloc(sizeof(*comm));
	int err;

	if (!comm)
		return error_no_memory();
	*comm = (struct comm){ .handle = handle, .refs = 1, .procs = procs };
	comm->is_common = search != COMM_ALONE || (twin && twin->is_common);
	if (procs)
		procs_hold(procs);
	err = describe(comm, twin, search);
	if (comm->members) {
		comm->group.ep = layer.ep;
		comm->group.addrs = comm->members->addrs;
		comm->group.layout = comm->members->layout;
	}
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

void comm_fail_procs(struct comm *comm)
{
	comm->procs->failed = true;
	judge(comm);
}

struct proc_table *comm_procs_for(const struct comm *parent)
{
	return parent && parent->procs && parent->procs->group != MPI_GROUP_NULL ? parent->procs :
										   layer.world;
}

void comm_set_id(struct comm *comm, uint64_t id)
{
	comm->id = id;
	comm->group.space = (uint32_t)id;
	judge(comm);
}

static int broadcast(const struct comm *comm, uint64_t *numbers, int count)
{
	if (library.Bcast(numbers, count, MPI_UINT64_T, 0, comm->handle))
		return error_set(MPI_ERR_OTHER, "the MPI library's broadcast failed");
	return MPI_SUCCESS;
}

int comm_agree_id(struct comm *comm)
{
	uint64_t id = comm->group.rank ? 0 : comm_propose_id();
	int err = broadcast(comm, &id, 1);

	if (!err)
		comm_set_id(comm, id);
	return err;
}

int comm_take_child_id(struct comm *parent, uint64_t *id)
{
	struct id_stock *stock = &parent->stock;

	if (!stock->left) {
		uint32_t batch = MIN(MAX(2 * stock->batch, FIRST_BATCH), LARGEST_BATCH);
		uint64_t ids[] = { parent->group.rank ? 0 : propose_ids(batch), layer.world_size };
		int err = broadcast(parent, ids, countof(ids));

		if (err)
			return err;
		*stock = (struct id_stock){ ids[0], ids[1], batch, batch };
	}
	*id = stock->next;
	stock->next += stock->step;
	stock->left--;
	return MPI_SUCCESS;
}

int comm_need_id(struct comm *comm, bool may_block)
{
	return !comm->id && (may_block || comm->group.size == 1) ? comm_agree_id(comm) :
								   MPI_SUCCESS;
}

int comm_get(MPI_Comm handle, struct comm **comm)
{
	const struct freeing *freeing = find_freeing(handle);

	*comm = handles_get(&comms, (uintptr_t)handle);
	if (!*comm && freeing)
		*comm = freeing->comm;
	return *comm ? MPI_SUCCESS : comm_adopt(handle, layer.world, NULL, COMM_ALONE, comm);
}

static LAYER_COLD void destroy(struct comm *comm)
{
	refusal_forget(comm);
	members_release(comm->members);
	if (comm->procs)
		procs_release(comm->procs);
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
	layer.era++;
	layer_unlock();
	if (freeing)
		freeing->comm = comm;
	else
		let_go(comm);
	return MPI_SUCCESS;
}

int comm_free_with(int (*function)(MPI_Comm *comm), MPI_Comm *handle)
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

LAYER_COLD int comm_explain_failure(const struct comm *comm, struct fid_sched *sched)
{
	struct fi_sched_error error;
	int class;

	if (fi_sched_query_error(sched, &error))
		return error_set(MPI_ERR_INTERN, "the schedule failed with no cause");
	class = error.err == FI_ETRUNC ? MPI_ERR_TRUNCATE :
		error.err == FI_ENOMEM ? MPI_ERR_NO_MEM :
					 MPI_ERR_OTHER;
	if (error.peer == FI_ADDR_NOTAVAIL)
		return error_set(class, "%s", error.text);
	return error_set(class, "with rank %d of MPI_COMM_WORLD: %s",
			 procs_world_rank_of(comm->procs, error.peer), error.text);
}

void comms_open(void)
{
	PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &keyval, NULL);
}

/* If MPI starts again, it gives the handles to others. */
void comms_close(void)
{
	layer.era++;
	handles_clear(&comms);
	members_close();
	PMPI_Comm_free_keyval(&keyval);
}
