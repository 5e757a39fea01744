/* Many communicators, many sizes, and many bytes. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "invoke.h"
#include "types.h"

/* Less than one small allocation for each round of the full tests. */
#define FLAT_BYTES (128 << 10)

size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static long heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return (long)(__sanitizer_get_current_allocated_bytes ?
			      __sanitizer_get_current_allocated_bytes() :
			      heap.uordblks + heap.hblkhd);
}

/* MPICH 5 takes 1 MiB for the first message that comes before its receive. */
static void receive_one_early(void)
{
	int from = (rank + size - 1) % size, word;
	MPI_Request request;

	MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &request);
	MPI_Probe(from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Recv(&word, 1, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The first rounds fill the pools and caches. */
static void check_flat(void (*round)(int number), int warm_up, int rounds)
{
	long before = 0, growth;

	receive_one_early();
	for (int i = 0; i < rounds; i++) {
		if (i == warm_up)
			before = heap_bytes();
		round(i);
	}
	growth = heap_bytes() - before;
	if (growth > FLAT_BYTES)
		FAIL("the heap grew by %ld bytes in %d rounds", growth, rounds - warm_up);
}

static void use_new_communicator(int number)
{
	struct call barrier = call_of_ints(collective_named("Barrier"), NULL, NULL, 0);

	if (number % 2)
		MPI_Comm_dup(MPI_COMM_WORLD, &barrier.comm);
	else
		MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &barrier.comm);
	check_allreduce(barrier.comm);
	invoke_and_wait(&barrier, number % NUM_FORMS);
	MPI_Comm_free(&barrier.comm);
}

static void ten_thousand_communicators(void)
{
	check_flat(use_new_communicator, 200, quick ? 1000 : 10000);
}

/* The sizes stay close, so that the cache's entries weigh about the same. */
static void use_new_size(int number)
{
	static char out[2 * 128], in[MAX_RANKS * 2 * 128];
	struct call call = call_of_ints(collective_named("Allgatherv"), (int *)out, (int *)in, 0);

	call.send.type = call.recv.type = MPI_CHAR;
	for (int i = 0; i < size; i++) {
		call.recv.counts[i] = 1 + (i % 2 ? number / 128 : number % 128);
		call.recv.displs[i] = i * (int)sizeof(out);
	}
	call.send.count = call.recv.counts[rank];
	out[0] = (char)(number + rank);
	invoke_and_wait(&call, number % NUM_FORMS);
	for (int i = 0; i < size; i++)
		CHECK(in[i * sizeof(out)] == (char)(number + i));
}

static void ever_new_sizes(void)
{
	check_flat(use_new_size, 2000, quick ? 3000 : 12000);
}

/* MPICH 4.0 itself loses 64 bytes for each type that it has packed. */
#ifndef OPEN_MPI
#define LEAKLESS_LAYOUTS 1
#else
#define LEAKLESS_LAYOUTS NUM_LAYOUTS
#endif

static void use_new_type_and_op(int number)
{
	int sums[LAYOUT_REACH] = { 0 }, *middle = &sums[ARRAY_SIZE(sums) / 2];
	struct call call = call_of_ints(collective_named("Allreduce"), MPI_IN_PLACE, middle, 1);

	call.recv.type = layout_create(number % LEAKLESS_LAYOUTS, MPI_UNSIGNED);
	call.op = matrix_op_create(true);
	invoke_and_wait(&call, number % NUM_FORMS);
	MPI_Op_free(&call.op);
	MPI_Type_free(&call.recv.type);
}

static void ever_new_types_and_ops(void)
{
	check_flat(use_new_type_and_op, 200, quick ? 1000 : 10000);
}

/* Each needs 2 MiB of scratch at the root, so even the quick test is past the cache's 64 MiB. */
static void ever_new_large_sizes(void)
{
	const int count = 1 << 19;
	int *in = allocate(2 * count * sizeof(*in)), *out = in + count;
	MPI_Op op = matrix_op_create(true);
	MPI_Datatype type = layout_create(0, MPI_UNSIGNED);
	long before = heap_bytes();

	for (int i = 0; i < (quick ? 56 : 128); i++)
		MPI_Reduce(rank ? in : MPI_IN_PLACE, out, count / LAYOUT_VALUES - i, type, op, 0,
			   MPI_COMM_WORLD);
	CHECK(heap_bytes() - before < 80 << 20);
	MPI_Type_free(&type);
	MPI_Op_free(&op);
	free(in);
}

const struct test scale_tests[] = {
	TEST(ten_thousand_communicators),
	TEST(ever_new_sizes),
	TEST(ever_new_types_and_ops),
	TEST(ever_new_large_sizes),
	{ 0 },
};

static void broadcast_past_2_gib(void)
{
	const size_t bytes = (1UL << 31) + 8, count = bytes / sizeof(uint64_t);
	uint64_t *data =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(data != MAP_FAILED);
	madvise(data, bytes, MADV_HUGEPAGE);
	for (size_t i = 0; !rank && i < count; i++)
		data[i] = ~i;
#if MPI_VERSION >= 4
	MPI_Bcast_c(data, (MPI_Count)bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
#else
	MPI_Bcast(data, (int)count, MPI_UINT64_T, 0, MPI_COMM_WORLD);
#endif
	for (size_t i = 0; i < count; i++)
		CHECK(data[i] == ~i);
	munmap(data, bytes);
}

const struct test huge_tests[] = { TEST(broadcast_past_2_gib), { 0 } };
