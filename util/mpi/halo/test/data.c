/* What a reader sees, and for how long. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ring.h"

#define COUNT 1000
#define BYTES (COUNT * sizeof(int))
/* Past the size that the provider or an MPI library sends without a handshake. */
#define LARGE 300000

/* Whether a write by the left neighbour shows in the ghost with no exchange. */
static bool is_alias(int *mine, const int *ghost)
{
	int before = ghost[0];
	bool changed;

	MPI_Barrier(MPI_COMM_WORLD);
	mine[0]++;
	MPI_Barrier(MPI_COMM_WORLD);
	changed = ghost[0] != before;
	MPI_Barrier(MPI_COMM_WORLD);
	mine[0]--;
	return changed;
}

static void expose(struct ring ring, int *data, int count, int key, bool expect_alias)
{
	fill(data, count, key);
	OK(MPIX_Halo_cell_set(ring.edge, data));
	exchange(ring.ex);
	CHECK(holds(get(ring.ghost), count, LEFT, key));
	CHECK(is_alias(data, get(ring.ghost)) == expect_alias);
	CHECK(get(ring.edge) == data);
}

/* One rank at a time is late, so that the others get as far ahead as they are let. */
static void dawdle(int step)
{
	if (step % (size + 1) == rank)
		pause_for(1);
}

struct swapper {
	MPI_Comm comm;
	int *meshes;
	int key;
};

/* The ring is one-way, so no cell tells an owner how far its reader has come. */
static void *swap_meshes(void *arg)
{
	const struct swapper *self = arg;
	int *meshes[] = { self->meshes, self->meshes + COUNT };
	struct ring ring = ring_open_on(self->comm, COUNT);

	OK(MPIX_Halo_exchange_commit(ring.ex));
	fill(meshes[0], COUNT, self->key);
	for (int step = 0; step < 40; step++) {
		OK(MPIX_Halo_cell_set(ring.edge, meshes[step % 2]));
		exchange(ring.ex);
		fill(meshes[!(step % 2)], COUNT, self->key + step + 1);
		dawdle(step);
		CHECK(holds(get(ring.ghost), COUNT, LEFT, self->key + step));
	}
	CHECK(ghost_size(ring.ex) == (is_on_my_host(LEFT) ? 0 : BYTES));
	finish(ring.ex);
	return NULL;
}

static void two_meshes_swap(void)
{
	struct swapper self = { MPI_COMM_WORLD, alloc_shared(2 * COUNT, MPI_COMM_WORLD), 0 };

	swap_meshes(&self);
	OK(MPIX_Halo_free(self.meshes));
}

static void threads_swap_side_by_side(void)
{
	struct swapper swappers[3];
	pthread_t threads[ARRAY_SIZE(swappers)];

	for (size_t i = 0; i < ARRAY_SIZE(swappers); i++) {
		MPI_Comm_dup(MPI_COMM_WORLD, &swappers[i].comm);
		swappers[i].meshes = alloc_shared(2 * COUNT, MPI_COMM_WORLD);
		swappers[i].key = 100 * i;
	}
	/* The library has no traffic meanwhile, whose locking ThreadSanitizer could not follow. */
	MPI_Barrier(MPI_COMM_WORLD);
	for (size_t i = 0; i < ARRAY_SIZE(swappers); i++)
		CHECK(!pthread_create(&threads[i], NULL, swap_meshes, &swappers[i]));
	for (size_t i = 0; i < ARRAY_SIZE(swappers); i++)
		CHECK(!pthread_join(threads[i], NULL));
	MPI_Barrier(MPI_COMM_WORLD);
	for (size_t i = 0; i < ARRAY_SIZE(swappers); i++) {
		OK(MPIX_Halo_free(swappers[i].meshes));
		MPI_Comm_free(&swappers[i].comm);
	}
}

static void one_mesh_is_released(void)
{
	int *mesh = alloc_shared(COUNT, MPI_COMM_WORLD);
	struct ring ring = ring_open(COUNT);

	OK(MPIX_Halo_cell_set(ring.edge, mesh));
	OK(MPIX_Halo_exchange_commit(ring.ex));
	for (int step = 0; step < 20; step++) {
		fill(mesh, COUNT, step);
		exchange(ring.ex);
		dawdle(step);
		CHECK(holds(get(ring.ghost), COUNT, LEFT, step));
		OK(MPIX_Halo_exchange_release(ring.ex));
	}
	finish(ring.ex);
	OK(MPIX_Halo_free(mesh));
}

