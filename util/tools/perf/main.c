#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "perf.h"

#define COMMANDS_IN_BATCH 20000

static void poll_counter(void *cntr)
{
	fi_cntr_read(cntr);
}

void perf_barrier(struct perf *perf)
{
	launch_barrier_polling(perf->job, poll_counter, perf->cntr);
}

uint64_t perf_rounds(const struct perf *perf, size_t commands)
{
	if (perf->options->iterations)
		return perf->options->iterations;
	return (COMMANDS_IN_BATCH + commands - 1) / commands;
}

void perf_run_failed(struct perf *perf, struct fid_sched *sched, int ret)
{
	struct fi_sched_error error;

	launch_warn(perf->job, "a run failed: %s",
		    fi_sched_query_error(sched, &error) ? fi_strerror(-ret) : error.text);
	launch_abort(perf->job);
}

static void describe_job(const struct perf *perf)
{
	static const char prefix[] = "FI_OFI_SCHED_";

	perf_comment(perf, "%s, %d ranks, %s, median of %u batches",
		     perf->fab.info->fabric_attr->prov_name, launch_size(perf->job),
		     launch_is_bound(perf->job) ? "each bound to a CPU" : "not bound",
		     perf->options->batches);
	for (char **setting = environ; *setting; setting++) {
		if (!strncmp(*setting, prefix, strlen(prefix)))
			perf_comment(perf, "%s", *setting);
	}
}

static int rank_main(struct launch_job *job, void *arg)
{
	const struct perf_options *options = arg;
	struct perf perf = { .options = options, .job = job };
	struct fi_cntr_attr cntr_attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct launch_fabric_attr attr;
	int ret;

	if (options->measures[PERF_COUNT])
		setenv("FI_OFI_SCHED_SHM", "0", 1);
	ret = launch_fabric_attr_init(&attr, options->provider, FI_TAGGED | FI_SCHEDULE);
	if (!ret)
		ret = launch_fabric_open(job, &attr, &perf.fab);
	launch_fabric_attr_free(&attr);
	if (ret)
		return EXIT_FAILURE;
	LAUNCH_MUST(job, fi_cntr_open(perf.fab.domain, &cntr_attr, &perf.cntr, NULL));

	describe_job(&perf);
	if (options->measures[PERF_CHAIN])
		perf_chain(&perf);
	else if (options->measures[PERF_MATCH])
		perf_match(&perf);
	else if (options->measures[PERF_COUNT])
		perf_count(&perf);
	else
		perf_allreduce(&perf);

	perf_barrier(&perf);
	LAUNCH_MUST(job, fi_close(&perf.cntr->fid));
	return launch_fabric_close(&perf.fab) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct perf_options options;

	perf_parse_options(argc, argv, &options);
	return launch_run(&options.launch, rank_main, &options);
}
