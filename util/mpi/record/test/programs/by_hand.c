/* Collectives that are written with sends and receives, and things that only look like them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mpi.h>

#define BLOCK 16
#define MOST_RANKS 16
#define WORLD MPI_COMM_WORLD

static int rank, size;
static int one[BLOCK], all[MOST_RANKS][BLOCK], other[MOST_RANKS][BLOCK];

static void fill(int *block, int step, int which)
{
	for (int i = 0; i < BLOCK; i++)
		block[i] = ((step * MOST_RANKS + rank) * MOST_RANKS + which) * BLOCK + i;
}

static void receive(void *block, int from, MPI_Comm comm)
{
	MPI_Recv(block, BLOCK, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE);
}

static void linear_bcast(int step)
{
	if (rank)
		receive(one, 0, WORLD);
	else
		fill(one, step, 0);
	for (int peer = 1; !rank && peer < size; peer++)
		MPI_Send(one, BLOCK, MPI_INT, peer, 0, WORLD);
}

/* The root moves, and each rank takes the message from whoever has it. */
static void tree_bcast(int step)
{
	int root = step % size, place = (rank + size - root) % size;

	if (place)
		MPI_Recv(one, BLOCK, MPI_INT, MPI_ANY_SOURCE, step, WORLD, MPI_STATUS_IGNORE);
	else
		fill(one, step, 0);
	for (int child = 2 * place + 1; child <= 2 * place + 2 && child < size; child++)
		MPI_Send(one, BLOCK, MPI_INT, (child + root) % size, step, WORLD);
}

/* Over `count` ranks from `first` on.  The rank `changer` alters a byte before it passes it on. */
static void chain(int step, MPI_Comm comm, int first, int count, int changer)
{
	int own;

	MPI_Comm_rank(comm, &own);
	if (own > first)
		receive(one, own - 1, comm);
	else
		fill(one, step, 0);
	one[BLOCK - 1] += own == changer;
	if (own + 1 < first + count)
		MPI_Send(one, BLOCK, MPI_INT, own + 1, 0, comm);
}

static void near_miss(int step)
{
	chain(step, WORLD, 0, size, size / 2);
}

static void late_near_miss(int step)
{
	chain(step, WORLD, 0, size, size - 2);
}

/* Two communicators, each in reverse. */
static void split_bcast(int step)
{
	MPI_Comm half;

	MPI_Comm_split(WORLD, rank % 2, -rank, &half);
	chain(step, half, 0, size / 2, -1);
	MPI_Comm_free(&half);
}

static void row_bcast(int step)
{
	chain(step, WORLD, rank - rank % (size / 2), size / 2, -1);
}