static void either_side_forces_a_copy(void)
{
	int *mesh = alloc_shared(LARGE, MPI_COMM_WORLD);

	for (int side = 0; side < 2; side++) {
		struct ring ring = ring_open(LARGE);

		OK(MPIX_Halo_cell_force_copy(side ? ring.ghost : ring.edge));
		OK(MPIX_Halo_exchange_commit(ring.ex));
		expose(ring, mesh, LARGE, side, false);
		memset(get(ring.ghost), 0, LARGE * sizeof(int));
		MPI_Barrier(MPI_COMM_WORLD);
		CHECK(holds(mesh, LARGE, rank, side));
		CHECK(ghost_size(ring.ex) == LARGE * sizeof(int));
		finish(ring.ex);
	}
	OK(MPIX_Halo_free(mesh));
}

/* The process's resident pages that are its own, and so not the mesh's. */
static long private_bytes(void)
{
	FILE *file = fopen("/proc/self/status", "r");
	char line[256];
	long kib = -1;

	CHECK(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, "RssAnon:", 8))
			kib = strtol(line + 8, NULL, 10);
	fclose(file);
	CHECK(kib >= 0);
	return 1024 * kib;
}

static void zero_copy_takes_no_memory(void)
{
	const int count = 4 << 20;
	int *mesh = alloc_shared(count, MPI_COMM_WORLD);
	long before = private_bytes();
	struct ring ring = ring_open(count);

	OK(MPIX_Halo_exchange_commit(ring.ex));
	OK(MPIX_Halo_cell_set(ring.edge, mesh));
	exchange(ring.ex);
	CHECK((private_bytes() - before < count * (long)sizeof(int) / 2) == is_on_my_host(LEFT));
	finish(ring.ex);
	OK(MPIX_Halo_free(mesh));
}

static void each_exchange_chooses(void)
{
	struct ring ring = ring_open(COUNT);
	int heap[COUNT], *mesh, *empty;
	bool near;

	/* Memory may come after the commit, and a new block may have an old one's address. */
	OK(MPIX_Halo_exchange_commit(ring.ex));
	for (int i = 0; i < 3; i++) {
		empty = alloc_shared(rank == 0 ? 0 : i * LARGE, MPI_COMM_WORLD);
		mesh = alloc_shared(2 * COUNT + rank, MPI_COMM_WORLD);
		near = is_on_my_host(LEFT);
		expose(ring, mesh + 1, COUNT, i, near);
		expose(ring, heap, COUNT, i + 10, false);
		expose(ring, mesh + COUNT + rank, COUNT, i + 20, near);
		/* The last int is in the block's padding. */
		expose(ring, mesh + COUNT + rank + 1, COUNT, i + 25, false);
		expose(ring, rank % 2 ? heap : mesh, COUNT, i + 30, near && LEFT % 2 == 0);
		expose(ring, mesh + 1, COUNT, i + 40, near);
		OK(MPIX_Halo_free(empty));
		OK(MPIX_Halo_free(mesh));
	}
	CHECK(ghost_size(ring.ex) == BYTES);
	finish(ring.ex);
}

static void only_who_allocated_together_shares(void)
{
	struct ring ring = ring_open(COUNT);
	MPI_Comm pair;
	int *mesh;

	MPI_Comm_split(MPI_COMM_WORLD, rank / 2, -rank, &pair);
	mesh = alloc_shared(COUNT, pair);
	MPI_Comm_free(&pair);
	OK(MPIX_Halo_exchange_commit(ring.ex));
	expose(ring, mesh, COUNT, 0, is_on_my_host(LEFT) && LEFT / 2 == rank / 2);
	finish(ring.ex);
	OK(MPIX_Halo_free(mesh));
}

