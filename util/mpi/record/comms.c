/*
 * Communicators.  Their members all make the children of one parent in the same order, so they can
 * name each by its members and its turn, with no message.
 */
#include <errno.h>

#include "util/lib/base/map.h"
#include "util/mpi/record/events.h"

#define ID_BITS 48

static struct handles comms;

/* How many have been made apart, with each membership. */
static struct map made;

void comm_drop(struct recorded_comm *comm)
{
	if (!comm || --comm->refs)
		return;
	fisched_layout_free(comm->layout);
	free(comm);
}

/* Frees the group.  NULL without memory. */
static struct recorded_comm *of_group(MPI_Group group)
{
	struct recorded_comm *comm;
	MPI_Group world;
	int size, *ranks;

	PMPI_Group_size(group, &size);
	comm = recorder_alloc(sizeof(*comm) + size * sizeof(*comm->members));
	ranks = recorder_alloc(size * sizeof(*ranks));
	if (comm && ranks) {
		comm->refs = 1;
		comm->size = size;
		for (int i = 0; i < size; i++)
			ranks[i] = i;
		PMPI_Comm_group(recorder.comm, &world);
		PMPI_Group_translate_ranks(group, size, ranks, world, comm->members);
		PMPI_Group_free(&world);
		comm->membership = hash_bytes(0, comm->members, size * sizeof(*comm->members));
		for (int i = 0; i < size; i++)
			comm->has_strangers |= comm->members[i] == MPI_UNDEFINED;
	}
	PMPI_Group_free(&group);
	free(ranks);
	return comm;
}

static struct recorded_comm *describe(MPI_Comm handle)
{
	struct recorded_comm *comm, *remote;
	MPI_Group group;
	int is_inter;

	PMPI_Comm_test_inter(handle, &is_inter);
	PMPI_Comm_group(handle, &group);
	comm = of_group(group);
	if (comm)
		PMPI_Comm_rank(handle, &comm->rank);
	if (!comm || !is_inter)
		return comm;
	PMPI_Comm_remote_group(handle, &group);
	remote = of_group(group);
	if (remote) {
		remote->is_inter = true;
		remote->membership += comm->membership;
	}
	comm_drop(comm);
	return remote;
}

static void forget(MPI_Comm handle)
{
	struct recorded_comm *comm = handles_find(&comms, (uintptr_t)handle);

	if (comm)
		handles_remove(&comms, (uintptr_t)handle);
	comm_drop(comm);
}

static struct recorded_comm *enrol(MPI_Comm handle, struct recorded_comm *comm, uint64_t turn)
{
	if (!comm)
		return NULL;
	if (handle != MPI_COMM_WORLD)
		comm->id = hash_mix(comm->membership + turn) >> (64 - ID_BITS) | 1;
	forget(handle);
	if (handles_add(&comms, (uintptr_t)handle, comm))
		return comm;
	recorder_fail(ENOMEM);
	comm_drop(comm);
	return NULL;
}

/* One that was made out of sight has turn 0, and is not declared. */
struct recorded_comm *comm_of(MPI_Comm handle)
{
	struct recorded_comm *comm = handles_find(&comms, (uintptr_t)handle);

	return comm || handle == MPI_COMM_NULL ? comm : enrol(handle, describe(handle), 0);
}

static uint64_t take_turn(const struct recorded_comm *comm)
{
	uint64_t *count = comm ? map_value(&made, comm->membership, uint64_t) : NULL;

	if (count)
		return ++*count;
	recorder_fail(ENOMEM);
	return 0;
}

static void declare(const struct recorded_comm *comm)
{
	events_add(&(struct event){ .kind = EVENT_COMM, .comm = comm->id });
	for (int first = 0, last; first < comm->size; first = last + 1) {
		for (last = first;
		     last + 1 < comm->size && comm->members[last + 1] == comm->members[last] + 1;)
			last++;
		events_add(&(struct event){ .kind = EVENT_MEMBERS,
					    .before = comm->members[first],
					    .after = comm->members[last] });
	}
}

/* The members wait for each other in it, which is no computing. */
static int invoke_as_barrier(struct handling h)
{
	h.form = h.variant == DUPLICATES_COMM_LATER ? NONBLOCKING : BLOCKING;
	h.variant = BARRIER;
	return handle_collective(&h);
}

/* A duplicate may not be used yet, so its parent is asked. */
int handle_constructor(const struct handling *h)
{
	struct recorded_comm *parent = h->variant == MAKES_COMM_APART || recorder.phase == AFTER ?
					       NULL :
					       comm_of(ARG(h, MPI_Comm, 0));
	uint64_t turn = parent ? hash_mix(parent->id + 1) + ++parent->children : 0;
	int err = parent ? invoke_as_barrier(*h) : recorder_invoke(h);
	int last = h->call->num_args - (h->variant == DUPLICATES_COMM_LATER ? 2 : 1);
	struct recorded_comm *comm;
	MPI_Comm handle;

	if (err || recorder.phase == AFTER || (handle = *ARG(h, MPI_Comm *, last)) == MPI_COMM_NULL)
		return err;
	comm = describe(h->variant <= MAKES_COMM ? handle : ARG(h, MPI_Comm, 0));
	comm = enrol(handle, comm, parent ? turn : take_turn(comm));
	if (comm && !comm->rank && !comm->is_inter && !comm->has_strangers)
		declare(comm);
	return MPI_SUCCESS;
}

int handle_destructor(const struct handling *h)
{
	if (ARG(h, MPI_Comm *, 0))
		forget(*ARG(h, MPI_Comm *, 0));
	return recorder_invoke(h);
}
