/*
 * An ordinary MPI program, which knows nothing of libfabric.  Run over ofi_sched,
 * it makes an MPI library use most of what an endpoint offers.
 */
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

/* clients.sh looks for a message of this size in the provider's log. */
#define TELLTALE_BYTES 43212
#define MAX_COUNT (1 << 20)
#define MAX_RANKS 16

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

static int rank, size, next, previous;
static int out[MAX_COUNT], in[MAX_COUNT];

static void fail(const char *text, int line)
{
	fprintf(stderr, "rank %d, line %d: %s is false\n", rank, line, text);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static void fill(int count)
{
	for (int i = 0; i < count; i++) {
		out[i] = i + count + rank;
		in[i] = -1;
	}
}

static void expect(int count, int source)
{
	for (int i = 0; i < count; i++)
		CHECK(in[i] == i + count + source);
}

static void expect_message(const MPI_Status *status, int count, int source, int tag)
{
	int got;

	MPI_Get_count(status, MPI_INT, &got);
	CHECK(got == count && status->MPI_SOURCE == source && status->MPI_TAG == tag);
}

static void pass_on(int count)
{
	MPI_Status status;

	fill(count);
	MPI_Sendrecv(out, count, MPI_INT, next, 1, in, MAX_COUNT, MPI_INT, previous, 1,
		     MPI_COMM_WORLD, &status);
	expect_message(&status, count, previous, 1);
	expect(count, previous);
}

static void many_sizes(void)
{
	for (int count = 1; count < MAX_COUNT; count *= 2) {
		pass_on(count - 1);
		pass_on(count);
		pass_on(count + 1);
	}
	pass_on(TELLTALE_BYTES / sizeof(int));
}

static void wildcards(void)
{
	unsigned int seen = 0;
	MPI_Status status;

	fill(1000 * rank);
	if (rank) {
		MPI_Send(out, 1000 * rank, MPI_INT, 0, 10 + rank, MPI_COMM_WORLD);
		return;
	}
	for (int i = 1; i < size; i++) {
		int source;

		MPI_Recv(in, MAX_COUNT, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
			 &status);
		source = status.MPI_SOURCE;
		expect_message(&status, 1000 * source, source, 10 + source);
		expect(1000 * source, source);
		seen |= 1U << source;
	}
	CHECK(seen == (1U << size) - 2);
}

static void probe(int count)
{
	MPI_Message message;
	MPI_Request request;
	MPI_Status status;
	int found;

	fill(count);
	MPI_Isend(out, count, MPI_INT, next, 2, MPI_COMM_WORLD, &request);
	MPI_Probe(MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &status);
	expect_message(&status, count, previous, 2);

	MPI_Mprobe(previous, 2, MPI_COMM_WORLD, &message, &status);
	MPI_Iprobe(previous, 2, MPI_COMM_WORLD, &found, &status);
	CHECK(!found);
	MPI_Mrecv(in, count, MPI_INT, &message, &status);
	expect(count, previous);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Barrier(MPI_COMM_WORLD);
}

static void probes(void)
{
	probe(3);
	probe(MAX_COUNT);
}

static void cancel(void)
{
	MPI_Request request;
	MPI_Status status;
	int cancelled;

	MPI_Irecv(in, 1, MPI_INT, previous, 1, MPI_COMM_WORLD, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	MPI_Test_cancelled(&status, &cancelled);
	CHECK(cancelled);
	MPI_Barrier(MPI_COMM_WORLD);
	pass_on(1);
}

static void synchronous_send(void)
{
	MPI_Request request;
	int done;

	fill(10);
	MPI_Issend(out, 10, MPI_INT, next, 3, MPI_COMM_WORLD, &request);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	CHECK(!done);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Recv(in, 10, MPI_INT, previous, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	expect(10, previous);
}

static void strided_type(void)
{
	const int count = 50000;
	MPI_Datatype every_other;

	fill(2 * count);
	MPI_Type_vector(count, 1, 2, MPI_INT, &every_other);
	MPI_Type_commit(&every_other);
	MPI_Sendrecv(out, 1, every_other, next, 4, in, 1, every_other, previous, 4, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	for (int i = 0; i < 2 * count; i++)
		CHECK(in[i] == (i % 2 ? -1 : i + 2 * count + previous));
	MPI_Type_free(&every_other);
}

static void collectives(void)
{
	for (int count = 1; count <= MAX_COUNT / MAX_RANKS; count *= 16) {
		fill(count);
		MPI_Allreduce(out, in, count, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
		expect(count, size - 1);

		MPI_Bcast(rank == 1 ? out : in, count, MPI_INT, 1, MPI_COMM_WORLD);
		if (rank != 1)
			expect(count, 1);

		fill(count * size);
		MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
		for (int i = 0; i < count * size; i++)
			CHECK(in[i] == rank * count + i % count + count * size + i / count);
	}
}

static void one_sided(void)
{
	const int count = 100000;
	const int one = 1;
	MPI_Win window;
	int old;

	fill(count);
	in[count] = 0;
	MPI_Win_create(in, sizeof(in), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	MPI_Win_fence(0, window);
	MPI_Put(out, count, MPI_INT, next, 0, count, MPI_INT, window);
	MPI_Accumulate(&one, 1, MPI_INT, 0, count, 1, MPI_INT, MPI_SUM, window);
	MPI_Win_fence(0, window);
	expect(count, previous);
	MPI_Get(out, count, MPI_INT, rank ? 0 : next, 0, count, MPI_INT, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	CHECK(out[count - 1] == 2 * count - 1 + (rank ? size - 1 : 0));

	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	MPI_Fetch_and_op(&one, &old, MPI_INT, 0, count, MPI_SUM, window);
	MPI_Win_unlock(0, window);
	CHECK(old >= size && old < 2 * size);
	MPI_Win_free(&window);
	CHECK(rank || in[count] == 2 * size);
}

int main(int argc, char **argv)
{
	static void (*const steps[])(void) = { many_sizes,  wildcards,	      probes,
					       cancel,	    synchronous_send, strided_type,
					       collectives, one_sided };

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	CHECK(size >= 2 && size <= MAX_RANKS);
	next = (rank + 1) % size;
	previous = (rank + size - 1) % size;

	for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++) {
		steps[i]();
		MPI_Barrier(MPI_COMM_WORLD);
	}
	MPI_Finalize();
	return EXIT_SUCCESS;
}
