#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "example.h"

#define DEFAULT_RANKS 4
#define TIME_LIMIT 60

void *example_wait(struct launch_fabric *fab)
{
	struct fi_cq_tagged_entry entry;
	struct fi_cq_err_entry error = { 0 };
	ssize_t ret;

	do
		ret = fi_cq_sread(fab->cq, &entry, 1, NULL, -1);
	while (ret == -FI_EAGAIN);

	if (ret == -FI_EAVAIL && fi_cq_readerr(fab->cq, &error, 0) == 1) {
		launch_warn(fab->job, "a run failed: %s",
			    fi_cq_strerror(fab->cq, error.prov_errno, error.err_data, NULL, 0));
		launch_abort(fab->job);
	}
	launch_must(fab->job, "fi_cq_sread", ret);
	return entry.op_context;
}

static int rank_main(struct launch_job *job, void *provider)
{
	struct launch_fabric_attr attr;
	struct launch_fabric fab;
	int ret;

	ret = launch_fabric_attr_init(&attr, provider, FI_TAGGED | FI_SCHEDULE);
	if (!ret)
		ret = launch_fabric_open(job, &attr, &fab);
	launch_fabric_attr_free(&attr);
	if (ret)
		return EXIT_FAILURE;

	example_run(job, &fab);

	launch_barrier(job);
	return launch_fabric_close(&fab) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int usage(FILE *to, int status)
{
	fprintf(to,
		"Usage: %s [-n RANKS] [-p PROVIDER]\n"
		"  -n, --ranks=RANKS        processes to start (default %d, or mpirun's)\n"
		"  -p, --provider=PROVIDER  such as tcp or sockets (default: the fastest)\n"
		"  -h, --help               print this text\n",
		program_invocation_short_name, DEFAULT_RANKS);
	return status;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "ranks", required_argument, NULL, 'n' },
		{ "provider", required_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	uint64_t ranks = launch_default_ranks(DEFAULT_RANKS);
	char *provider = NULL;
	int option;

	while ((option = getopt_long(argc, argv, "n:p:h", options, NULL)) != -1) {
		if (option == 'h')
			return usage(stdout, EXIT_SUCCESS);
		if (option == 'p')
			provider = optarg;
		else if (option != 'n' ||
			 !launch_parse_number("--ranks", optarg, 1, LAUNCH_MAX_RANKS, &ranks))
			return usage(stderr, LAUNCH_EXIT_USAGE);
	}
	if (optind < argc) {
		launch_warn(NULL, "unexpected argument '%s'", argv[optind]);
		return usage(stderr, LAUNCH_EXIT_USAGE);
	}
	return launch_run(
		&(struct launch_attr){ .ranks = (int)ranks, .timeout = TIME_LIMIT, .mpirun = true },
		rank_main, provider);
}
