#include "test.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SECONDS_PER_TEST 100

int rank, size;
bool quick;
uint64_t first_seed;
char *program;

void *library_symbol(const char *name)
{
	Dl_info library;
	void *handle, *symbol;

	CHECK(dladdr(dlsym(RTLD_NEXT, "PMPI_Initialized"), &library));
	handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	symbol = dlsym(handle, name);
	dlclose(handle);
	CHECK(symbol);
	return symbol;
}

void *allocate(size_t bytes)
{
	void *memory = calloc(1, bytes ? bytes : 1);

	CHECK(memory);
	return memory;
}

MPI_Comm first_ranks(int count)
{
	MPI_Comm comm;

	CHECK(size >= count);
	MPI_Comm_split(MPI_COMM_WORLD, rank < count ? 0 : MPI_UNDEFINED, rank, &comm);
	return comm;
}

MPI_Comm ring_of(MPI_Comm comm)
{
	int ranks;

	MPI_Comm_size(comm, &ranks);
	MPI_Cart_create(comm, 1, &ranks, (int[]){ true }, false, &comm);
	return comm;
}

int world_sum(void)
{
	return size * (size + 1) / 2;
}

void check_allreduce(MPI_Comm comm)
{
	int own, ranks, sum = -1;

	MPI_Comm_rank(comm, &own);
	MPI_Comm_size(comm, &ranks);
	CHECK(!MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, comm));
	CHECK(sum == ranks * (ranks - 1) / 2);
}

int class_of(int error)
{
	MPI_Error_class(error, &error);
	return error;
}

void pause_for(int milliseconds)
{
	usleep(milliseconds * 1000);
}

#ifndef OPEN_MPI
/* MPICH waits by spinning on this.  With more ranks than cores, each wait took a time slice. */
unsigned int ucp_worker_progress(void *worker)
{
	static _Thread_local unsigned int (*progress)(void *worker);
	unsigned int events;

	if (!progress)
		*(void **)&progress = dlsym(RTLD_NEXT, __func__);
	events = progress(worker);
	if (!events)
		sched_yield();
	return events;
}
#endif

static void run_test(const struct test *test)
{
	double start = MPI_Wtime();

	test_running.name = test->name;
	/* A rank may outlive a launcher that is killed. */
	alarm(SECONDS_PER_TEST);
	test->run();
	LIBRARY(Barrier)(MPI_COMM_WORLD);
	if (!rank)
		printf("PASS %s on %d ranks (%.2f s)\n", test->name, size, MPI_Wtime() - start);
	fflush(stdout);
}

static void run_named(const char *name)
{
	bool found = false;

	for (size_t i = 0; suites[i].name; i++) {
		for (const struct test *test = suites[i].tests; test->name; test++) {
			if (!strcmp(name, suites[i].name) || !strcmp(name, test->name)) {
				CHECK(size <= MAX_RANKS || !strcmp(suites[i].name, "scenarios"));
				run_test(test);
				found = true;
			}
		}
	}
	if (!found)
		FAIL("no suite or test is called %s", name);
}

static char **names;

static void run_all_and_finalize(void)
{
	CHECK(*names);
	while (*names)
		run_named(*names++);
	MPI_Finalize();
}

/* Usage: [--threads|--at-exit] SUITE|TEST...  FI_SCHED_TEST_SEED picks other random cases. */
int main(int argc, char **argv)
{
	const char *seed = getenv("FI_SCHED_TEST_SEED");
	bool threads = argc > 1 && !strcmp(argv[1], "--threads");
	bool at_exit = argc > 1 && !strcmp(argv[1], "--at-exit");
	int level = MPI_THREAD_MULTIPLE;

	program = argv[0];
	names = argv + 1 + (threads || at_exit);
	quick = test_is_quick();
	first_seed = seed ? strtoull(seed, NULL, 0) << 32 : 0;
	if (at_exit)
		atexit(run_all_and_finalize);
	if (threads)
		MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
	else
		MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	test_running.rank = rank;
	CHECK(level == MPI_THREAD_MULTIPLE);
	if (!at_exit)
		run_all_and_finalize();
	return EXIT_SUCCESS;
}
