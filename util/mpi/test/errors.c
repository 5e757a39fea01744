/* Invalid arguments, on every rank and on one, and failures.  Needs 3 ranks or more. */
#include <stdlib.h>
#include <string.h>

#include "invoke.h"

#define LARGE (1 << 16)

/* Spoils the call and returns the class that it must get, or 0 if it has no such argument. */
typedef int (*mistake_fn)(struct call *call);

static int out[MAX_RANKS * LARGE], in[MAX_RANKS * LARGE];

static MPI_Datatype uncommitted;

static int handled, last_class;
static MPI_Comm last_comm;

static void record(MPI_Comm *comm, int *error, ...)
{
	handled++;
	last_comm = *comm;
	last_class = class_of(*error);
}

/* A ring of the world's ranks, whose handler only takes note. */
static MPI_Comm watched_comm(void)
{
	MPI_Comm comm = ring_of(MPI_COMM_WORLD);
	MPI_Errhandler handler;

	MPI_Comm_create_errhandler(record, &handler);
	MPI_Comm_set_errhandler(comm, handler);
	MPI_Errhandler_free(&handler);
	handled = 0;
	return comm;
}

/* Returns the class of what a call returned, which the handler must have been given once. */
static int class_handled(int error, MPI_Comm comm)
{
	CHECK(handled == (error != MPI_SUCCESS));
	CHECK(!error || (last_comm == comm && last_class == class_of(error)));
	handled = 0;
	return class_of(error);
}

/* The side that counts on every rank. */
static struct side *side_of(struct call *call)
{
	unsigned int traits = call->collective->traits;

	return traits & ROOT_RECEIVES && !(traits & REDUCES) ? &call->send : &call->recv;
}

static int negative_count(struct call *call)
{
	side_of(call)->count = call->send.counts[1] = call->recv.counts[1] = -1;
	return MPI_ERR_COUNT;
}

static int with_type(struct call *call, MPI_Datatype type)
{
	side_of(call)->type = side_of(call)->types[1] = type;
	return MPI_ERR_TYPE;
}

static int null_type(struct call *call)
{
	return with_type(call, MPI_DATATYPE_NULL);
}

static int uncommitted_type(struct call *call)
{
	return with_type(call, uncommitted);
}

static int null_buffer(struct call *call)
{
	(call->collective->traits & REDUCES ? &call->send : side_of(call))->buf = NULL;
	return MPI_ERR_BUFFER;
}

static bool has_root(const struct call *call)
{
	return call->collective->traits & (ROOT_SENDS | ROOT_RECEIVES) || !call->collective->send;
}

static int root_too_high(struct call *call)
{
	call->root = size;
	return has_root(call) ? MPI_ERR_ROOT : 0;
}

static int negative_root(struct call *call)
{
	call->root = -17;
	return has_root(call) ? MPI_ERR_ROOT : 0;
}

static int with_op(struct call *call, MPI_Op op)
{
	call->op = op;
	return call->collective->traits & REDUCES ? MPI_ERR_OP : 0;
}

static int null_op(struct call *call)
{
	return with_op(call, MPI_OP_NULL);
}

static int op_of_accumulate(struct call *call)
{
	return with_op(call, MPI_REPLACE);
}

static int location_of_int(struct call *call)
{
	return with_op(call, MPI_MINLOC);
}

static int bits_of_float(struct call *call)
{
	call->recv.type = MPI_FLOAT;
	return with_op(call, MPI_BAND);
}

static int sum_of_pairs(struct call *call)
{
	call->recv.type = MPI_FLOAT_INT;
	return with_op(call, MPI_SUM);
}

static const mistake_fn mistakes[] = {
	negative_count,	 null_type,	uncommitted_type, null_buffer,
	root_too_high,	 negative_root, null_op,	  op_of_accumulate,
	location_of_int, bits_of_float, sum_of_pairs,
};

static void invalid_everywhere(void)
{
	MPI_Comm comm = watched_comm();

	MPI_Type_contiguous(1, MPI_INT, &uncommitted);
	/* The barrier, which is first, has no arguments. */
	for (int i = NUM_FORMS; i < NUM_COLLECTIVES * NUM_FORMS; i++) {
		for (size_t j = 0; j < ARRAY_SIZE(mistakes); j++) {
			struct call call = call_of_ints(&collectives[i / NUM_FORMS], out, in, 2);
			int wanted = mistakes[j](&call), got;

			call.comm = comm;
			call.large = j % 2;
			got = wanted ? class_handled(invoke_and_wait(&call, i % NUM_FORMS), comm) :
				       0;
			if (got != wanted)
				FAIL("%s %s, mistake %zu: class %d, not %d",
				     form_names[i % NUM_FORMS], call.collective->name, j, got,
				     wanted);
		}
	}
	check_allreduce(comm);
	MPI_Type_free(&uncommitted);
	MPI_Comm_free(&comm);
}

