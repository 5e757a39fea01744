/* Calls that other libraries have got wrong, against values worked out here.  Needs 4 ranks. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "invoke.h"
#include "types.h"

#define FOR_EACH_FORM(name) for (enum form(name) = 0; (name) < NUM_FORMS; (name)++)

static int reduce(const char *name, enum form form, const void *in, void *out, int count,
		  MPI_Datatype type, MPI_Op op)
{
	struct call call = call_of_ints(collective_named(name), (int *)in, out, count);

	call.recv.type = type;
	call.op = op;
	return invoke_and_wait(&call, form);
}

static void persistent_gather_sees_changes(void)
{
	int value = -1, all[MAX_RANKS];
	MPI_Request request;

	PERSISTENT(Gather)
	(&value, 1, MPI_INT, all, 1, MPI_INT, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
	for (int round = 0; round < 50; round++) {
		value = 100 * round + rank;
		MPI_Start(&request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		for (int i = 0; rank == 1 && i < size; i++)
			CHECK(all[i] == 100 * round + i);
	}
	MPI_Request_free(&request);
}

static void ireduce_in_place(void)
{
	static int data[(64 << 10) / sizeof(int)];
	MPI_Comm comm = first_ranks(2);
	MPI_Request request;

	if (comm == MPI_COMM_NULL)
		return;
	for (int root = 0; root < 2; root++) {
		for (size_t i = 0; i < ARRAY_SIZE(data); i++)
			data[i] = rank + 1;
		MPI_Ireduce(rank == root ? MPI_IN_PLACE : data, rank == root ? data : NULL,
			    ARRAY_SIZE(data), MPI_INT, MPI_SUM, root, comm, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		for (size_t i = 0; i < ARRAY_SIZE(data); i++)
			CHECK(data[i] == (rank == root ? 3 : rank + 1));
	}
	MPI_Comm_free(&comm);
}

static void matrices_in_rank_order(void)
{
	int matrices[3][4] = { { 1, 2, 3, 4 }, { 0, 1, 1, 0 }, { 2, 0, 1, 3 } };
	MPI_Comm comm = first_ranks(3);
	MPI_Datatype matrix;
	MPI_Op op;

	if (comm == MPI_COMM_NULL)
		return;
	matrix = layout_create(0, MPI_UNSIGNED);
	op = matrix_op_create(false);
	FOR_EACH_FORM (form) {
		int product[4] = { 0 };
		struct call call =
			call_of_ints(collective_named("Reduce"), matrices[rank], product, 1);

		call.recv.type = matrix;
		call.op = op;
		call.root = 2;
		call.comm = comm;
		invoke_and_wait(&call, form);
		CHECK(rank != 2 || !memcmp(product, (int[]){ 5, 3, 11, 9 }, sizeof(product)));
	}
	MPI_Op_free(&op);
	MPI_Type_free(&matrix);
	MPI_Comm_free(&comm);
}

/* Each run has another rank come late. */
static void same_bits_everywhere(void)
{
	static const double terms[] = { 1e16, 1, -1e16, 1 };
	static double in[40000], out[ARRAY_SIZE(in)], first[ARRAY_SIZE(in)];

	for (size_t i = 0; i < ARRAY_SIZE(in); i++)
		in[i] = rank < 4 ? terms[(rank + i) % 4] : 0;
	for (int count = 1; count <= (int)ARRAY_SIZE(in); count *= 200) {
		for (int run = 0; run < 12; run++) {
			if (rank == run % size)
				pause_for(2);
			reduce("Allreduce", run % NUM_FORMS, in, out, count, MPI_DOUBLE, MPI_SUM);
			if (!run) {
				memcpy(first, out, sizeof(first));
				LIBRARY(Bcast)(first, count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
			}
			CHECK(out[0] >= 0 && out[0] <= 2);
			CHECK(!memcmp(out, first, count * sizeof(*out)));
		}
	}
}

static void nothing_from_null(void)
{
	MPI_Comm ring = ring_of(MPI_COMM_WORLD);

	for (int i = 0; i < NUM_COLLECTIVES * NUM_FORMS; i++) {
		struct call call = call_of_ints(&collectives[i / NUM_FORMS], NULL, NULL, 0);

		call.comm = ring;
		CHECK(!invoke_and_wait(&call, i % NUM_FORMS));
	}
	MPI_Comm_free(&ring);
}

static void root_has_another_type(void)
{
	static int data[1 << 18];
	MPI_Datatype four = layout_create(0, MPI_INT);

	for (int count = 4; count <= (int)ARRAY_SIZE(data); count *= 4) {
		for (int i = 0; i < count; i++)
			data[i] = rank == 1 ? i + count : -1;
		MPI_Bcast(data, rank == 1 ? count / 4 : count, rank == 1 ? four : MPI_INT, 1,
			  MPI_COMM_WORLD);
		for (int i = 0; i < count; i++)
			CHECK(data[i] == i + count);
	}
	MPI_Type_free(&four);
}

static void short_rings(void)
{
	const char *const names[] = { "Neighbor_alltoall", "Neighbor_alltoallv",
				      "Neighbor_alltoallw" };

	for (int ranks = 1; ranks <= 2; ranks++) {
		MPI_Comm comm = first_ranks(ranks), ring;

		if (comm == MPI_COMM_NULL)
			continue;
		ring = ring_of(comm);
		for (size_t i = 0; i < ARRAY_SIZE(names) * NUM_FORMS; i++) {
			int out[] = { 10, 20 }, in[2] = { 0 };
			struct call call =
				call_of_ints(collective_named(names[i / NUM_FORMS]), out, in, 1);

			call.comm = ring;
			invoke_and_wait(&call, i % NUM_FORMS);
			CHECK(in[0] == 20 && in[1] == 10);
		}
		MPI_Comm_free(&ring);
		MPI_Comm_free(&comm);
	}
}

/* The random cases keep clear of these, because the libraries do not all get them right. */
static void extreme_values(void)
{
	unsigned long large = rank ? -1UL : 0, least;
	double number = rank == 1 ? NAN : 2, most;
	int16_t halves[1000], sums[ARRAY_SIZE(halves)];
	MPI_Offset offset = -rank, lowest;

	for (size_t i = 0; i < ARRAY_SIZE(halves); i++)
		halves[i] = rank < 2 ? 16384 : 0;
	FOR_EACH_FORM (form) {
		reduce("Allreduce", form, &large, &least, 1, MPI_UNSIGNED_LONG, MPI_MIN);
		reduce("Allreduce", form, &number, &most, 1, MPI_DOUBLE, MPI_MAX);
		reduce("Allreduce", form, &offset, &lowest, 1, MPI_OFFSET, MPI_MIN);
		reduce("Allreduce", form, halves, sums, ARRAY_SIZE(sums), MPI_INT16_T, MPI_SUM);
		CHECK(!least && isnan(most) && lowest == 1 - size);
		for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
			CHECK(sums[i] == INT16_MIN);
	}
}

static void negative_extent(void)
{
	MPI_Datatype downwards;

	MPI_Type_create_resized(MPI_INT, 0, -(MPI_Aint)sizeof(int), &downwards);
	MPI_Type_commit(&downwards);
	FOR_EACH_FORM (form) {
		int own[] = { 2 * rank, 2 * rank + 1 }, all[2 * MAX_RANKS];
		struct call call =
			call_of_ints(collective_named("Allgather"), own, &all[2 * size - 1], 2);

		call.recv.type = downwards;
		invoke_and_wait(&call, form);
		for (int i = 0; i < 2 * size; i++)
			CHECK(all[i] == 2 * size - 1 - i);
	}
	MPI_Type_free(&downwards);
}

/* A user's function is given addresses that its type's displacements are relative to. */
static void add_at_lower_bound(void *left, void *right, int *count, MPI_Datatype *type)
{
	MPI_Aint lb, extent;

	MPI_Type_get_true_extent(*type, &lb, &extent);
	for (int i = 0; i < *count; i++)
		((int *)((uintptr_t)right + lb))[i] += ((int *)((uintptr_t)left + lb))[i];
}

static void reduction_from_bottom(void)
{
	int sums[3] = { 0 };
	MPI_Datatype type = from_bottom(MPI_INT, sums);
	MPI_Op op;

	MPI_Op_create(add_at_lower_bound, true, &op);
	FOR_EACH_FORM (form) {
		sums[0] = sums[1] = sums[2] = rank + 1;
		reduce("Allreduce", form, MPI_IN_PLACE, MPI_BOTTOM, 2, type, op);
		CHECK(sums[0] == world_sum() && sums[1] == world_sum() && sums[2] == rank + 1);
	}
	MPI_Op_free(&op);
	MPI_Type_free(&type);
}

static void type_of_no_bytes(void)
{
	MPI_Datatype empty;

	MPI_Type_contiguous(0, MPI_INT, &empty);
	MPI_Type_commit(&empty);
	FOR_EACH_FORM (form) {
		int out = 1, in = 2;
		struct call call =
			call_of_ints(collective_named("Alltoall"), &out, &in, rank ? 5 : 0);

		if (rank)
			call.send.type = call.recv.type = empty;
		CHECK(!invoke_and_wait(&call, form) && in == 2);
	}
	MPI_Type_free(&empty);
}

/* The second type is likely to get the first one's handle. */
static void type_after_struct_of_nothing(void)
{
	int data[4] = { [3] = rank };
	MPI_Datatype type;

	MPI_Type_create_struct(0, &(int){ 0 }, &(MPI_Aint){ 0 }, &(MPI_Datatype){ MPI_INT }, &type);
	MPI_Type_commit(&type);
	MPI_Bcast(data, 1, type, 1, MPI_COMM_WORLD);
	MPI_Type_free(&type);
	CHECK(data[3] == rank);

	MPI_Type_contiguous(4, MPI_INT, &type);
	MPI_Type_commit(&type);
	MPI_Bcast(data, 1, type, 1, MPI_COMM_WORLD);
	MPI_Type_free(&type);
	CHECK(data[3] == 1);
}

/* Every argument stays the same, but for what the arrays hold. */
static void arrays_change_between_calls(void)
{
	int counts[size], displs[size], got[2 * size];
	int mine[2] = { rank, rank };

	for (int call = 0; call < 12; call++) {
		int step = call / 2;

		for (int i = 0; i < size; i++) {
			counts[i] = i == rank || rank ? 1 : 1 + step % 2;
			displs[i] = 2 * ((i + step / 2) % size);
			got[2 * i] = got[2 * i + 1] = -1;
		}
		MPI_Gatherv(mine, rank ? 1 + step % 2 : 1, MPI_INT, got, counts, displs, MPI_INT, 0,
			    MPI_COMM_WORLD);
		for (int i = 0; !rank && i < size; i++)
			CHECK(got[displs[i]] == i &&
			      got[displs[i] + 1] == (counts[i] > 1 ? i : -1));
	}
}

#define PLACES 300

/* One shape from a few places and from many, which each rank picks for itself. */
static void buffers_move_between_calls(void)
{
	static int in[PLACES], out[PLACES], want[PLACES];
	uint64_t common = 1, own = rank;

	memset(out, 0, sizeof(out));
	memset(want, 0, sizeof(want));
	for (int i = 1; i <= (quick ? 150 : 600); i++) {
		unsigned int places = i / 50 % 2 ? PLACES : 3, kind = test_draw(&common, 4);
		unsigned int from = test_draw(&own, places), to = test_draw(&own, places);

		in[from] = out[to] = i * (rank + 1);
		want[to] = i * world_sum();
		if (kind < 2) {
			MPI_Allreduce(kind ? MPI_IN_PLACE : &in[from], &out[to], 1, MPI_INT,
				      MPI_SUM, MPI_COMM_WORLD);
		} else if (kind == 2) {
			/* Only the root's is written, and the others may pass anything. */
			MPI_Reduce(&in[from], rank && from % 2 ? NULL : &out[to], 1, MPI_INT,
				   MPI_SUM, 0, MPI_COMM_WORLD);
			want[to] = rank ? i * (rank + 1) : want[to];
		} else {
			MPI_Bcast(&out[to], 1, MPI_INT, 0, MPI_COMM_WORLD);
			want[to] = i;
		}
		CHECK(!memcmp(out, want, sizeof(out)));
	}
}

const struct test value_tests[] = {
	TEST(buffers_move_between_calls),
	TEST(arrays_change_between_calls),
	TEST(persistent_gather_sees_changes),
	TEST(ireduce_in_place),
	TEST(matrices_in_rank_order),
	TEST(same_bits_everywhere),
	TEST(nothing_from_null),
	TEST(root_has_another_type),
	TEST(short_rings),
	TEST(extreme_values),
	TEST(negative_extent),
	TEST(reduction_from_bottom),
	TEST(type_of_no_bytes),
	TEST(type_after_struct_of_nothing),
	{ 0 },
};
