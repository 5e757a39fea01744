/*
 * The back end under mpirun, compiled once for each MPI's header.  It loads the library itself, so
 * that a program needs no MPI otherwise.  MPI's default error handler ends the job if a call fails.
 */
#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <mpi.h>

#include "backend.h"

#define NAP_NS 50000
#define RETURN_NS 500000000

#define CALL(function) ((__typeof__(function) *)dlsym(library, #function))

#ifdef OPEN_MPI
#define BACKEND launch_openmpi
/* Its predefined handles are the addresses of variables. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, variable) ((type)dlsym(library, #variable))
#else
#define BACKEND launch_mpich
#endif

static void *library;
static char late_text[96];
static size_t late_len;

/* MPI_Wait would spin, and keep the core from a progress thread. */
static void await(MPI_Request request, void (*poll)(void *arg), void *arg)
{
	int done;

	for (;;) {
		CALL(MPI_Test)(&request, &done, MPI_STATUS_IGNORE);
		if (done)
			return;
		if (poll) {
			poll(arg);
			sched_yield();
		} else {
			launch_sleep_ns(NAP_NS);
		}
	}
}

static void barrier(struct launch_job *job, void (*poll)(void *arg), void *arg)
{
	MPI_Request request;

	(void)job;
	CALL(MPI_Ibarrier)(MPI_COMM_WORLD, &request);
	await(request, poll, arg);
}

static void allgather(struct launch_job *job, const void *mine, void *all, size_t len)
{
	MPI_Request request;

	if (len > INT_MAX) {
		launch_warn(job, "cannot gather %zu bytes from each rank under mpirun", len);
		launch_abort(job);
	}
	if (!len) {
		barrier(job, NULL, NULL);
		return;
	}
	CALL(MPI_Iallgather)
	(mine, (int)len, MPI_BYTE, all, (int)len, MPI_BYTE, MPI_COMM_WORLD, &request);
	await(request, NULL, NULL);
}

/*
 * MPICH 4.0's MPI_Finalize over UCX's TCP waits for an answer from each rank that it has sent to,
 * and then answers nobody.  So every rank sends to every other, and gives them time to return: a
 * rank then answers only from inside MPI_Finalize, after it has asked.
 */
static void prepare_to_finalize(struct launch_job *job)
{
	barrier(job, NULL, NULL);
#ifndef OPEN_MPI
	if (launch_local_ranks() == job->size)
		return;
	for (int distance = 1; distance < job->size; distance++) {
		int to = (job->rank + distance) % job->size;
		int from = (job->rank + job->size - distance) % job->size;
		MPI_Request requests[2];

		CALL(MPI_Irecv)(NULL, 0, MPI_BYTE, from, 0, MPI_COMM_WORLD, &requests[0]);
		CALL(MPI_Isend)(NULL, 0, MPI_BYTE, to, 0, MPI_COMM_WORLD, &requests[1]);
		await(requests[0], NULL, NULL);
		await(requests[1], NULL, NULL);
	}
	barrier(job, NULL, NULL);
	launch_sleep_ns(RETURN_NS);
#endif
}

static void end_late_rank(int signal)
{
	(void)signal;
	(void)!write(STDERR_FILENO, late_text, late_len);
	_exit(LAUNCH_EXIT_TIMEOUT);
}

static bool has_own_cpu(void)
{
	cpu_set_t cpus;

	return !sched_getaffinity(0, sizeof(cpus), &cpus) && CPU_COUNT(&cpus) == 1 &&
	       launch_local_ranks() <= sysconf(_SC_NPROCESSORS_ONLN);
}

static int run(const struct launch_attr *attr, launch_rank_fn fn, void *arg)
{
	struct launch_job job = { .backend = &BACKEND, .bound = has_own_cpu() };
	int level, status;

	library = dlopen(MPI_LIBRARY, RTLD_NOW | RTLD_GLOBAL);
	if (!library) {
		launch_warn(NULL, "started by mpirun, but cannot load its MPI: %s", dlerror());
		return EXIT_FAILURE;
	}

	late_len = snprintf(late_text, sizeof(late_text),
			    "a rank still ran at the time limit of %u s\n", attr->timeout);
	signal(SIGALRM, end_late_rank);
	alarm(attr->timeout);

	/* The MPI may be the first to start libfabric. */
	launch_default_provider_path();
	CALL(MPI_Init_thread)(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
	CALL(MPI_Comm_rank)(MPI_COMM_WORLD, &job.rank);
	CALL(MPI_Comm_size)(MPI_COMM_WORLD, &job.size);
	if (job.size != attr->ranks) {
		launch_warn(NULL,
			    MPI_LIBRARY " does not belong to this mpirun: see LD_LIBRARY_PATH");
		launch_abort(&job);
	}

	status = fn(&job, arg);
	if (status) {
		if (status != LAUNCH_EXIT_SKIP)
			launch_warn(NULL, "rank %d exited with status %d", job.rank, status);
		/* MPI_Finalize would wait for ranks that may be waiting for this one. */
		fflush(NULL);
		_exit(status);
	}
	prepare_to_finalize(&job);
	CALL(MPI_Finalize)();
	alarm(0);
	return 0;
}

const struct launch_backend BACKEND = { run, barrier, allgather };
