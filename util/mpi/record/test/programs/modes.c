/* Every way to send, receive and wait, and every collective.  Each message has its own tag. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

#define WORLD MPI_COMM_WORLD
#define MOST_RANKS 8
#define ANY MPI_ANY_SOURCE

/* NOLINTBEGIN(*MPI-Checker): it knows only MPI_Wait and MPI_Waitall */

static int rank, size, next, last;
static int out[4 * MOST_RANKS * MOST_RANKS], in[4 * MOST_RANKS * MOST_RANKS];

static void blocking(void)
{
	static char room[4096];
	MPI_Request request;
	MPI_Status status;

	MPI_Buffer_attach(room, sizeof(room));
	MPI_Bsend(out, 1, MPI_INT, next, 1, WORLD);
	MPI_Recv(out, 8, MPI_INT, ANY, MPI_ANY_TAG, WORLD, &status);
	if (status.MPI_SOURCE != last || status.MPI_TAG != 1)
		abort();
	MPI_Irecv(in, 8, MPI_INT, ANY, 2, WORLD, &request);
	MPI_Ssend(out, 2, MPI_INT, next, 2, WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Irecv(in, 8, MPI_INT, last, 3, WORLD, &request);
	MPI_Barrier(WORLD);
	MPI_Rsend(out, 3, MPI_INT, next, 3, WORLD);
	for (int done = 0; !done;)
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	MPI_Sendrecv_replace(out, 4, MPI_INT, next, 4, last, 4, WORLD, MPI_STATUS_IGNORE);
	MPI_Sendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 5, in, 1, MPI_INT, MPI_PROC_NULL, 5, WORLD,
		     MPI_STATUS_IGNORE);
}

static void start_four(int tag, MPI_Request *requests)
{
	MPI_Irecv(in, 8, MPI_INT, ANY, tag, WORLD, &requests[0]);
	MPI_Irecv(in + 8, 8, MPI_INT, ANY, tag, WORLD, &requests[1]);
	MPI_Isend(out, 1, MPI_INT, next, tag, WORLD, &requests[2]);
	MPI_Isend(out + 1, 2, MPI_INT, next, tag, WORLD, &requests[3]);
}

static void waits(void)
{
	MPI_Request requests[4];
	int indices[4], count, done;

	start_four(10, requests);
	for (count = 0; count != MPI_UNDEFINED;)
		MPI_Waitany(4, requests, &count, MPI_STATUS_IGNORE);
	start_four(11, requests);
	for (count = 0; count != MPI_UNDEFINED;)
		MPI_Waitsome(4, requests, &count, indices, MPI_STATUSES_IGNORE);
	start_four(12, requests);
	for (count = 0; count != MPI_UNDEFINED;)
		MPI_Testsome(4, requests, &count, indices, MPI_STATUSES_IGNORE);
	start_four(13, requests);
	for (done = 0; !done || count != MPI_UNDEFINED;)
		MPI_Testany(4, requests, &count, &done, MPI_STATUS_IGNORE);
	start_four(14, requests);
	for (done = 0; !done;)
		MPI_Testall(4, requests, &done, MPI_STATUSES_IGNORE);

	MPI_Irecv(in, 8, MPI_INT, ANY, 15, WORLD, &requests[0]);
	MPI_Cancel(&requests[0]);
	MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
	MPI_Isend(out, 1, MPI_INT, next, 16, WORLD, &requests[0]);
	MPI_Request_free(&requests[0]);
	MPI_Recv(in, 1, MPI_INT, last, 16, WORLD, MPI_STATUS_IGNORE);
	MPI_Barrier(WORLD);
}

