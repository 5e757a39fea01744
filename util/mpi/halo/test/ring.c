#include <regex.h>

#include "ring.h"

#define MAX_CELLS 1024

const struct suite suites[] = {
	{ "data", data_tests },
	{ "errors", error_tests },
	{ "threads", thread_tests },
	{ "scenarios", scenarios },
	{ 0 },
};

static int host_of[MAX_RANKS];
static _Thread_local MPI_Halo cells[MAX_CELLS];
static _Thread_local int num_cells;

void check_code(const char *file, int line, int code, const char *pattern)
{
	char text[MPI_MAX_ERROR_STRING];
	regex_t regex;
	int len;

	if (!code && !pattern)
		return;
	MPI_Error_string(code, text, &len);
	if (!code || !pattern || regcomp(&regex, pattern, REG_EXTENDED) ||
	    regexec(&regex, text, 0, NULL, 0))
		test_fail_at(file, line, "got '%s', not '%s'", text, pattern ? pattern : "success");
	regfree(&regex);
}

int value_at(int of_rank, int key, int i)
{
	return (key * 64 + of_rank) * 1009 + i;
}

void fill(int *data, int count, int key)
{
	for (int i = 0; i < count; i++)
		data[i] = value_at(rank, key, i);
}

bool holds(const int *data, int count, int of_rank, int key)
{
	for (int i = 0; i < count; i++)
		if (data[i] != value_at(of_rank, key, i))
			return false;
	return true;
}

static void learn_hosts(void)
{
	MPI_Comm host;
	int first;

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	MPI_Allreduce(&rank, &first, 1, MPI_INT, MPI_MIN, host);
	MPI_Comm_free(&host);
	first++;
	MPI_Allgather(&first, 1, MPI_INT, host_of, 1, MPI_INT, MPI_COMM_WORLD);
}

int *alloc_shared(int count, MPI_Comm comm)
{
	int *data;

	if (!host_of[0])
		learn_hosts();
	OK(MPIX_Halo_alloc(count * sizeof(int), comm, &data));
	CHECK((size_t)data % 64 == 0);
	return data;
}

bool is_on_my_host(int world_rank)
{
	CHECK(host_of[0]);
	return host_of[world_rank] == host_of[rank];
}

static MPI_Halo new_cell(const char *name, MPI_Datatype type, int count)
{
	CHECK(num_cells < MAX_CELLS);
	OK(MPIX_Halo_cell_init(&cells[num_cells], name, type, count));
	return cells[num_cells++];
}

MPI_Halo add_local(MPI_Halo_ex ex, const char *name, MPI_Datatype type, int count)
{
	MPI_Halo cell = new_cell(name, type, count);

	OK(MPIX_Halo_cell_bind_local(ex, cell));
	return cell;
}

MPI_Halo add_remote(MPI_Halo_ex ex, int owner, const char *name, MPI_Datatype type, int count)
{
	MPI_Halo cell = new_cell("ghost", type, count);

	OK(MPIX_Halo_cell_bind_remote(ex, cell, owner, name));
	return cell;
}

void exchange(MPI_Halo_ex ex)
{
	OK(MPIX_Halo_iexchange(ex));
	OK(MPIX_Halo_iexchange_wait(ex));
}

int *get(MPI_Halo cell)
{
	void *data;

	OK(MPIX_Halo_cell_get(cell, &data));
	return data;
}

size_t ghost_size(MPI_Halo_ex ex)
{
	MPI_Aint bytes;

	OK(MPIX_Halo_exchange_ghost_size(ex, &bytes));
	return bytes;
}

struct ring ring_open_on(MPI_Comm comm, int count)
{
	struct ring ring;

	OK(MPIX_Halo_exchange_init_comm(&ring.ex, comm));
	ring.edge = add_local(ring.ex, "edge", MPI_INT, count);
	ring.ghost = add_remote(ring.ex, LEFT, "edge", MPI_INT, count);
	return ring;
}

struct ring ring_open(int count)
{
	return ring_open_on(MPI_COMM_WORLD, count);
}

void finish(MPI_Halo_ex ex)
{
	OK(MPIX_Halo_exchange_free(&ex));
	CHECK(ex == MPI_HALO_EX_NULL);
	while (num_cells) {
		OK(MPIX_Halo_cell_free(&cells[--num_cells]));
		CHECK(cells[num_cells] == MPI_HALO_NULL);
	}
}