static void invalid_communicator(void)
{
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	for (int i = 0; i < NUM_COLLECTIVES * NUM_FORMS; i++) {
		struct call call = call_of_ints(&collectives[i / NUM_FORMS], out, in, 1);

		if (call.collective->traits & NEIGHBORS)
			CHECK(class_of(invoke_and_wait(&call, i % NUM_FORMS)) == MPI_ERR_TOPOLOGY);
		call.comm = MPI_COMM_NULL;
		CHECK(class_of(invoke_and_wait(&call, i % NUM_FORMS)) == MPI_ERR_COMM);
	}
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

/* That is MPI_COMM_SELF's since MPI 4, and was the world's before. */
static void null_communicator_has_the_librarys_handler(void)
{
	MPI_Errhandler handler;
	MPI_Comm expected;

	MPI_Comm_create_errhandler(record, &handler);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
	MPI_Errhandler_free(&handler);
	handled = 0;
	LIBRARY(Barrier)(MPI_COMM_NULL);
	CHECK(handled == 1);
	expected = last_comm;
	handled = 0;
	CHECK(class_handled(MPI_Barrier(MPI_COMM_NULL), expected) == MPI_ERR_COMM);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

/* Here the classes are the library's own, which differ between libraries. */
static void misplaced_buffers(void)
{
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	for (int i = 0; i < 2; i++) {
		struct call call =
			call_of_ints(collective_named("Allreduce"), out, i ? out : MPI_IN_PLACE, 2);
		int wanted = class_of(invoke_and_wait(&call, REFERENCE));

		CHECK(wanted && class_of(invoke_and_wait(&call, BLOCKING)) == wanted);
	}
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

/* Whether a rank's result needs data from the culprit.  The root is 0. */
static bool depends_on(const struct collective *collective, int culprit)
{
	if (collective->traits & NEIGHBORS)
		return (rank + 1) % size == culprit || (culprit + 1) % size == rank;
	if (collective->traits & ROOT_RECEIVES)
		return !rank;
	if (collective->traits & ROOT_SENDS || !collective->send)
		return !culprit;
	return strstr(collective->name, "can") ? rank > culprit : true;
}

static void invalid_on_one_rank(void)
{
	MPI_Comm comm = watched_comm();
	uint64_t random = first_seed;

	for (int i = NUM_FORMS; i < NUM_COLLECTIVES * NUM_FORMS * (quick ? 1 : 4); i++) {
		const struct collective *collective = &collectives[i / NUM_FORMS % NUM_COLLECTIVES];
		struct call call =
			call_of_ints(collective, out, in, test_draw(&random, 3) ? 2 : LARGE);
		int culprit = (int)test_draw(&random, size),
		    late = (int)test_draw(&random, 4 * size), got;

		if (!collective->recv)
			continue;
		call.comm = comm;
		if (rank == culprit)
			negative_count(&call);
		if (rank == late)
			pause_for(2);
		got = class_handled(invoke_and_wait(&call, i % NUM_FORMS), comm);
		if (rank == culprit ? got != MPI_ERR_COUNT :
				      !got && depends_on(collective, culprit))
			FAIL("%s %s, invalid on rank %d: class %d", form_names[i % NUM_FORMS],
			     collective->name, culprit, got);
		check_allreduce(comm);
	}
	MPI_Comm_free(&comm);
}

/* What a failed call leaves unreceived must not clog the way for later ones. */
static void many_failures(void)
{
	MPI_Comm comm = watched_comm();

	for (int i = 0; i < (quick ? 300 : 3000); i++) {
		int error = MPI_Gather(out, rank ? 2000 : -1, MPI_INT, in, 2000, MPI_INT, 0, comm);

		CHECK(class_handled(error, comm) || rank);
	}
	for (int i = 0; i < 100; i++)
		check_allreduce(comm);
	MPI_Comm_free(&comm);
}

/* The last rank has room for less than the root sends. */
static struct call truncated_scatter(MPI_Comm comm, int count)
{
	struct call call = call_of_ints(collective_named("Scatterv"), out, in, count);

	call.comm = comm;
	call.recv.count -= rank == size - 1;
	return call;
}

static void truncation(void)
{
	MPI_Comm comm = watched_comm();

	for (int i = 0; i < 2 * NUM_FORMS; i++) {
		struct call call = truncated_scatter(comm, i % 2 ? LARGE : 2);
		int got;

		in[call.recv.count] = -1;
		got = class_handled(invoke_and_wait(&call, i % NUM_FORMS), comm);
		CHECK(rank < size - 1 || got == MPI_ERR_TRUNCATE);
		CHECK(in[call.recv.count] == -1);
		check_allreduce(comm);
	}
	MPI_Comm_free(&comm);
}

static void error_in_status(void)
{
	MPI_Comm comm = watched_comm();
	struct call call = truncated_scatter(comm, 2);
	MPI_Request requests[3];
	MPI_Status statuses[3];
	int error;

	memset(statuses, 0x55, sizeof(statuses));
	MPI_Ibarrier(comm, &requests[0]);
	invoke(&call, NONBLOCKING, &requests[1]);
	MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[2]);
	error = MPI_Waitall(3, requests, statuses);
	if (rank == size - 1) {
		CHECK(class_of(error) == MPI_ERR_IN_STATUS && handled == 1);
		CHECK(class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
		CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[2].MPI_ERROR == MPI_SUCCESS);
	}
	for (int i = 0; i < 3; i++)
		CHECK(requests[i] == MPI_REQUEST_NULL);
	MPI_Comm_free(&comm);
}

/* The requests stay good for a wait. */
static void misused_requests(void)
{
	MPI_Comm comm = watched_comm();
	MPI_Request requests[2];

	MPI_Ibarrier(comm, &requests[0]);
	PERSISTENT(Barrier)(comm, MPI_INFO_NULL, &requests[1]);
	MPI_Start(&requests[1]);
	for (int i = 0; i < 2; i++) {
		CHECK(class_handled(MPI_Start(&requests[i]), comm) == MPI_ERR_REQUEST);
		CHECK(class_handled(MPI_Cancel(&requests[i]), comm) == MPI_ERR_REQUEST);
		CHECK(class_handled(MPI_Request_free(&requests[i]), comm) == MPI_ERR_REQUEST);
	}
	CHECK(!MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
	MPI_Request_free(&requests[1]);
	CHECK(class_handled(MPI_Ibarrier(comm, NULL), comm) == MPI_ERR_ARG);
	MPI_Comm_free(&comm);
}

/* The root's messages would use up its credit, and its later broadcasts wait for their receiver. */
static void refused_messages_are_dropped(void)
{
	MPI_Comm comm = watched_comm();

	for (int i = 0; i < 100; i++) {
		MPI_Bcast(out, rank == 1 ? -1 : LARGE / 2, MPI_BYTE, 0, comm);
		CHECK(handled || rank != 1);
		handled = 0;
		LIBRARY(Barrier)(comm);
	}
	if (rank == 1)
		MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
	CHECK(!MPI_Bcast(out, LARGE / 2, MPI_BYTE, 0, comm));
	if (rank == 0)
		MPI_Send(NULL, 0, MPI_INT, 1, 0, comm);
	MPI_Comm_free(&comm);
}

/* MPICH's MPI_Testall completes a request that has failed, though others are still pending. */
static void librarys_failure_beside_a_collective(void)
{
	MPI_Comm comm = watched_comm();
	MPI_Request requests[2] = { MPI_REQUEST_NULL, MPI_REQUEST_NULL };
	MPI_Status statuses[2];
	int error;

	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	if (rank == 0)
		MPI_Irecv(in, 1, MPI_INT, 1, 0, comm, &requests[0]);
	if (rank == 1) {
		MPI_Send(out, 2, MPI_INT, 0, 0, comm);
		pause_for(50);
	}
	MPI_Ibarrier(comm, &requests[1]);
	error = MPI_Waitall(2, requests, statuses);
	CHECK(class_of(error) == (rank ? MPI_SUCCESS : MPI_ERR_IN_STATUS));
	CHECK(rank || class_of(statuses[0].MPI_ERROR) == MPI_ERR_TRUNCATE);
	CHECK(rank || statuses[1].MPI_ERROR ==
			      (requests[1] == MPI_REQUEST_NULL ? MPI_SUCCESS : MPI_ERR_PENDING));
	CHECK(!MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
	MPI_Comm_free(&comm);
}

const struct test error_tests[] = {
	TEST(invalid_everywhere),
	TEST(invalid_communicator),
	TEST(null_communicator_has_the_librarys_handler),
	TEST(misplaced_buffers),
	TEST(invalid_on_one_rank),
	TEST(many_failures),
	TEST(truncation),
	TEST(error_in_status),
	TEST(misused_requests),
	TEST(refused_messages_are_dropped),
	TEST(librarys_failure_beside_a_collective),
	{ 0 },
};
