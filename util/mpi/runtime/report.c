#include "util/mpi/runtime/report.h"

#include <inttypes.h>
#include <string.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/procs.h"
#include "util/mpi/runtime/settings.h"
#include "util/mpi/runtime/timing.h"

#define MOST_REASONS 8

uint64_t report_counts[NUM_COLLECTIVES][NUM_OUTCOMES];

/* Why this rank has handed calls over.  The last one is also in `latest_reason`. */
static const char *reasons[MOST_REASONS];
static const char *_Atomic latest_reason;

_Thread_local const char *report_own_reason;

void report_forbid(const char *function, const char *why)
{
	error_print("rank %d: FI_SCHED_MPI_STRICT forbids handing %s to the MPI library: %s",
		    layer.world_rank, function, why);
	error_abort();
}

static LAYER_COLD void note_reason(const char *function, const char *why)
{
	size_t i = 0;

	if (settings.strict)
		report_forbid(function, why);
	FI_INFO(&layer_prov, FI_LOG_CORE, "%s goes to the MPI library: %s\n", function, why);
	layer_lock();
	while (i < MOST_REASONS - 1 && reasons[i] && reasons[i] != why)
		i++;
	reasons[i] = why;
	layer_unlock();
	latest_reason = why;
}

int report_hand_over(enum collective collective, const char *function, const char *why)
{
	if (unlikely(why != latest_reason))
		note_reason(function, why);
	if (unlikely(timing.is_on))
		report_own_reason = why;
	report_count(collective, HANDED_OVER);
	return LAYER_DECLINED;
}

static void print(uint64_t counts[NUM_COLLECTIVES][NUM_OUTCOMES], bool of_all_ranks)
{
	uint64_t total[NUM_OUTCOMES] = { 0 };

	for (int i = 0; i < NUM_COLLECTIVES; i++)
		for (int outcome = 0; outcome < NUM_OUTCOMES; outcome++)
			total[outcome] += counts[i][outcome];
	error_print("%" PRIu64 " collectives ran as schedules (%" PRIu64 " built), %" PRIu64
		    " went to the MPI library",
		    total[RAN], total[BUILT], total[HANDED_OVER]);
	for (int i = 0; i < NUM_COLLECTIVES; i++)
		if (counts[i][RAN] || counts[i][BUILT] || counts[i][HANDED_OVER])
			error_print("  %-20s %10" PRIu64 " ran %10" PRIu64 " built %10" PRIu64
				    " to the library",
				    shapes[i].name, counts[i][RAN], counts[i][BUILT],
				    counts[i][HANDED_OVER]);
	if (total[RAN])
		error_print("  over %s", layer.provider);
	for (int i = 0; i < MOST_REASONS && reasons[i]; i++)
		error_print("  to the library because %s", reasons[i]);
	if (timing.is_on)
		timing_print(of_all_ranks ? layer.world_size : 1);
	if (!of_all_ranks)
		error_print("  these are the counts of rank 0 alone");
}

void report_finish(void)
{
	uint64_t sums[NUM_COLLECTIVES][NUM_OUTCOMES];
	/* A program with fault tolerance may have lost ranks, or revoked the world. */
	bool summed = layer.has_world &&
		      !PMPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN) &&
		      !library.Allreduce(report_counts, sums, NUM_COLLECTIVES * NUM_OUTCOMES,
					 MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);

	if (summed && layer.world->is_timed)
		timing_gather();
	if (settings.report && !layer.world_rank)
		print(summed ? sums : report_counts, summed);
	if (settings.report_csv && !layer.world_rank)
		timing_write_csv(settings.report_csv);
	timing_close();
	memset(report_counts, 0, sizeof(report_counts));
}
