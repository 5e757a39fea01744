#include "util/mpi/runtime/timing.h"

#include <stddef.h>

#include "util/lib/base/output.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/settings.h"

#define LAST_RANGE 30

struct timing timing;

void timing_open(void)
{
	if (timing.is_on)
		return;
	if (settings.report_csv && !layer.world_rank)
		output_remove_older(settings.report_csv);
	timing.since = seconds_now();
	timing.is_on = true;
}

void timing_close(void)
{
	timing.is_on = false;
	table_free(&timing.keys);
	array_free(&timing);
}

static uint32_t row_of(const struct timing_key *key)
{
	int id = -1;

	layer_lock();
	if (array_reserve(timing.items, timing.room, timing.count + 1))
		id = table_add(&timing.keys, key,
			       offsetof(struct timing_key, how) + strlen(key->how));
	if (id > (int)timing.count)
		timing.items[timing.count++] = (struct timing_row){ .key = *key };
	layer_unlock();
	return id > 0 ? (uint32_t)id - 1 : TIMING_NO_ROW;
}

uint32_t timing_find_row(enum collective collective, enum form form, uint64_t size, enum link link,
			 const char *how)
{
	struct timing_key key = { .collective = collective, .form = form, .link = link };

	while (key.range < LAST_RANGE && size > timing_range_end(key.range))
		key.range++;
	memcpy(key.how, how, strnlen(how, sizeof(key.how) - 1));
	return row_of(&key);
}

void timing_add(uint32_t row, struct timing_sums sums)
{
	layer_lock();
	if (row < timing.count) {
		struct timing_sums *total = &timing.items[row].sums;

		total->calls += sums.calls;
		total->bytes += sums.bytes;
		total->in_background += sums.in_background;
		total->seconds += sums.seconds;
	}
	layer_unlock();
}

static void take_rows(MPI_Comm comm, int from)
{
	struct timing_row *rows;
	MPI_Status status;
	int len;

	PMPI_Probe(from, 0, comm, &status);
	PMPI_Get_count(&status, MPI_BYTE, &len);
	if (!array_new(rows, len / sizeof(*rows))) {
		error_print("no memory for the report");
		error_abort();
	}
	PMPI_Recv(rows, len, MPI_BYTE, from, 0, comm, MPI_STATUS_IGNORE);
	for (size_t i = 0; i < len / sizeof(*rows); i++)
		timing_add(row_of(&rows[i].key), rows[i].sums);
	free(rows);
}

/* Up a binomial tree, since ranks have different rows. */
void timing_gather(void)
{
	int rank = layer.world_rank, step = 1;
	MPI_Comm comm;

	library.Comm_dup(MPI_COMM_WORLD, &comm);
	PMPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
	for (; !(rank & step) && step < (int)layer.world_size; step *= 2) {
		if (rank + step < (int)layer.world_size)
			take_rows(comm, rank + step);
	}
	if (rank)
		PMPI_Send(timing.items, (int)(timing.count * sizeof(*timing.items)), MPI_BYTE,
			  rank - step, 0, comm);
	library.Comm_free(&comm);
}
