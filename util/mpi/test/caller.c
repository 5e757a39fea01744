/* What a collective owes its caller beyond the data: its own modes, and the library's progress. */
#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "invoke.h"

#define PAGE 4096
#define STRIDED_INTS (1 << 20)
#define FILE_INTS (1 << 16)

/* Rank 0 is asleep while the others' operands come, so another thread adds them. */
static double sum_in_background(double own)
{
	MPI_Request request;

	LIBRARY(Barrier)(MPI_COMM_WORLD);
	if (rank)
		pause_for(20);
	MPI_Iallreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
	if (!rank)
		pause_for(200);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	return own;
}

static void rounding_mode_applies(void)
{
	double own = rank == 0 ? 1 : rank == 1 ? 1e-30 : 0;

	fesetround(FE_UPWARD);
	CHECK(sum_in_background(own) == 0x1.0000000000001p+0);
	fesetround(FE_TONEAREST);
	CHECK(sum_in_background(own) == 1);
}

static int *page;

static void open_page(int number)
{
	(void)number;
	mprotect(page, PAGE, PROT_READ | PROT_WRITE);
}

/* As garbage collectors and checkpointers track writes. */
static void handler_opens_a_page(void)
{
	struct sigaction before;
	MPI_Request request;

	page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(page != MAP_FAILED);
	*page = rank ? 0 : 42;
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = open_page }, &before);
	mprotect(page, PAGE, PROT_READ);
	LIBRARY(Barrier)(MPI_COMM_WORLD);
	if (!rank)
		pause_for(20);
	MPI_Ibcast(page, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
	pause_for(200);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(*page == 42);
	sigaction(SIGSEGV, &before, NULL);
	munmap(page, PAGE);
}

/* Rank 0 always comes last, so it never waits.  Rank 1 ends the loop when rank 2 has the data. */
static void repeat_until_received(MPI_Comm pair, enum form form)
{
	int received = false, any = false;
	struct call call = call_of_ints(collective_named("Allreduce"), &received, &any, 1);

	call.comm = pair;
	while (!any) {
		if (rank)
			MPI_Iprobe(2, 1, MPI_COMM_WORLD, &received, MPI_STATUS_IGNORE);
		else
			usleep(100);
		CHECK(!invoke_and_wait(&call, form));
	}
}

