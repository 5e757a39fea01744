/* Bad input is named, changes nothing, and leaves no rank waiting. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "ring.h"

#define COUNT 8

static void check_ring_works(struct ring ring)
{
	int data[COUNT];

	fill(data, COUNT, 1);
	OK(MPIX_Halo_cell_set(ring.edge, data));
	exchange(ring.ex);
	CHECK(holds(get(ring.ghost), COUNT, LEFT, 1));
	finish(ring.ex);
}

/* Only the last rank asks for it, of rank 0.  Once rank 0 has it, the commit goes through. */
static void missing_name(void)
{
	struct ring ring = ring_open(COUNT);
	int late[COUNT] = { 0 };
	char expected[80];

	if (rank == size - 1)
		add_remote(ring.ex, 0, "100%s late", MPI_INT, COUNT);
	snprintf(expected, sizeof(expected),
		 "rank 0 has no local cell \"100%%s late\", which \"ghost\" of rank %d", size - 1);
	REFUSED(MPIX_Halo_exchange_commit(ring.ex), expected);
	REFUSED(MPIX_Halo_iexchange(ring.ex), "not committed");

	if (rank == 0)
		OK(MPIX_Halo_cell_set(add_local(ring.ex, "100%s late", MPI_INT, COUNT), late));
	OK(MPIX_Halo_exchange_commit(ring.ex));
	check_ring_works(ring);
}

static void size_mismatch(void)
{
	struct ring ring = ring_open(COUNT);

	if (rank == 0)
		add_remote(ring.ex, size - 1, "edge", MPI_DOUBLE, COUNT);
	REFUSED(MPIX_Halo_exchange_commit(ring.ex),
		"\"edge\" of rank [0-9]+ has 32 bytes, \"ghost\" of rank 0 has 64");
	finish(ring.ex);
}

/* Each rank is in a mismatch, and must hear of its own. */
static void each_side_names_its_cell(void)
{
	struct ring ring = ring_open(COUNT);
	char name[MPIX_HALO_MAX_NAME];

	snprintf(name, sizeof(name), "wanted by pair %d;", rank / 2);
	if (rank % 2 == 0)
		add_remote(ring.ex, RIGHT ? RIGHT : rank, name, MPI_INT, COUNT);
	REFUSED(MPIX_Halo_exchange_commit(ring.ex), name);
	finish(ring.ex);
}

static void overlapping_destinations(void)
{
	/* The two blocks that overlap are 256 bytes apart in the message, and the span has holes.
	 */
	int places[] = { 0, 1000, 2000, 3000, 0 };
	struct ring ring = ring_open(5 * 16);
	MPI_Datatype type;

	MPI_Type_create_indexed_block(5, 16, places, MPI_INT, &type);
	MPI_Type_commit(&type);
	if (rank == size - 1)
		add_remote(ring.ex, 0, "edge", type, 1);
	MPI_Type_free(&type);
	REFUSED(MPIX_Halo_exchange_commit(ring.ex), "\"ghost\" has overlapping destinations");
	finish(ring.ex);
}

static void no_room_on_one_rank(void)
{
	struct ring ring = ring_open(COUNT);
	MPI_Datatype type;
	void *mesh;

	MPI_Type_create_resized(MPI_INT, 0, (MPI_Aint)1 << 61, &type);
	MPI_Type_commit(&type);
	if (rank == size - 1)
		add_remote(ring.ex, 0, "edge", type, COUNT);
	MPI_Type_free(&type);
	REFUSED(MPIX_Halo_exchange_commit(ring.ex), "no room");
	finish(ring.ex);

	REFUSED(MPIX_Halo_alloc(rank ? 8 : -1, MPI_COMM_WORLD, &mesh), "size of -1");
	REFUSED(MPIX_Halo_alloc(RIGHT ? 8 : (MPI_Aint)1 << 60, MPI_COMM_WORLD, &mesh),
		"size of 1152");
	REFUSED(MPIX_Halo_alloc(8, MPI_COMM_WORLD, rank ? &mesh : NULL), "null");
	REFUSED(MPIX_Halo_free(&mesh), "not from MPIX_Halo_alloc");
}

