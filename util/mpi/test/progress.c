/* Right programs that hang if a collective needs more of its caller than MPI says.  2 ranks or
 * more. */
#include <stdlib.h>

#include "invoke.h"
#include "types.h"

#define MIB_OF_INTS (1 << 18)

static void signal_to(int peer)
{
	MPI_Send(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD);
}

static void wait_for(int peer)
{
	MPI_Recv(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int *ints_of(int count, int value)
{
	int *data = allocate(count * sizeof(*data));

	for (int i = 0; i < count; i++)
		data[i] = value;
	return data;
}

static void check_and_free(int *data, int count, int value)
{
	for (int i = 0; i < count; i++)
		CHECK(data[i] == value);
	free(data);
}

/* A second is a thousand times what it needs. */
static void completes_while_asleep(void)
{
	int *data = ints_of(MIB_OF_INTS, rank + 1);
	MPI_Request request;
	int done;

	LIBRARY(Barrier)(MPI_COMM_WORLD);
	MPI_Iallreduce(MPI_IN_PLACE, data, MIB_OF_INTS, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
	pause_for(1000);
	MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	CHECK(done);
	check_and_free(data, MIB_OF_INTS, world_sum());
}

/* The library has to pack a strided message piece by piece, so the receiver cannot just fetch it.
 */
static void barrier_moves_pending_send(void)
{
	int *data = ints_of(4 * MIB_OF_INTS, rank);
	MPI_Request send = MPI_REQUEST_NULL;
	MPI_Datatype strided;

	MPI_Type_vector(MIB_OF_INTS / 16, 32, 64, MPI_INT, &strided);
	MPI_Type_commit(&strided);
	for (enum form form = 0; form < NUM_FORMS; form++) {
		struct call barrier = call_of_ints(collective_named("Barrier"), NULL, NULL, 0);

		if (rank == 0)
			MPI_Isend(data, 1, strided, 1, 0, MPI_COMM_WORLD, &send);
		if (rank == 1)
			MPI_Recv(data, 2 * MIB_OF_INTS, MPI_INT, 0, 0, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE);
		invoke_and_wait(&barrier, form);
		MPI_Wait(&send, MPI_STATUS_IGNORE);
	}
	MPI_Type_free(&strided);
	check_and_free(data, 2 * MIB_OF_INTS, rank == 1 ? 0 : rank);
}

/* Rank 0 is in MPI_Recv until rank 1 has its result. */
static void wait_with_rank_0_blocked(MPI_Request *request)
{
	if (rank == 0)
		wait_for(1);
	MPI_Wait(request, MPI_STATUS_IGNORE);
	if (rank == 1)
		signal_to(0);
}

/* The op checks which thread calls it. */
static void user_op_while_blocked(void)
{
	MPI_Datatype type = layout_create(0, MPI_UNSIGNED);
	MPI_Op op = matrix_op_create(true);
	MPI_Request request;

	for (int count = LAYOUT_VALUES; count <= MIB_OF_INTS; count *= 256) {
		int *data = ints_of(count, rank + 1);

		MPI_Iallreduce(MPI_IN_PLACE, data, count / LAYOUT_VALUES, type, op, MPI_COMM_WORLD,
			       &request);
		wait_with_rank_0_blocked(&request);
		check_and_free(data, count, world_sum());
	}
	MPI_Op_free(&op);
	MPI_Type_free(&type);
}

static void large_while_blocked(void)
{
	int *data = ints_of(4 * MIB_OF_INTS, rank + 1);
	MPI_Request request;

	MPI_Iallreduce(MPI_IN_PLACE, data, 4 * MIB_OF_INTS, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
		       &request);
	wait_with_rank_0_blocked(&request);
	check_and_free(data, 4 * MIB_OF_INTS, world_sum());
}

static void started_in_opposite_orders(void)
{
	MPI_Request requests[2];
	int sums[2];

	for (int i = 0; i < 2; i++)
		PERSISTENT(Allreduce)
	(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
	for (int round = 1; round <= 20; round++) {
		sums[0] = round * (rank + 1);
		sums[1] = -sums[0];
		MPI_Start(&requests[(rank + round) % 2]);
		MPI_Start(&requests[(rank + round + 1) % 2]);
		MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
		CHECK(sums[0] == round * world_sum() && sums[1] == -sums[0]);
	}
	MPI_Request_free(&requests[0]);
	MPI_Request_free(&requests[1]);
}

/* A rank makes each call only when the rank above it has come back from it. */
static void nothing_blocks_around_idup(void)
{
	MPI_Comm comms[3] = { MPI_COMM_WORLD };
	int sum = rank + 1, done;
	MPI_Request request;

	for (int step = 0; step < 3; step++) {
		if (rank < size - 1)
			wait_for(rank + 1);
		if (step < 2)
			MPI_Comm_idup(comms[step], &comms[step + 1], &request);
		else
			MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comms[2], &request);
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
		if (rank)
			signal_to(rank - 1);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	CHECK(sum == world_sum());
	for (int i = 1; i < 3; i++) {
		check_allreduce(comms[i]);
		MPI_Comm_free(&comms[i]);
	}
}

/* Open MPI 5 has it, though it declares MPI 3.1. */
static void idup_with_info(void)
{
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define IDUP(comm, copy, request) MPI_Comm_idup_with_info(comm, MPI_INFO_NULL, copy, request)
#else
#define IDUP MPI_Comm_idup
#endif
	MPI_Request request;
	int sum = rank + 1;
	MPI_Comm comm;

	IDUP(MPI_COMM_WORLD, &comm, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(sum == world_sum());
	MPI_Comm_free(&comm);
}

static void wildcard_receive_sees_nothing(void)
{
	MPI_Request request;
	MPI_Status status;
	MPI_Comm comm;
	int data[64];

	MPI_Irecv(data, ARRAY_SIZE(data), MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
		  &request);
	check_allreduce(MPI_COMM_WORLD);
	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Comm_free(&comm);
	MPI_Send(NULL, 0, MPI_INT, rank, 42, MPI_COMM_WORLD);
	MPI_Wait(&request, &status);
	CHECK(status.MPI_SOURCE == rank && status.MPI_TAG == 42);
}

/* The root of a broadcast may run far ahead of the others. */
static void root_runs_ahead(void)
{
	if (rank)
		pause_for(50);
	for (int i = 0; i < 20000; i++) {
		int value = rank ? -1 : i;

		MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
		CHECK(value == i);
	}
}

static int allreduce_on_deletion(MPI_Comm comm, int keyval, void *attribute, void *state)
{
	(void)comm, (void)keyval, (void)state;
	check_allreduce(*(MPI_Comm *)attribute);
	return MPI_SUCCESS;
}

/* Libraries clean up in these callbacks, and that of MPI_COMM_SELF runs in MPI_Finalize. */
static void collectives_in_callbacks(void)
{
	static MPI_Comm world;
	MPI_Comm comm, same;
	int keyval;

	world = MPI_COMM_WORLD;
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, allreduce_on_deletion, &keyval, NULL);
	MPI_Comm_set_attr(MPI_COMM_SELF, keyval, &world);
	MPI_Comm_dup(world, &comm);
	same = comm;
	MPI_Comm_set_attr(comm, keyval, &same);
	MPI_Comm_free(&comm);
	MPI_Comm_free_keyval(&keyval);
	/* This one is likely to get the same handle. */
	MPI_Comm_split(world, rank % 2, 0, &comm);
	check_allreduce(comm);
	MPI_Comm_free(&comm);
}

/* An attribute that a duplicate inherits is older than the layer's, and so outlives it. */
static void collective_in_inherited_callback(void)
{
	static MPI_Comm dying;
	MPI_Comm parent, comm;
	int keyval;

	MPI_Comm_create_keyval(MPI_COMM_DUP_FN, allreduce_on_deletion, &keyval, NULL);
	MPI_Comm_dup(MPI_COMM_WORLD, &parent);
	MPI_Comm_set_attr(parent, keyval, &dying);
	MPI_Comm_dup(parent, &comm);
	dying = comm;
	MPI_Comm_free(&comm);
	/* The layer does not see this one made, and it is likely to get the same handle. */
	LIBRARY(Comm_split)(MPI_COMM_WORLD, rank % 2, 0, &comm);
	check_allreduce(comm);
	MPI_Comm_free(&comm);
	dying = parent;
	MPI_Comm_free(&parent);
	MPI_Comm_free_keyval(&keyval);
}

const struct test progress_tests[] = {
	TEST(completes_while_asleep),
	TEST(barrier_moves_pending_send),
	TEST(user_op_while_blocked),
	TEST(large_while_blocked),
	TEST(started_in_opposite_orders),
	TEST(nothing_blocks_around_idup),
	TEST(idup_with_info),
	TEST(wildcard_receive_sees_nothing),
	TEST(root_runs_ahead),
	TEST(collectives_in_callbacks),
	TEST(collective_in_inherited_callback),
	{ 0 },
};