static void datatypes_are_packed(void)
{
	enum {
		SIDE = 40,
		LAST_ROW = SIDE * (SIDE - 1)
	};
	int *mesh = alloc_shared(SIDE * SIDE, MPI_COMM_WORLD);
	MPI_Halo plain, spread, reversed, absolute, whole;
	MPI_Datatype column, upwards, placed, row;
	MPI_Aint address;
	MPI_Halo_ex ex;

	MPI_Type_vector(SIDE, 1, SIDE, MPI_INT, &column);
	MPI_Type_create_resized(MPI_INT, 0, -SIDE * (MPI_Aint)sizeof(int), &upwards);
	MPI_Get_address(mesh + 5, &address);
	MPI_Type_create_hindexed_block(1, SIDE, &address, MPI_INT, &placed);
	MPI_Type_contiguous(SIDE, MPI_INT, &row);
	MPI_Type_commit(&column), MPI_Type_commit(&upwards);
	MPI_Type_commit(&placed), MPI_Type_commit(&row);

	OK(MPIX_Halo_exchange_init(&ex));
	OK(MPIX_Halo_cell_set(add_local(ex, "column", column, 1), mesh + 3));
	OK(MPIX_Halo_cell_set(add_local(ex, "row", row, 1), mesh));
	OK(MPIX_Halo_cell_set(add_local(ex, "placed", placed, 1), MPI_BOTTOM));
	plain = add_remote(ex, LEFT, "column", MPI_INT, SIDE);
	spread = add_remote(ex, RIGHT, "column", column, 1);
	reversed = add_remote(ex, LEFT, "row", upwards, SIDE);
	absolute = add_remote(ex, RIGHT, "placed", MPI_INT, SIDE);
	whole = add_remote(ex, RIGHT, "row", MPI_INT, SIDE);
	MPI_Type_free(&column), MPI_Type_free(&upwards);
	MPI_Type_free(&placed), MPI_Type_free(&row);
	OK(MPIX_Halo_exchange_commit(ex));

	for (int step = 0; step < 3; step++) {
		fill(mesh, SIDE * SIDE, step);
		exchange(ex);
		for (int i = 0; i < SIDE; i++) {
			CHECK(get(plain)[i] == value_at(LEFT, step, 3 + i * SIDE));
			CHECK(get(spread)[i * SIDE] == value_at(RIGHT, step, 3 + i * SIDE));
			CHECK(get(reversed)[-i * SIDE] == value_at(LEFT, step, i));
			CHECK(get(absolute)[i] == value_at(RIGHT, step, 5 + i));
		}
		CHECK(holds(get(whole), SIDE, RIGHT, step));
		OK(MPIX_Halo_exchange_release(ex));
	}
	/* Two ghosts with holes, two without, and perhaps the whole row. */
	CHECK(ghost_size(ex) ==
	      (2 * (LAST_ROW + 1) + (2 + !is_on_my_host(RIGHT)) * SIDE) * sizeof(int));
	finish(ex);
	OK(MPIX_Halo_free(mesh));
}

/* Every rank reads every cell of every rank, and binds them in another order than their owners. */
static void many_cells_and_readers(void)
{
	enum {
		CELLS = 50
	};
	int *mesh = alloc_shared(CELLS * CELLS, MPI_COMM_WORLD), heap[CELLS * CELLS];
	MPI_Halo ghosts[MAX_RANKS][CELLS], nobody;
	MPI_Halo_ex ex;
	char name[MPIX_HALO_MAX_NAME];

	OK(MPIX_Halo_exchange_init(&ex));
	for (int i = 0; i < CELLS; i++) {
		int *data = (i % 3 ? mesh : heap) + i * CELLS, theirs = (7 * i + rank) % CELLS;

		snprintf(name, sizeof(name), "cell %d", i);
		fill(data, i, i);
		OK(MPIX_Halo_cell_set(add_local(ex, name, MPI_INT, i), i ? data : NULL));
		snprintf(name, sizeof(name), "cell %d", theirs);
		for (int owner = 0; owner < size; owner++)
			ghosts[owner][theirs] = add_remote(ex, owner, name, MPI_INT, theirs);
	}
	add_local(ex, "never read, and never set", MPI_INT, COUNT);
	nobody = add_remote(ex, MPI_PROC_NULL, "any name", MPI_INT, COUNT);
	OK(MPIX_Halo_exchange_commit(ex));

	exchange(ex);
	for (int owner = 0; owner < size; owner++)
		for (int i = 0; i < CELLS; i++)
			CHECK(holds(get(ghosts[owner][i]), i, owner, i));
	CHECK(get(nobody) == NULL);
	finish(ex);
	OK(MPIX_Halo_free(mesh));
}

/* Beside another exchange, a collective and a wildcard receive, in orders that differ by rank. */
static void exchanges_keep_apart(void)
{
	struct ring rings[] = { ring_open(COUNT), ring_open(COUNT), { 0 } };
	int data[3][COUNT], stray = -1, sum = 1;
	MPI_Request wildcard, collective;
	MPI_Comm reversed;

	MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
	OK(MPIX_Halo_exchange_init_comm(&rings[2].ex, reversed));
	rings[2].edge = add_local(rings[2].ex, "edge", MPI_INT, COUNT);
	rings[2].ghost = add_remote(rings[2].ex, size - 1 - LEFT, "edge", MPI_INT, COUNT);
	MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
	for (int i = 0; i < 3; i++) {
		fill(data[i], COUNT, i);
		OK(MPIX_Halo_cell_set(rings[i].edge, data[i]));
		OK(MPIX_Halo_exchange_commit(rings[i].ex));
	}
	MPI_Comm_free(&reversed);

	MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &collective);
	for (int i = 0; i < 3; i++)
		OK(MPIX_Halo_iexchange(rings[(rank + i) % 3].ex));
	for (int i = 0; i < 3; i++)
		OK(MPIX_Halo_iexchange_wait(rings[i].ex));
	MPI_Send(&rank, 1, MPI_INT, RIGHT, 0, MPI_COMM_WORLD);
	MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
	MPI_Wait(&collective, MPI_STATUS_IGNORE);
	CHECK(stray == LEFT && sum == size);
	for (int i = 0; i < 3; i++)
		CHECK(holds(get(rings[i].ghost), COUNT, LEFT, i));
	for (int i = 0; i < 3; i++)
		finish(rings[i].ex);
}

