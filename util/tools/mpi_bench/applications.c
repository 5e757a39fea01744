/* Calls as applications make them: with moving roots, changing counts, datatypes and own ops. */
#include <math.h>
#include <sys/param.h>

#include "bench.h"

#define VECTOR_BLOCK 8 /* doubles, with as many between two blocks */
#define COUNT_CYCLE 97

static double input(const struct bench *b, int rank, size_t index)
{
	return (rank + 1.0) * ((double)index + b->generation);
}

static double sum_of_first(const struct bench *b, int ranks, size_t index)
{
	return input(b, 0, index) * ranks * (ranks + 1) / 2;
}

static int next_root(struct bench *b)
{
	return b->root = (b->root + 1) % b->ranks;
}

static void gather(struct bench *b)
{
	MPI_Gather(b->in, b->count, MPI_DOUBLE, b->out, b->count, MPI_DOUBLE, next_root(b),
		   MPI_COMM_WORLD);
}

static double gathered(const struct bench *b, int block, int i)
{
	return b->rank == b->root ? input(b, block, i) : NAN;
}

static void scatter(struct bench *b)
{
	MPI_Scatter(b->in, b->count, MPI_DOUBLE, b->out, b->count, MPI_DOUBLE, next_root(b),
		    MPI_COMM_WORLD);
}

static double scattered(const struct bench *b, int block, int i)
{
	return input(b, b->root, (size_t)(b->rank + block) * b->count + i);
}

static void reduce(struct bench *b)
{
	MPI_Reduce(b->in, b->out, b->count, MPI_DOUBLE, MPI_SUM, next_root(b), MPI_COMM_WORLD);
}

static double reduced(const struct bench *b, int block, int i)
{
	return b->rank == b->root && !block ? sum_of_first(b, b->ranks, i) : NAN;
}