static void column_bcast(int step)
{
	MPI_Datatype column;
	MPI_Request request;

	MPI_Type_vector(MOST_RANKS, 1, BLOCK, MPI_INT, &column);
	MPI_Type_commit(&column);
	if (rank) {
		MPI_Irecv(all, 1, column, rank - 1, 0, WORLD, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	} else {
		fill(all[0], step, 0);
	}
	/* That is between the column's elements. */
	all[0][1]++;
	if (rank + 1 < size)
		MPI_Send(all, 1, column, rank + 1, 0, WORLD);
	MPI_Type_free(&column);
}

/* Each step's row lies behind the last. */
static void matrix_bcast(int step)
{
	int *row = all[step % MOST_RANKS];

	if (rank)
		receive(row, 0, WORLD);
	else
		fill(row, step, 0);
	for (int peer = 1; !rank && peer < size; peer++)
		MPI_Send(row, BLOCK, MPI_INT, peer, 0, WORLD);
}

/* In the order of arrival, around the root's own block. */
static void gather(int step)
{
	MPI_Status status;

	fill(one, step, 0);
	if (rank != 2)
		MPI_Send(one, BLOCK, MPI_INT, 2, step, WORLD);
	for (int i = 1; rank == 2 && i < size; i++) {
		MPI_Probe(MPI_ANY_SOURCE, step, WORLD, &status);
		MPI_Recv(all[status.MPI_SOURCE], BLOCK, MPI_INT, status.MPI_SOURCE, step, WORLD,
			 &status);
	}
}

static void scatter(int step)
{
	if (rank)
		receive(one, 0, WORLD);
	for (int peer = 1; !rank && peer < size; peer++) {
		fill(all[peer], step, peer);
		MPI_Send(all[peer], BLOCK, MPI_INT, peer, 0, WORLD);
	}
}

static void ring_allgather(int step)
{
	fill(all[rank], step, 0);
	for (int hop = 0; hop < size - 1; hop++)
		MPI_Sendrecv(all[(rank + size - hop) % size], BLOCK, MPI_INT, (rank + 1) % size, 0,
			     all[(rank + size - hop - 1) % size], BLOCK, MPI_INT,
			     (rank + size - 1) % size, 0, WORLD, MPI_STATUS_IGNORE);
}

/* All but the root get their own blocks back. */
static void through_root(int step)
{
	fill(all[rank], step, 0);
	for (int peer = 1; !rank && peer < size; peer++)
		receive(all[peer], peer, WORLD);
	for (int peer = 1; !rank && peer < size; peer++)
		MPI_Send(all, size * BLOCK, MPI_INT, peer, 0, WORLD);
	if (!rank)
		return;
	MPI_Send(all[rank], BLOCK, MPI_INT, 0, 0, WORLD);
	MPI_Recv(all, size * BLOCK, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void pipelined_bcast(int step)
{
	chain(step, WORLD, 0, size, -1);
}

/* A receive for a last message is open all the while. */
static void until_told(int step)
{
	MPI_Request request;

	MPI_Irecv(NULL, 0, MPI_INT, (rank + size - 1) % size, 1, WORLD, &request);
	linear_bcast(step);
	MPI_Barrier(WORLD);
	MPI_Send(NULL, 0, MPI_INT, (rank + 1) % size, 1, WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void alltoall(int step)
{
	MPI_Request requests[MOST_RANKS][2];

	for (int peer = 0; peer < size; peer++) {
		int there = peer == rank ? MPI_PROC_NULL : peer;

		fill(all[peer], step, peer);
		MPI_Irecv(other[peer], BLOCK, MPI_INT, there, 0, WORLD, &requests[peer][0]);
		MPI_Isend(all[peer], BLOCK, MPI_INT, there, 0, WORLD, &requests[peer][1]);
	}
	MPI_Waitall(2 * size, requests[0], MPI_STATUSES_IGNORE);
}

static void barrier(int step)
{
	(void)step;
	for (int distance = 1; distance < size; distance *= 2)
		MPI_Sendrecv(NULL, 0, MPI_INT, (rank + distance) % size, 0, NULL, 0, MPI_INT,
			     (rank + size - distance) % size, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Both neighbours get the same bytes. */
static void halo(int step)
{
	fill(all[1], step, 0);
	for (int side = 0; side <= 2; side += 2)
		MPI_Sendrecv(all[1], BLOCK, MPI_INT, (rank + size + side - 1) % size, 0, all[side],
			     BLOCK, MPI_INT, (rank + size + 1 - side) % size, 0, WORLD,
			     MPI_STATUS_IGNORE);
}

static void real_collectives(int step)
{
	fill(one, step, 0);
	MPI_Bcast(one, BLOCK, MPI_INT, 0, WORLD);
	MPI_Barrier(WORLD);
}

#define CASE(name)          \
	{                   \
#name, name \
	}

static const struct {
	const char *name;
	void (*step)(int step);
} cases[] = {
	CASE(linear_bcast),    CASE(tree_bcast), CASE(near_miss),	 CASE(late_near_miss),
	CASE(split_bcast),     CASE(row_bcast),	 CASE(column_bcast),	 CASE(matrix_bcast),
	CASE(gather),	       CASE(scatter),	 CASE(ring_allgather),	 CASE(alltoall),
	CASE(barrier),	       CASE(halo),	 CASE(real_collectives), CASE(through_root),
	CASE(pipelined_bcast), CASE(until_told),
};

/* Usage: by_hand STEPS CASE...  MPI_Pcontrol marks the middle third of the steps. */
int main(int argc, char **argv)
{
	int steps = (int)strtol(argv[1], NULL, 10);

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	for (int arg = 2; arg < argc; arg++) {
		size_t i = 0;

		while (strcmp(cases[i].name, argv[arg]))
			i++;
		for (int step = 0; step < steps; step++) {
			/* The ranks differ by a step, so the part cuts through messages. */
			MPI_Pcontrol(step >= steps / 3 + rank % 2 && step < 2 * steps / 3);
			cases[i].step(step);
		}
		MPI_Barrier(WORLD);
	}
	MPI_Finalize();
	if (!rank)
		puts("done");
	return 0;
}