/* Rank 1 joins the exchange only once rank 0's MPI library, inside our wait, has sent it all. */
static void waiting_keeps_mpi_moving(void)
{
	int *message = allocate(2 * LARGE * sizeof(int)), data[COUNT] = { 0 };
	MPI_Request request = MPI_REQUEST_NULL;
	struct ring ring = ring_open(COUNT);
	MPI_Datatype sparse;

	/* A receiver cannot fetch this by itself. */
	MPI_Type_vector(LARGE, 1, 2, MPI_INT, &sparse);
	MPI_Type_commit(&sparse);
	add_remote(ring.ex, RIGHT, "edge", MPI_INT, COUNT);
	OK(MPIX_Halo_cell_set(ring.edge, data));
	OK(MPIX_Halo_exchange_commit(ring.ex));
	if (rank == 0 && size > 1)
		MPI_Isend(message, 1, sparse, 1, 0, MPI_COMM_WORLD, &request);
	if (rank == 1)
		OK(MPI_Recv(message, 1, sparse, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
	exchange(ring.ex);
	/* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): the request may be null */
	OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
	finish(ring.ex);
	MPI_Type_free(&sparse);
	free(message);
}

/* Rank 0 waits in the MPI library for a rank that needs rank 0's part of the exchange first. */
static void exchange_proceeds_in_the_background(void)
{
	int *data = allocate(LARGE * sizeof(int));
	struct ring ring = ring_open(LARGE);

	fill(data, LARGE, 0);
	OK(MPIX_Halo_cell_set(ring.edge, data));
	OK(MPIX_Halo_exchange_commit(ring.ex));
	/* So that rank 0 has nothing to answer yet when it starts. */
	if (rank == 1)
		OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
	OK(MPIX_Halo_iexchange(ring.ex));
	if (rank == 0 && size > 1)
		OK(PMPI_Sendrecv(NULL, 0, MPI_INT, 1, 0, NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE));
	OK(MPIX_Halo_iexchange_wait(ring.ex));
	if (rank == 1)
		OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD));
	CHECK(holds(get(ring.ghost), LARGE, LEFT, 0));
	finish(ring.ex);
	free(data);
}

static void cells_outlive_their_handles_and_exchanges(void)
{
	MPI_Halo edge, ghost;
	MPI_Halo_ex ex;
	int data[COUNT];

	OK(MPIX_Halo_cell_init(&ghost, "ghost", MPI_INT, COUNT));
	for (int i = 0; i < 2; i++) {
		OK(MPIX_Halo_exchange_init(&ex));
		OK(MPIX_Halo_cell_init(&edge, "edge", MPI_INT, COUNT));
		OK(MPIX_Halo_cell_set(edge, data));
		OK(MPIX_Halo_cell_bind_local(ex, edge));
		OK(MPIX_Halo_cell_free(&edge));
		OK(MPIX_Halo_cell_bind_remote(ex, ghost, i ? LEFT : RIGHT, "edge"));
		OK(MPIX_Halo_exchange_commit(ex));
		fill(data, COUNT, i);
		exchange(ex);
		CHECK(holds(get(ghost), COUNT, i ? LEFT : RIGHT, i));
		finish(ex);
	}
	OK(MPIX_Halo_cell_free(&ghost));
}

const struct test data_tests[] = {
	TEST(two_meshes_swap),
	TEST(one_mesh_is_released),
	TEST(either_side_forces_a_copy),
	TEST(zero_copy_takes_no_memory),
	TEST(each_exchange_chooses),
	TEST(only_who_allocated_together_shares),
	TEST(datatypes_are_packed),
	TEST(many_cells_and_readers),
	TEST(exchanges_keep_apart),
	TEST(waiting_keeps_mpi_moving),
	TEST(exchange_proceeds_in_the_background),
	TEST(cells_outlive_their_handles_and_exchanges),
	{ 0 },
};

const struct test thread_tests[] = { TEST(threads_swap_side_by_side), { 0 } };