static void scan(struct bench *b)
{
	MPI_Scan(b->in, b->out, b->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static double scanned(const struct bench *b, int block, int i)
{
	return block ? NAN : sum_of_first(b, b->rank + 1, i);
}

static void free_type(struct bench *b)
{
	MPI_Type_free(&b->type);
}

static void alltoall_of_vectors(struct bench *b)
{
	if (!b->finish) {
		int length = MIN(b->count, VECTOR_BLOCK);
		MPI_Datatype vector;

		MPI_Type_vector(b->count / length, length, 2 * length, MPI_DOUBLE, &vector);
		MPI_Type_create_resized(vector, 0, 2 * (MPI_Aint)sizeof(double) * b->count,
					&b->type);
		MPI_Type_commit(&b->type);
		MPI_Type_free(&vector);
		b->finish = free_type;
	}
	MPI_Alltoall(b->in, 1, b->type, b->out, 1, b->type, MPI_COMM_WORLD);
}

static double vector_element(const struct bench *b, int block, int i)
{
	size_t length = MIN(b->count, VECTOR_BLOCK), at = (size_t)(block % 2) * b->count + i;

	if (at / length % 2 || at / length / 2 >= b->count / length)
		return NAN;
	return input(b, block / 2, 2 * (size_t)b->rank * b->count + at);
}

/* Every second double stands for an index. */
static void maxloc(struct bench *b)
{
	MPI_Allreduce(b->in, b->out, (b->count + 1) / 2, MPI_DOUBLE_INT, MPI_MAXLOC,
		      MPI_COMM_WORLD);
}

static double largest_value(const struct bench *b, int block, int i)
{
	return block || i % 2 ? NAN : input(b, b->ranks - 1, i);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the type */
static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
	(void)type;
	for (int i = 0; i < *count; i++)
		((double *)inout)[i] += ((const double *)in)[i];
}

static void free_op(struct bench *b)
{
	MPI_Op_free(&b->op);
}

static MPI_Op own_sum(struct bench *b)
{
	if (!b->finish)
		MPI_Op_create(add, true, &b->op);
	b->finish = free_op;
	return b->op;
}

static void user_op(struct bench *b)
{
	MPI_Allreduce(b->in, b->out, b->count, MPI_DOUBLE, own_sum(b), MPI_COMM_WORLD);
}

static void nonblocking_user_op(struct bench *b)
{
	MPI_Iallreduce(b->in, b->out, b->count, MPI_DOUBLE, own_sum(b), MPI_COMM_WORLD,
		       &b->request);
	MPI_Wait(&b->request, MPI_STATUS_IGNORE);
}

/* From half of a block to all of it, and another at each call. */
static int changing_count(const struct bench *b, int from, int to)
{
	unsigned int step = (37 * b->calls + 11 * from + 5 * to) % COUNT_CYCLE;

	return b->count - (int)((size_t)b->count * step / (2 * COUNT_CYCLE));
}

static void changing_alltoallv(struct bench *b)
{
	int *sent = b->counts, *received = sent + b->ranks, *displs = received + b->ranks;

	b->calls++;
	for (int peer = 0; peer < b->ranks; peer++) {
		sent[peer] = changing_count(b, b->rank, peer);
		received[peer] = changing_count(b, peer, b->rank);
		displs[peer] = peer * b->count;
	}
	MPI_Alltoallv(b->in, sent, displs, MPI_DOUBLE, b->out, received, displs, MPI_DOUBLE,
		      MPI_COMM_WORLD);
}

static double exchanged(const struct bench *b, int block, int i)
{
	if (i >= changing_count(b, block, b->rank))
		return NAN;
	return input(b, block, (size_t)b->rank * b->count + i);
}

static void changing_allreduce(struct bench *b)
{
	b->calls++;
	MPI_Allreduce(b->in, b->out, changing_count(b, 0, 0), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static double partly_summed(const struct bench *b, int block, int i)
{
	return block || i >= changing_count(b, 0, 0) ? NAN : sum_of_first(b, b->ranks, i);
}

static void split_and_use(struct bench *b)
{
	MPI_Comm comm;

	MPI_Comm_split(MPI_COMM_WORLD, 0, -b->rank, &comm);
	MPI_Allreduce(b->in, b->out, b->count, MPI_DOUBLE, MPI_SUM, comm);
	MPI_Comm_free(&comm);
}

/* As a solver's step: a block goes round the ring while one number is summed. */
static void allreduce_beside_messages(struct bench *b)
{
	MPI_Request requests[2];
	MPI_Status statuses[2];

	MPI_Irecv(b->out + b->count, b->count, MPI_DOUBLE, ring_neighbour(b, -1), 0, MPI_COMM_WORLD,
		  &requests[0]);
	MPI_Isend(b->in, b->count, MPI_DOUBLE, ring_neighbour(b, 1), 0, MPI_COMM_WORLD,
		  &requests[1]);
	MPI_Allreduce(b->in, b->out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	MPI_Waitall(2, requests, statuses);
}

static double sum_and_message(const struct bench *b, int block, int i)
{
	if (block == 1)
		return input(b, ring_neighbour(b, -1), i);
	return block || i ? NAN : sum_of_first(b, b->ranks, 0);
}

const struct operation application_operations[] = {
	{ "gather", SHAPE_ALLGATHER, gather, .expected = gathered },
	{ "scatter", SHAPE_REDUCE_SCATTER, scatter, .expected = scattered },
	{ "reduce", SHAPE_SUM, reduce, .expected = reduced },
	{ "scan", SHAPE_SUM, scan, .expected = scanned },
	{ "vector", SHAPE_SPACED, alltoall_of_vectors, .expected = vector_element },
	{ "maxloc", SHAPE_SUM, maxloc, .expected = largest_value },
	{ "user_op", SHAPE_SUM, .call = user_op },
	{ "iuser_op", SHAPE_SUM, .call = nonblocking_user_op },
	{ "alltoallv", SHAPE_ALLTOALL, changing_alltoallv, .expected = exchanged },
	{ "resizing", SHAPE_SUM, changing_allreduce, .expected = partly_summed },
	{ "split", SHAPE_SUM, .call = split_and_use },
	{ "beside", SHAPE_ALLGATHER, allreduce_beside_messages, .expected = sum_and_message },
	{ 0 },
};