/* Small sends share a handle.  The wait for the second must not pass for that of the first. */
static void waits_out_of_order(void)
{
	MPI_Request requests[2];

	MPI_Isend(out, 1, MPI_INT, next, 17, WORLD, &requests[0]);
	MPI_Isend(out + 1, 1, MPI_INT, next, 18, WORLD, &requests[1]);
	MPI_Recv(in, 1, MPI_INT, last, 18, WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
	MPI_Recv(in, 1, MPI_INT, last, 17, WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

/* The first takes no message.  The second is left out, and must not pass its own on. */
static void freed_receive(void)
{
	MPI_Request request;

	MPI_Irecv(in, 8, MPI_INT, last, 19, WORLD, &request);
	MPI_Cancel(&request);
	MPI_Request_free(&request);
	MPI_Irecv(in, 8, MPI_INT, last, 19, WORLD, &request);
	MPI_Request_free(&request);
	MPI_Barrier(WORLD);
	MPI_Ssend(out, 1, MPI_INT, next, 19, WORLD);
	MPI_Sendrecv(out, 2, MPI_INT, next, 19, in + 8, 8, MPI_INT, last, 19, WORLD,
		     MPI_STATUS_IGNORE);
}

static void persistent(void)
{
	MPI_Request requests[3];
	MPI_Datatype pair;

	MPI_Type_vector(2, 1, 2, MPI_INT, &pair);
	MPI_Type_commit(&pair);
	MPI_Recv_init(in, 1, pair, ANY, 20, WORLD, &requests[0]);
	MPI_Ssend_init(out, 1, pair, next, 20, WORLD, &requests[1]);
	MPI_Type_free(&pair);
	MPI_Allreduce_init(out + 8, in + 8, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
			   &requests[2]);
	for (int i = 0; i < 3; i++) {
		MPI_Startall(3, requests);
		MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
	}
	for (int i = 0; i < 3; i++)
		MPI_Request_free(&requests[i]);
}

/* The two are received in the other order. */
static void matched(void)
{
	MPI_Request requests[3];
	MPI_Message first, second;

	MPI_Issend(out, 1, MPI_INT, next, 30, WORLD, &requests[0]);
	MPI_Isend(out + 1, 2, MPI_INT, next, 30, WORLD, &requests[1]);
	MPI_Mprobe(ANY, 30, WORLD, &first, MPI_STATUS_IGNORE);
	for (int found = 0; !found;)
		MPI_Improbe(ANY, 30, WORLD, &found, &second, MPI_STATUS_IGNORE);
	MPI_Mrecv(in, 8, MPI_INT, &second, MPI_STATUS_IGNORE);
	MPI_Imrecv(in + 8, 8, MPI_INT, &first, &requests[2]);
	MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

/* One tag on two communicators is received in the other order. */
static void communicators(void)
{
	MPI_Comm twin, half, across;
	MPI_Request requests[2];

	MPI_Comm_idup(WORLD, &twin, &requests[0]);
	MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
	MPI_Isend(out, 1, MPI_INT, next, 40, WORLD, &requests[0]);
	MPI_Isend(out + 1, 2, MPI_INT, next, 40, twin, &requests[1]);
	MPI_Recv(in, 8, MPI_INT, last, 40, twin, MPI_STATUS_IGNORE);
	MPI_Recv(in, 8, MPI_INT, last, 40, WORLD, MPI_STATUS_IGNORE);
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
	MPI_Comm_split(twin, rank % 2, 0, &half);
	MPI_Intercomm_create(half, 0, twin, !(rank % 2), 41, &across);
	MPI_Sendrecv(out, 1, MPI_INT, rank / 2, 42, in, 1, MPI_INT, ANY, 42, across,
		     MPI_STATUS_IGNORE);
	MPI_Barrier(across);
	MPI_Comm_free(&across);
	MPI_Comm_free(&half);
	MPI_Comm_free(&twin);
}

/* Those of different parents may be made in any order. */
static void duplicates(void)
{
	MPI_Comm parents[2] = { WORLD }, children[2];
	MPI_Request requests[2];

	MPI_Comm_dup(WORLD, &parents[1]);
	for (int i = 0; i < 2; i++)
		MPI_Comm_idup(parents[(i + rank) % 2], &children[(i + rank) % 2], &requests[i]);
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
	for (int i = 0; i < 2; i++) {
		MPI_Sendrecv(out, i + 1, MPI_INT, next, 43, in, 8, MPI_INT, last, 43, children[i],
			     MPI_STATUS_IGNORE);
		MPI_Comm_free(&children[i]);
	}
	MPI_Comm_free(&parents[1]);
}

static void collectives(void)
{
	int counts[MOST_RANKS], places[MOST_RANKS], mixed[MOST_RANKS], bytes[MOST_RANKS];
	MPI_Datatype types[MOST_RANKS];
	MPI_Request requests[2];
	MPI_Comm line;

	for (int i = 0; i < size; i++) {
		counts[i] = i + 1;
		mixed[i] = (i + rank) % 3;
		places[i] = i * MOST_RANKS;
		bytes[i] = places[i] * (int)sizeof(int);
		types[i] = MPI_INT;
	}
	MPI_Ibcast(out, 3, MPI_INT, 1, WORLD, &requests[0]);
	MPI_Ireduce(out + 8, in, 3, MPI_INT, MPI_SUM, 2, WORLD, &requests[1]);
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
	MPI_Gather(rank == 1 ? MPI_IN_PLACE : out, rank == 1 ? 0 : 2, MPI_INT, in,
		   rank == 1 ? 2 : 0, MPI_INT, 1, WORLD);
	MPI_Gatherv(out, rank + 1, MPI_INT, in, rank ? NULL : counts, places, MPI_INT, 0, WORLD);
	MPI_Scatter(out, rank ? 0 : 2, MPI_INT, in, 2, MPI_INT, 0, WORLD);
	MPI_Scatterv(out, rank ? NULL : counts, places, MPI_INT, in, rank + 1, MPI_INT, 0, WORLD);
	MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD);
	MPI_Allgatherv(out, rank + 1, MPI_INT, in, counts, places, MPI_INT, WORLD);
	MPI_Alltoall(out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
	MPI_Alltoallv(out, mixed, places, MPI_INT, in, mixed, places, MPI_INT, WORLD);
	MPI_Alltoallw(out, mixed, bytes, types, in, mixed, bytes, types, WORLD);
	MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
	MPI_Reduce_scatter_block(out, in, 2, MPI_INT, MPI_SUM, WORLD);
	MPI_Scan(out, in, 2, MPI_INT, MPI_SUM, WORLD);
	MPI_Exscan(out, in, 2, MPI_INT, MPI_SUM, WORLD);
	MPI_Cart_create(WORLD, 1, &size, &(int){ 0 }, 0, &line);
	MPI_Neighbor_allgather(out, 2, MPI_INT, in, 2, MPI_INT, line);
	MPI_Neighbor_alltoallv(out, (int[]){ 1, 2 }, places, MPI_INT, in, (int[]){ 2, 1 }, places,
			       MPI_INT, line);
	MPI_Comm_free(&line);
}

static void *receive_for_thread(void *count)
{
	for (int i = 0; i < *(int *)count; i++)
		MPI_Recv(in, 1, MPI_INT, last, 50, WORLD, MPI_STATUS_IGNORE);
	return NULL;
}

static void threads(void)
{
	pthread_t thread;
	int count = 20;

	pthread_create(&thread, NULL, receive_for_thread, &count);
	for (int i = 0; i < count; i++)
		MPI_Ssend(out, 1, MPI_INT, next, 50, WORLD);
	pthread_join(thread, NULL);
}

/* NOLINTEND(*MPI-Checker) */

/* Usage: modes [exit|abort|kill|free], on an even number of ranks. */
int main(int argc, char **argv)
{
	const char *ending = argc > 1 ? argv[1] : "";
	int level;

	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	next = (rank + 1) % size;
	last = (rank + size - 1) % size;
	MPI_Barrier(WORLD);
	if (!rank && !strcmp(ending, "exit"))
		exit(3);
	if (!rank && !strcmp(ending, "abort"))
		MPI_Abort(WORLD, 3);
	if (!rank && !strcmp(ending, "kill"))
		raise(SIGKILL);
	/* Rank 0 computes for a known time. */
	usleep(rank ? 0 : 200000);
	blocking();
	waits();
	waits_out_of_order();
	if (!strcmp(ending, "free"))
		freed_receive();
	persistent();
	matched();
	communicators();
	duplicates();
	collectives();
	threads();
	MPI_Finalize();
	return 0;
}