static void bad_cells(void)
{
	char name[MPIX_HALO_MAX_NAME + 1] = "";
	MPI_Halo cell = MPI_HALO_NULL;
	void *data;

	memset(name, 'x', MPIX_HALO_MAX_NAME);
	REFUSED(MPIX_Halo_cell_init(&cell, name, MPI_INT, 1), "xxx.*longer than 63");
	REFUSED(MPIX_Halo_cell_init(&cell, "", MPI_INT, 1), "empty");
	REFUSED(MPIX_Halo_cell_init(&cell, NULL, MPI_INT, 1), "null");
	REFUSED(MPIX_Halo_cell_init(NULL, "a", MPI_INT, 1), "\"a\" is null");
	REFUSED(MPIX_Halo_cell_init(&cell, "a", MPI_INT, -1), "\"a\".*count of -1");
	REFUSED(MPIX_Halo_cell_init(&cell, "a", MPI_INT, INT64_MAX), "\"a\".*count of 9223");
	REFUSED(MPIX_Halo_cell_init(&cell, "a", MPI_DATATYPE_NULL, 1), "\"a\".*datatype");
	REFUSED(MPIX_Halo_cell_set(cell, name), "cell is null");
	REFUSED(MPIX_Halo_cell_get(cell, &data), "cell is null");
	REFUSED(MPIX_Halo_cell_force_copy(cell), "cell is null");
	REFUSED(MPIX_Halo_cell_free(&cell), "cell is null");

	OK(MPIX_Halo_cell_init(&cell, name + 1, MPI_INT, 1));
	REFUSED(MPIX_Halo_cell_set(cell, NULL), "x{63}\" cannot be set to NULL");
	REFUSED(MPIX_Halo_cell_get(cell, &data), "has not been set");
	OK(MPIX_Halo_cell_free(&cell));
}

static void bad_bindings(void)
{
	struct ring ring = ring_open(COUNT);
	MPI_Halo_ex other;
	MPI_Halo twin;

	OK(MPIX_Halo_exchange_init(&other));
	OK(MPIX_Halo_cell_init(&twin, "edge", MPI_INT, COUNT));
	REFUSED(MPIX_Halo_cell_bind_local(ring.ex, ring.edge), "cell \"edge\" is bound twice");
	REFUSED(MPIX_Halo_cell_bind_local(other, ring.edge), "cell \"edge\" is bound twice");
	REFUSED(MPIX_Halo_cell_bind_remote(ring.ex, ring.ghost, 0, "edge"),
		"\"ghost\" is bound twice");
	REFUSED(MPIX_Halo_cell_bind_local(ring.ex, twin), "name \"edge\" is bound twice");
	REFUSED(MPIX_Halo_cell_bind_remote(ring.ex, twin, size, "edge"), "\"edge\".*out of range");
	REFUSED(MPIX_Halo_cell_bind_remote(ring.ex, twin, -77, "edge"), "rank -77 is out of range");
	REFUSED(MPIX_Halo_cell_bind_remote(ring.ex, twin, 0, NULL), "name is null");
	REFUSED(MPIX_Halo_cell_bind_local(MPI_HALO_EX_NULL, twin), "exchange is null");
	REFUSED(MPIX_Halo_cell_bind_local(other, MPI_HALO_NULL), "cell is null");
	REFUSED(MPIX_Halo_cell_set(ring.ghost, &twin), "\"ghost\" is remote");

	OK(MPIX_Halo_exchange_commit(ring.ex));
	REFUSED(MPIX_Halo_cell_bind_local(ring.ex, twin), "\"edge\" cannot be bound after commit");
	REFUSED(MPIX_Halo_cell_force_copy(ring.edge), "\"edge\" is committed already");
	REFUSED(MPIX_Halo_exchange_commit(ring.ex), "committed already");
	REFUSED(MPIX_Halo_exchange_commit(rank ? other : ring.ex), "committed already");
	OK(MPIX_Halo_cell_free(&twin));
	OK(MPIX_Halo_exchange_free(&other));
	check_ring_works(ring);
}

