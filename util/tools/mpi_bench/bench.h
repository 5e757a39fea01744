/* A plain MPI program that times one case at a time: see fi_sched_mpi_bench(1). */
#ifndef BENCH_H
#define BENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#include <mpi.h>

struct bench;

/* How many blocks a buffer holds, and where those of a result come from. */
enum shape {
	SHAPE_NONE,
	SHAPE_SUM,
	SHAPE_TWO_SUMS, /* each call takes the next block of both buffers */
	SHAPE_MANY_SUMS,
	SHAPE_BCAST,
	SHAPE_ALLGATHER,
	SHAPE_ALLTOALL,
	SHAPE_SPACED, /* as alltoall, with two blocks for each rank */
	SHAPE_REDUCE_SCATTER,
	SHAPE_SHIFT,  /* one block, from the rank before */
	SHAPE_PIECES, /* PIECES blocks from that rank, scattered at both ends */
};

#define PIECES 100
#define MANY_SUMS 512

struct operation {
	const char *name;
	enum shape shape;
	void (*call)(struct bench *bench);
	/* What the caller does before it waits for the request that call left. */
	void (*meanwhile)(struct bench *bench);
	/* An element of the output, where the shape does not tell it.  NAN if it has no result. */
	double (*expected)(const struct bench *bench, int block, int index);
};

struct bench {
	int rank;
	int ranks;
	int ranks_on_host;
	double *in;
	double *out;
	size_t capacity; /* of each buffer, in doubles */
	int *counts;	 /* room for three arrays by rank */
	int generation;	 /* of the input: no two in a row have an element in common */
	int root;
	unsigned int calls; /* of those whose buffers or counts change */

	/* The current case */
	const struct operation *operation;
	int count; /* doubles in a block */
	bool rewrite;
	double seconds;
	double blocking_time; /* of its allreduce, once that is measured */
	MPI_Request request;
	MPI_Datatype type;
	MPI_Op op;
	void (*finish)(struct bench *bench); /* set by a first call that leaves more to free */
};

/* Seconds for each call, on the slowest rank. */
struct timing {
	double in_mpi;
	double total; /* with what the caller does meanwhile */
	/* For each call, between all hosts: TCP segments with data, and bytes with all headers. */
	double messages, bytes;
};

const struct operation *find_operation(const char *name);
void compute(size_t steps);

/*
 * Only the program of the contestant "sched" has this table.  Its operations take the place of
 * the plain MPI ones with the same names.  A NULL name ends it.
 */
extern const struct operation sched_operations[] __attribute__((weak));

/* A NULL name ends this too. */
extern const struct operation application_operations[];

void halo_in_place(struct bench *bench);
void halo_copied(struct bench *bench);

/* The plain MPI counterparts of patterns and halos. */
void shift_persistently(struct bench *bench);
void shift_as_messages(struct bench *bench);

/* The blocks of a result, and where each lies in its source's input and in the output. */
int output_blocks(const struct bench *bench);
size_t source_offset(const struct bench *bench, int block);
size_t output_offset(const struct bench *bench, int block);

void reserve_buffers(struct bench *bench);
void write_input(struct bench *bench);
void check_element(const struct bench *bench);
void check_result(const struct bench *bench);

struct timing time_operation(struct bench *bench);
double time_loop(struct bench *bench);
double process_age(void);
double memory_after_alltoall(struct bench *bench);

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Not MPI_Wtime, whose cost and resolution differ among the contestants. */
static inline double read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline int ring_neighbour(const struct bench *bench, int step)
{
	return (bench->rank + bench->ranks + step) % bench->ranks;
}

static inline double largest(double mine)
{
	double all;

	MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	return all;
}

#endif /* BENCH_H */
