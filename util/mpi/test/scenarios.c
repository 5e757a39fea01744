/* Each is a job of its own, whose report or last words layer.sh checks. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "fabtests/faults/census.h"
#include "invoke.h"

#define DEVICE_BYTES 4096
#define EARLY_BROADCASTS 90000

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

/* Only rank 0 has a type of its own, whose handle the next will have too. */
static void gather_ints(int count, int root)
{
	static int in[256], out[MAX_RANKS * 256];
	MPI_Datatype type;

	in[count - 1] = count + rank;
	MPI_Type_contiguous(count, MPI_INT, &type);
	MPI_Type_commit(&type);
	MPI_Gather(in, rank ? count : 1, rank ? MPI_INT : type, out, rank ? count : 1,
		   rank ? MPI_INT : type, root, MPI_COMM_WORLD);
	CHECK(rank != root || out[size * count - 1] == count + size - 1);
	MPI_Type_free(&type);
}

/* For each rank: 10 allreduces of each size, 4 nonblocking, 3 persistent; 5 long gathers of 19. */
static void sizes_and_forms(void)
{
	static const int counts[] = { 4, 256, 1024 };
	static int in[1024], out[1024];
	MPI_Request request;

	for (int i = 0; i < 30; i++) {
		int count = counts[i / 2 % 3];

		in[count - 1] = i * (rank + 1);
		MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		CHECK(out[count - 1] == i * world_sum());
	}
	for (int i = 0; i < 4; i++) {
		MPI_Iallreduce(in, out, 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
		MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
	}
	PERSISTENT(Allreduce)
	(in, out, 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
	for (int i = 0; i < 3; i++) {
		MPI_Start(&request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	MPI_Request_free(&request);
	for (int i = 0; i < 19; i++)
		gather_ints(i % 4 == 1 ? 256 : 2, i % size);
}

/* Rank 0 makes the same call twice, but for its root and for what its send type stands for. */
static void a_root_frees_its_send_type(void)
{
	static int in[4096], out[MAX_RANKS * 4096];
	MPI_Datatype type;

	for (int root = 0, count = 1; root < 2; root++, count = 4096) {
		in[count - 1] = rank + 1;
		MPI_Type_contiguous(count, MPI_INT, &type);
		MPI_Type_commit(&type);
		MPI_Gather(in, 1, type, out, rank == root % size ? count : 1, MPI_INT, root % size,
			   MPI_COMM_WORLD);
		CHECK(rank != root || out[size * count - 1] == size);
		MPI_Type_free(&type);
	}
}

/* Broadcasts that end while the program sleeps, and a barrier for which rank 0 has to wait. */
static void in_the_background(void)
{
	static char bytes[1 << 20];
	MPI_Request request;

	for (int i = 0; i < 8; i++) {
		MPI_Ibcast(bytes, sizeof(bytes), MPI_BYTE, 0, MPI_COMM_WORLD, &request);
		pause_for(100);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	pause_for(rank ? 300 : 0);
	MPI_Ibarrier(MPI_COMM_WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* For each rank: 400 collectives of three kinds, on 101 communicators of the same ranks. */
static void changing_arguments(void)
{
	enum {
		MOST = 100
	};
	int in[MAX_RANKS * MOST], out[MAX_RANKS * MOST];
	struct call swap = call_of_ints(collective_named("Alltoallv"), in, out, MOST);

	for (int round = 0; round < MOST; round++) {
		for (int i = 0; i < size * MOST; i++)
			in[i] = out[i] = (round + i) * (rank + 1);
		MPI_Bcast(out, round + 1, MPI_INT, 0, MPI_COMM_WORLD);
		CHECK(out[round] == 2 * round && out[round + 1] == in[round + 1]);
		MPI_Allreduce(in, out, round + 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		CHECK(out[round] == 2 * round * world_sum() && out[round + 1] == in[round + 1]);

		/* Some blocks are empty, and which they are changes too. */
		for (int peer = 0; peer < size; peer++) {
			swap.send.counts[peer] = (round + rank + 2 * peer) % 5 * round / 5;
			swap.recv.counts[peer] = (round + peer + 2 * rank) % 5 * round / 5;
		}
		memset(out, 0, sizeof(out));
		MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &swap.comm);
		CHECK(!invoke_and_wait(&swap, round % 2 ? BLOCKING : NONBLOCKING));
		check_allreduce(swap.comm);
		MPI_Comm_free(&swap.comm);
		for (int i = 0; i < size * MOST; i++) {
			int peer = i / MOST, at = i % MOST;

			CHECK(out[i] == (at < swap.recv.counts[peer] ?
						 (round + rank * MOST + at) * (peer + 1) :
						 0));
		}
	}
}

/* The strict core's count for this process, or 0 with any other core. */
static struct strict_census take_census(void)
{
	void *core = dlopen("libstrict-fi.so", RTLD_NOW | RTLD_NOLOAD);
	struct strict_census census = { 0 };
	__typeof__(strict_census) *count;

	if (!core)
		return census;
	*(void **)&count = dlsym(core, "strict_census");
	count(&census);
	dlclose(core);
	return census;
}

/* Over a card, its memory is registered by its first run and until its request is freed. */
static void large_persistent(void)
{
	enum {
		COUNT = 1 << 20
	};
	int *in = calloc(2 * (size_t)COUNT, sizeof(*in)), *out = in + COUNT;
	size_t registrations = 0;
	MPI_Request request;

	CHECK(in);
	PERSISTENT(Allreduce)
	(in, out, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < COUNT; i++)
			in[i] = (i + round) * (rank + 1);
		registrations = take_census().registrations;
		MPI_Start(&request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		for (int i = 0; i < COUNT; i++)
			CHECK(out[i] == (i + round) * world_sum());
	}
	CHECK(take_census().registrations == registrations);
	MPI_Request_free(&request);
	CHECK(!take_census().remote_regions);
	free(in);
}

/* The job is one rank, bound to a CPU.  Prints those that its progress thread may use. */
static void show_the_thread(void)
{
	check_allreduce(MPI_COMM_WORLD);
	/* NOLINTNEXTLINE(cert-env33-c): a fixed command */
	CHECK(!system("cd /proc/$PPID/task && grep -h Cpus_allowed_list "
		      "$(grep -lx ofi_sched */comm | sed s/comm/status/)"));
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
 * For each rank: 9 by the library.  The last rank's input and then its output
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

/* Each collective gives the same with large counts as the library does without. */
static void large_counts_on_a_ring(void)
{
	MPI_Comm ring = ring_of(MPI_COMM_WORLD);

	for (int i = 0; i < NUM_COLLECTIVES * NUM_FORMS; i++) {
		int out[2 * MAX_PEERS], in[2][2 * MAX_PEERS];

		for (int large = 0; large < 2; large++) {
			struct call call =
				call_of_ints(&collectives[i / NUM_FORMS], out, in[large], 2);

			for (int j = 0; j < 2 * MAX_PEERS; j++)
				in[large][j] = -(out[j] = 100 * rank + j);
			call.comm = ring;
			call.large = large;
			CHECK(!invoke_and_wait(&call, i % NUM_FORMS));
		}
		CHECK(!memcmp(in[0], in[1], sizeof(*in)));
	}
	MPI_Comm_free(&ring);
}

/* For each rank: 2 on its host, and 3 between hosts. */
static void on_and_between_hosts(void)
{
	MPI_Comm host, copy;
	MPI_Request request;

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	check_allreduce(MPI_COMM_WORLD);
	check_allreduce(copy);
	MPI_Ibarrier(copy, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	check_allreduce(host);
	check_allreduce(host);
	MPI_Comm_free(&copy);
	MPI_Comm_free(&host);
}

/* Rank 1 is stopped for FI_SCHED_TEST_STOP seconds, as by a debugger. */
static void stopped(void)
{
	const char *seconds = getenv("FI_SCHED_TEST_STOP");
	struct sigevent resume = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct itimerspec later = { 0 };
	MPI_Request request;
	timer_t timer;

	CHECK(seconds && !timer_create(CLOCK_MONOTONIC, &resume, &timer));
	later.it_value.tv_sec = strtol(seconds, NULL, 10);
	if (rank == 1) {
		timer_settime(timer, 0, &later, NULL);
		raise(SIGSTOP);
	}
	MPI_Ibarrier(MPI_COMM_WORLD, &request);
	for (int done = false; !done; pause_for(20))
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

/* More than the provider keeps for one sender. */
static void many_early_broadcasts(void)
{
	MPI_Request *requests = allocate(EARLY_BROADCASTS * sizeof(MPI_Request));
	int(*data)[32] = allocate(EARLY_BROADCASTS * sizeof(*data));
	MPI_Comm other;

	MPI_Comm_dup(MPI_COMM_WORLD, &other);
	if (rank)
		MPI_Barrier(other);
	for (int i = 0; i < EARLY_BROADCASTS; i++) {
		data[i][31] = rank ? -1 : i;
		MPI_Ibcast(data[i], 32, MPI_INT, 0, MPI_COMM_WORLD, &requests[i]);
	}
	if (!rank)
		MPI_Barrier(other);
	MPI_Waitall(EARLY_BROADCASTS, requests, MPI_STATUSES_IGNORE);
	for (int i = 0; i < EARLY_BROADCASTS; i++)
		CHECK(data[i][31] == i);
	MPI_Comm_free(&other);
	free(data);
	free(requests);
}

/* With blocks so long that each pair of ranks exchanges its own. */
static int exchange_with_all(void)
{
	enum {
		BLOCK = 4096
	};
	int(*out)[BLOCK] = allocate(2 * sizeof(*out) * size), (*in)[BLOCK] = out + size;
	int error;

	for (int i = 0; i < size; i++)
		out[i][BLOCK - 1] = rank * size + i;
	error = MPI_Alltoall(out, BLOCK, MPI_INT, in, BLOCK, MPI_INT, MPI_COMM_WORLD);
	for (int i = 0; !error && i < size; i++)
		CHECK(in[i][BLOCK - 1] == i * size + rank);
	free(out);
	return error;
}

static void alltoall(void)
{
	CHECK(!exchange_with_all());
}

/* With so many ranks, the members of a new communicator tell each other who they are. */
static void split_many_ranks(void)
{
	int last = size - 1 - (size - 1 - rank) % 2, first = rank, sum, members;
	MPI_Comm half;

	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
	MPI_Comm_size(half, &members);
	MPI_Bcast(&first, 1, MPI_INT, 0, half);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, half);
	CHECK(first == last && sum == members * (last + rank % 2) / 2);
	MPI_Comm_free(&half);
}

static int count_ip_sockets(void)
{
	int count = 0;

	for (int fd = 0; fd < sysconf(_SC_OPEN_MAX); fd++) {
		int domain;

		count += !getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain,
				     &(socklen_t){ sizeof(domain) }) &&
			 domain != AF_UNIX;
	}
	return count;
}

static void alltoall_without_tcp(void)
{
	int before = count_ip_sockets();

	LIBRARY(Barrier)(MPI_COMM_WORLD);
	alltoall();
	CHECK(count_ip_sockets() == before);
}

/* The program leaves itself one descriptor, so the call must fail on some ranks. */
static int exchange_with_few_files(void)
{
	int last = -1;

	LIBRARY(Barrier)(MPI_COMM_WORLD);
	for (int fd; (fd = dup(STDOUT_FILENO)) >= 0;)
		last = fd;
	close(last);
	return exchange_with_all();
}

static void alltoall_with_few_files(void)
{
	exchange_with_few_files();
}

/* No rank ends before every call has, so none has cause to say that a peer is gone. */
static void outlive_few_files(void)
{
	int err;

	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	err = exchange_with_few_files();
	LIBRARY(Barrier)(MPI_COMM_WORLD);
	CHECK(!err);
}

#ifdef OMPI_HAVE_MPI_EXT_FTMPI
static void expect_from_barrier(MPI_Comm comm, int class)
{
	CHECK(class_of(MPI_Barrier(comm)) == class);
	puts("the barrier gave the right error");
}

static void revoked_barrier(void)
{
	MPI_Comm comm;

	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	if (rank) {
		expect_from_barrier(comm, MPIX_ERR_REVOKED);
	} else {
		pause_for(100);
		MPIX_Comm_revoke(comm);
	}
}

/* It ends the program, since the world has no barrier left. */
static void barrier_with_the_dead(void)
{
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	if (rank == 1) {
		pause_for(100);
		raise(SIGKILL);
	}
	expect_from_barrier(MPI_COMM_WORLD, MPIX_ERR_PROC_FAILED);
	MPI_Finalize();
	exit(EXIT_SUCCESS);
}
#endif

const struct test scenarios[] = {
	TEST(counted),
	TEST(sizes_and_forms),
	TEST(a_root_frees_its_send_type),
	TEST(in_the_background),
	TEST(changing_arguments),
	TEST(show_the_thread),
	TEST(intercommunicator),
	TEST(spawn),
	TEST(device),
	TEST(fatal_error),
	TEST(on_and_between_hosts),
	TEST(large_counts_on_a_ring),
	TEST(stopped),
	TEST(many_early_broadcasts),
	TEST(alltoall),
	TEST(split_many_ranks),
	TEST(large_persistent),
	TEST(alltoall_without_tcp),
	TEST(alltoall_with_few_files),
	TEST(outlive_few_files),
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
	TEST(revoked_barrier),
	TEST(barrier_with_the_dead),
#endif
	{ 0 },
};
