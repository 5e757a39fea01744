#include "report.h"

#include <inttypes.h>

#include <rdma/providers/fi_prov.h>

#include "error.h"

uint64_t report_counts[NUM_COLLECTIVES][NUM_OUTCOMES];

static bool strict;
static bool wanted;

static int read_switch(const char *name, const char *help, bool *on)
{
	int value = 0;
	int ret;

	fi_param_define(&layer_prov, name, FI_PARAM_BOOL, "%s (default: no)", help);
	ret = fi_param_get_bool(&layer_prov, name, &value);
	/* Whoever set it to something odd did not mean it to be off. */
	*on = value || (ret && ret != -FI_ENODATA);
	if (*on && (ret || value < 0))
		return error_set(MPI_ERR_ARG, "the setting %s takes 0 or 1", name);
	return MPI_SUCCESS;
}

int report_read_settings(void)
{
	int err =
		read_switch("report", "Print where the collectives went, at MPI_Finalize", &wanted);
	int strict_err = read_switch(
		"strict", "Abort rather than hand a collective to the MPI library", &strict);

	return strict_err ? strict_err : err;
}

LAYER_COLD int report_hand_over(enum collective collective, const char *function, const char *why)
{
	if (strict) {
		error_print(
			"rank %d: FI_SCHED_MPI_STRICT forbids handing %s to the MPI library: %s",
			layer.world_rank, function, why);
		error_abort();
	}
	FI_INFO(&layer_prov, FI_LOG_CORE, "%s goes to the MPI library: %s\n", function, why);
	report_count(collective, HANDED_OVER);
	return LAYER_DECLINED;
}

void report_finish(void)
{
	uint64_t sums[NUM_COLLECTIVES][NUM_OUTCOMES];
	uint64_t total[NUM_OUTCOMES] = { 0 };

	PMPI_Allreduce(report_counts, sums, NUM_COLLECTIVES * NUM_OUTCOMES, MPI_UINT64_T, MPI_SUM,
		       MPI_COMM_WORLD);
	if (!wanted || layer.world_rank)
		return;
	for (int i = 0; i < NUM_COLLECTIVES; i++)
		for (int outcome = 0; outcome < NUM_OUTCOMES; outcome++)
			total[outcome] += sums[i][outcome];
	error_print("%" PRIu64 " collectives ran as schedules (%" PRIu64 " built), %" PRIu64
		    " went to the MPI library",
		    total[RAN], total[BUILT], total[HANDED_OVER]);
	for (int i = 0; i < NUM_COLLECTIVES; i++)
		if (sums[i][RAN] || sums[i][BUILT] || sums[i][HANDED_OVER])
			error_print("  %-20s %10" PRIu64 " ran %10" PRIu64 " built %10" PRIu64
				    " to the library",
				    shapes[i].name, sums[i][RAN], sums[i][BUILT],
				    sums[i][HANDED_OVER]);
}
