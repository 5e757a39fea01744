/* Each is a job of its own, whose report or last words layer.sh checks. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "invoke.h"

#define DEVICE_BYTES 4096

/* For each rank: 15 collectives, of which 10 are allreduces of one shape. */
static void counted(void)
{
	MPI_Request request;
	MPI_Comm comm;

	for (int i = 0; i < 10; i++)
		check_allreduce(MPI_COMM_WORLD);
	PERSISTENT(Barrier)(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
	for (int i = 0; i < 5; i++) {
		MPI_Start(&request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	MPI_Request_free(&request);
	MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Comm_free(&comm);
}

/* One allreduce in each form, which gives each side the number of ranks on the other. */
static void count_the_other_side(MPI_Comm inter)
{
	int one = 1, sum, others;
	struct call call = call_of_ints(collective_named("Allreduce"), &one, &sum, 1);

	call.comm = inter;
	MPI_Comm_remote_size(inter, &others);
	for (enum form form = 0; form < NUM_FORMS; form++) {
		sum = -1;
		invoke_and_wait(&call, form);
		CHECK(sum == others);
	}
}

/* For each rank: 1 as a schedule, and 6 by the library. */
static void intercommunicator(void)
{
	MPI_Comm half, inter, copy;
	MPI_Request request;

	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
	MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !(rank % 2), 7, &inter);
	MPI_Comm_idup(inter, &copy, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	count_the_other_side(inter);
	count_the_other_side(copy);
	check_allreduce(half);
	MPI_Comm_free(&copy);
	MPI_Comm_free(&inter);
	MPI_Comm_free(&half);
}

/* For each parent: 1 as a schedule, and 4 by the library.  The child runs without the layer. */
static void spawn(void)
{
	char *arguments[] = { "-u", "LD_PRELOAD", program, "spawn", NULL };
	MPI_Comm inter, both, own;
	bool is_child;

	MPI_Comm_get_parent(&inter);
	is_child = inter != MPI_COMM_NULL;
	if (!is_child)
		MPI_Comm_spawn("env", arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
			       MPI_ERRCODES_IGNORE);
	count_the_other_side(inter);
	MPI_Intercomm_merge(inter, is_child, &both);
	check_allreduce(both);
	MPI_Comm_split(both, is_child, 0, &own);
	check_allreduce(own);
	MPI_Comm_free(&own);
	MPI_Comm_free(&both);
	MPI_Comm_disconnect(&inter);
}

/* Overrides the library's, so that it seems to take device memory where this is set. */
int MPIX_Query_cuda_support(void)
{
	return !!getenv("FI_SCHED_TEST_DEVICE");
}

static int *device_memory;

/* Only the report can show that it was the library that touched it, and not the layer. */
static void open_device(int number)
{
	(void)number;
	mprotect(device_memory, DEVICE_BYTES, PROT_READ | PROT_WRITE);
}

/*
 * For each rank: 2 as schedules, and 7 by the library.  The last rank's input and then its output
 * is in memory that cannot be touched, as a device's cannot.
 */
static void device(void)
{
	device_memory = mmap(NULL, DEVICE_BYTES, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(device_memory != MAP_FAILED);
	for (int i = 0; i < 3 * NUM_FORMS; i++) {
		int host[2], *buffers[] = { &host[0], &host[1], NULL };
		struct call call;

		if (rank == size - 1)
			buffers[i / NUM_FORMS] = device_memory;
		*buffers[0] = rank + 1;
		*buffers[1] = -1;
		call = call_of_ints(collective_named("Allreduce"), buffers[0], buffers[1], 1);
		sigaction(
			SIGSEGV,
			&(struct sigaction){ .sa_handler = open_device, .sa_flags = SA_RESETHAND },
			NULL);
		mprotect(device_memory, DEVICE_BYTES, PROT_NONE);
		invoke_and_wait(&call, i % NUM_FORMS);
		open_device(0);
		CHECK(*buffers[1] == world_sum());
	}
}

static void fatal_error(void)
{
	MPI_Bcast(&rank, 1, MPI_INT, rank ? 0 : size, MPI_COMM_WORLD);
}

const struct test scenarios[] = {
	TEST(counted), TEST(intercommunicator), TEST(spawn), TEST(device), TEST(fatal_error), { 0 },
};
