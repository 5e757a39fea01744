/* What the tests of mpix_halo(3) share. */
#ifndef HALO_TEST_RING_H
#define HALO_TEST_RING_H

#include <mpix_halo.h>

#include "util/mpi/test/test.h"

#define LEFT ((rank + size - 1) % size)
#define RIGHT ((rank + 1) % size)

extern const struct test data_tests[], error_tests[], thread_tests[], scenarios[];

/* The code is an error whose string matches the extended expression; or success, with NULL. */
void check_code(const char *file, int line, int code, const char *pattern);

#define OK(call) check_code(__FILE__, __LINE__, call, NULL)
#define REFUSED(call, pattern)                                       \
	(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), \
	 check_code(__FILE__, __LINE__, call, pattern))

/* Ints that depend on the rank, a key and their place. */
int value_at(int of_rank, int key, int i);
void fill(int *data, int count, int key);
bool holds(const int *data, int count, int of_rank, int key);

int *alloc_shared(int count, MPI_Comm comm);
/* As the MPI library sees it.  It can be asked once there has been an allocation. */
bool is_on_my_host(int world_rank);

/* Each makes a cell and binds it.  A remote cell is called "ghost". */
MPI_Halo add_local(MPI_Halo_ex ex, const char *name, MPI_Datatype type, int count);
MPI_Halo add_remote(MPI_Halo_ex ex, int owner, const char *name, MPI_Datatype type, int count);

void exchange(MPI_Halo_ex ex);
int *get(MPI_Halo cell);
size_t ghost_size(MPI_Halo_ex ex);

/* A one-way ring, not yet committed, in which `ghost` is the left neighbour's `edge`. */
struct ring {
	MPI_Halo_ex ex;
	MPI_Halo edge;
	MPI_Halo ghost;
};

struct ring ring_open(int count);
/* On a duplicate of the world. */
struct ring ring_open_on(MPI_Comm comm, int count);

/* Frees the exchange, and the cells that this thread has added since the last time. */
void finish(MPI_Halo_ex ex);

#endif /* HALO_TEST_RING_H */
