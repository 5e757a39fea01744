/* What a plain MPI program does in place of a pattern. */
#include "bench.h"

static MPI_Request requests[2 * PIECES];

static void free_requests(struct bench *b)
{
	(void)b;
	MPI_Request_free(&requests[0]);
	MPI_Request_free(&requests[1]);
}

void shift_persistently(struct bench *b)
{
	if (!b->finish) {
		MPI_Recv_init(b->out, b->count, MPI_DOUBLE, ring_neighbour(b, -1), 0,
			      MPI_COMM_WORLD, &requests[0]);
		MPI_Send_init(b->in, b->count, MPI_DOUBLE, ring_neighbour(b, 1), 0, MPI_COMM_WORLD,
			      &requests[1]);
		b->finish = free_requests;
	}
	MPI_Startall(2, requests);
	/* NOLINTNEXTLINE(*MPI-Checker): it does not know of persistent requests */
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

void shift_as_messages(struct bench *b)
{
	int source = ring_neighbour(b, -1), target = ring_neighbour(b, 1);
	int blocks = output_blocks(b);

	for (int i = 0; i < blocks; i++)
		MPI_Irecv(b->out + output_offset(b, i), b->count, MPI_DOUBLE, source, 0,
			  MPI_COMM_WORLD, &requests[i]);
	for (int i = 0; i < blocks; i++)
		MPI_Isend(b->in + source_offset(b, i), b->count, MPI_DOUBLE, target, 0,
			  MPI_COMM_WORLD, &requests[blocks + i]);
	/* NOLINTNEXTLINE(*MPI-Checker): it takes the whole array, whatever the count */
	MPI_Waitall(2 * blocks, requests, MPI_STATUSES_IGNORE);
}