static void calls_out_of_order(void)
{
	struct ring ring = ring_open(COUNT);
	int data[COUNT] = { 0 };
	void *ghost;

	REFUSED(MPIX_Halo_iexchange(ring.ex), "not committed");
	REFUSED(MPIX_Halo_exchange_release(ring.ex), "not committed");
	OK(MPIX_Halo_exchange_commit(ring.ex));
	REFUSED(MPIX_Halo_iexchange_wait(ring.ex), "not been started");
	REFUSED(MPIX_Halo_cell_get(ring.ghost, &ghost), "\"ghost\" has no data");
	REFUSED(MPIX_Halo_iexchange(ring.ex), "\"edge\" has not been set");

	OK(MPIX_Halo_cell_set(ring.edge, data));
	OK(MPIX_Halo_iexchange(ring.ex));
	REFUSED(MPIX_Halo_iexchange(ring.ex), "not been waited for");
	REFUSED(MPIX_Halo_exchange_release(ring.ex), "not been waited for");
	REFUSED(MPIX_Halo_exchange_free(&ring.ex), "not been waited for");
	REFUSED(MPIX_Halo_cell_get(ring.ghost, &ghost), "\"ghost\" has no data");
	OK(MPIX_Halo_iexchange_wait(ring.ex));
	REFUSED(MPIX_Halo_iexchange_wait(ring.ex), "not been started");
	OK(MPIX_Halo_exchange_release(ring.ex));
	REFUSED(MPIX_Halo_cell_get(ring.ghost, &ghost), "\"ghost\" has no data");
	check_ring_works(ring);
}

static void bad_exchanges(void)
{
	MPI_Halo_ex ex = MPI_HALO_EX_NULL;
	MPI_Comm half, inter;
	MPI_Aint bytes;

	REFUSED(MPIX_Halo_exchange_init(NULL), "null");
	REFUSED(MPIX_Halo_exchange_init_comm(&ex, MPI_COMM_NULL), "communicator is null");
	REFUSED(MPIX_Halo_exchange_commit(ex), "exchange is null");
	REFUSED(MPIX_Halo_iexchange(ex), "exchange is null");
	REFUSED(MPIX_Halo_iexchange_wait(ex), "exchange is null");
	REFUSED(MPIX_Halo_exchange_release(ex), "exchange is null");
	REFUSED(MPIX_Halo_exchange_ghost_size(ex, &bytes), "null");
	REFUSED(MPIX_Halo_exchange_free(&ex), "exchange is null");

	MPI_Comm_split(MPI_COMM_WORLD, rank == 0, 0, &half);
	if (size > 1) {
		MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank == 0, 0, &inter);
		MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
		REFUSED(MPIX_Halo_exchange_init_comm(&ex, inter), "intercommunicator");
		MPI_Comm_free(&inter);
	}
	OK(MPIX_Halo_exchange_init_comm(&ex, half));
	MPI_Comm_free(&half);
	REFUSED(MPIX_Halo_exchange_commit(ex), "has been freed");
	finish(ex);
}

const struct test error_tests[] = {
	TEST(missing_name),
	TEST(size_mismatch),
	TEST(each_side_names_its_cell),
	TEST(overlapping_destinations),
	TEST(no_room_on_one_rank),
	TEST(bad_cells),
	TEST(bad_bindings),
	TEST(calls_out_of_order),
	TEST(bad_exchanges),
	{ 0 },
};

/* The default error handler ends the job. */
static void fatal(void)
{
	struct ring ring = ring_open(COUNT);

	add_remote(ring.ex, 0, "nonesuch", MPI_INT, COUNT);
	MPIX_Halo_exchange_commit(ring.ex);
}

/* Shows that a job's settings have split it into hosts of two ranks. */
static void two_to_a_host(void)
{
	OK(MPIX_Halo_free(alloc_shared(1, MPI_COMM_WORLD)));
	CHECK(is_on_my_host(LEFT) != is_on_my_host(RIGHT));
}

const struct test scenarios[] = { TEST(fatal), TEST(two_to_a_host), { 0 } };
