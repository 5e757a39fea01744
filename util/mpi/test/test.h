/*
 * Tests of the MPI layer.  This is a plain MPI program, which layer.sh runs under fi_sched_exec.
 * Calls through LIBRARY go to the MPI library alone, and are the reference.
 */
#ifndef MPI_TEST_H
#define MPI_TEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <mpi.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#include "fabtests/common/basics.h"
#include "fabtests/common/check.h"

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#define PERSISTENT(name) MPIX_##name##_init
#else
#define PERSISTENT(name) MPI_##name##_init
#endif

#define LIBRARY(name) ((__typeof__(&PMPI_##name))library_symbol("PMPI_" #name))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define MAX_RANKS 16

/* Every rank of the world runs a test.  A suite ends with an empty one. */
struct test {
	const char *name;
	void (*run)(void);
};

#define TEST(function)              \
	{                           \
#function, function \
	}

/* A program that links main.c defines these, and ends them with an empty one. */
extern const struct suite {
	const char *name;
	const struct test *tests;
} suites[];

extern int rank, size;
extern bool quick;
extern uint64_t first_seed;
extern char *program;

void *library_symbol(const char *name);

/* Zeroed, and never NULL. */
void *allocate(size_t bytes);

/* The first ranks of the world, or MPI_COMM_NULL on the others.  The world must have as many. */
MPI_Comm first_ranks(int count);

/* A periodic grid of one dimension, over the same ranks. */
MPI_Comm ring_of(MPI_Comm comm);

/* The sum of 1 to size, which is what an allreduce of rank + 1 gives. */
int world_sum(void);

/* Checks an allreduce, which shows that the communicator works. */
void check_allreduce(MPI_Comm comm);

int class_of(int error);

void pause_for(int milliseconds);

#endif