static void short_waits_move_pending_send(void)
{
	MPI_Comm pair = first_ranks(2);
	int *data = allocate(2 * sizeof(int) * STRIDED_INTS);
	MPI_Datatype strided;
	MPI_Request send;

	CHECK(size >= 3);
	MPI_Type_vector(STRIDED_INTS / 32, 32, 64, MPI_INT, &strided);
	MPI_Type_commit(&strided);
	for (enum form form = 0; form < NUM_FORMS; form++) {
		if (rank == 0) {
			data[2 * STRIDED_INTS - 33] = 1 + (int)form;
			MPI_Isend(data, 1, strided, 2, 0, MPI_COMM_WORLD, &send);
			repeat_until_received(pair, form);
			MPI_Wait(&send, MPI_STATUS_IGNORE);
		} else if (rank == 1) {
			repeat_until_received(pair, form);
			MPI_Recv(NULL, 0, MPI_INT, 2, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		} else if (rank == 2) {
			MPI_Recv(data, STRIDED_INTS, MPI_INT, 0, 0, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE);
			CHECK(data[STRIDED_INTS - 1] == 1 + (int)form);
			MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
		}
	}
	MPI_Type_free(&strided);
	free(data);
	if (rank < 2)
		MPI_Comm_free(&pair);
}

static void barrier_serves_one_sided_calls(void)
{
	int one = 1, before, *counter;
	MPI_Win window;

	MPI_Win_allocate(PAGE, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &window);
	*counter = 0;
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_lock_all(0, window);
	for (int i = 0; rank == 1 && i < 200; i++) {
		MPI_Fetch_and_op(&one, &before, MPI_INT, 0, 0, MPI_SUM, window);
		MPI_Win_flush(0, window);
		CHECK(before == i);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
}

static void finish_both(MPI_Request requests[2], int way)
{
	int done = false, index[2];

	if (way == 0)
		MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
	while (way == 1 && !done)
		MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
	for (int i = 0; way == 2 && i < 2; i++)
		MPI_Waitany(2, requests, index, MPI_STATUS_IGNORE);
	while (way == 3 && done != MPI_UNDEFINED)
		MPI_Waitsome(2, requests, &done, index, MPI_STATUSES_IGNORE);
	CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
}

/* ROMIO moves a file's request only in a call that is given it.  It calls collectives itself. */
static void waits_move_file_requests(void)
{
	int *data = allocate(size * sizeof(int) * FILE_INTS);
	char path[] = "/tmp/fi_sched_test.XXXXXX";
	MPI_Datatype interleaved;
	MPI_Request requests[2];
	MPI_File file;

	CHECK(rank || !close(mkstemp(path)));
	MPI_Bcast(path, sizeof(path), MPI_CHAR, 0, MPI_COMM_WORLD);
	CHECK(!MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
			     MPI_INFO_NULL, &file));
	MPI_Type_vector(FILE_INTS / 64, 64, 64 * size, MPI_INT, &interleaved);
	MPI_Type_commit(&interleaved);
	for (int way = 0; way < 4; way++) {
		for (int i = 0; i < FILE_INTS; i++)
			data[i] = 100 * way + rank;
		MPI_File_set_view(file, 64 * sizeof(int) * rank, MPI_INT, interleaved, "native",
				  MPI_INFO_NULL);
		CHECK(!MPI_File_iwrite_all(file, data, FILE_INTS, MPI_INT, &requests[0]));
		if (rank)
			MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
		MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);
		finish_both(requests, way);

		MPI_File_sync(file);
		MPI_Barrier(MPI_COMM_WORLD);
		MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
		CHECK(!MPI_File_read_all(file, data, size * FILE_INTS, MPI_INT, MPI_STATUS_IGNORE));
		for (int i = 0; i < size * FILE_INTS; i++)
			CHECK(data[i] == 100 * way + i / 64 % size);
		MPI_Barrier(MPI_COMM_WORLD);
	}
	MPI_Type_free(&interleaved);
	MPI_File_close(&file);
	free(data);
}

static int queries;

static int query(void *state, MPI_Status *status)
{
	(void)state;
	queries++;
	status->MPI_TAG = 42;
	MPI_Status_set_cancelled(status, false);
	return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int release(void *state)
{
	(void)state;
	return MPI_SUCCESS;
}

static int cancel(void *state, int is_complete)
{
	(void)is_complete;
	return release(state);
}

/* As that of a file's write, which ends long before the barrier. */
static void waitall_completes_a_request_once(void)
{
	MPI_Request requests[2];
	MPI_Status statuses[2];

	queries = 0;
	MPI_Grequest_start(query, release, cancel, NULL, &requests[0]);
	MPI_Grequest_complete(requests[0]);
	if (rank)
		pause_for(50);
	MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);
	CHECK(!MPI_Waitall(2, requests, statuses));
	CHECK(queries == 1 && statuses[0].MPI_TAG == 42 && requests[0] == MPI_REQUEST_NULL);
}

static void child_loads_no_libfabric(void)
{
	/* NOLINTNEXTLINE(cert-env33-c): it is what programs do */
	CHECK(!system("grep -q libc /proc/self/maps && ! grep -E '/lib(fabric|mpi[a-z_]*)[.]so' "
		      "/proc/self/maps"));
}

const struct test caller_tests[] = {
	TEST(rounding_mode_applies),	     TEST(handler_opens_a_page),
	TEST(short_waits_move_pending_send), TEST(barrier_serves_one_sided_calls),
	TEST(waits_move_file_requests),	     TEST(waitall_completes_a_request_once),
	TEST(child_loads_no_libfabric),	     { 0 },
};
