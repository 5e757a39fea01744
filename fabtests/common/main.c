/* The command line of every conformance program, and its loop over the cases. */
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "internal.h"

enum action {
	RUN,
	LIST_CASES,
	LIST_PROVIDERS,
	HELP
};

struct options {
	enum action action;
	const char *provider;
	const char *node;
	uint64_t seed;
	bool quick;
	char **patterns;
	int num_patterns;
};

static void usage(FILE *to)
{
	fprintf(to,
		"Usage: %s [OPTION]... [CASE]...\n"
		"Runs conformance cases: all, or those named (shell patterns work).\n\n"
		"  -p, --provider NAME   the provider to test (default: the first with "
		"FI_SCHEDULE)\n"
		"  -s, --source ADDRESS  the local address (default: loopback)\n"
		"  -S, --seed NUMBER     the seed of random cases (default: 1)\n"
		"  -q, --quick           run a short, representative subset\n"
		"  -l, --list            list the cases\n"
		"  -L, --list-providers  list the providers that offer FI_SCHEDULE\n"
		"  -h, --help            print this text\n",
		program_invocation_short_name);
}

static bool parse_options(int argc, char **argv, struct options *opts)
{
	static const struct option names[] = {
		{ "provider", required_argument, NULL, 'p' },
		{ "source", required_argument, NULL, 's' },
		{ "seed", required_argument, NULL, 'S' },
		{ "quick", no_argument, NULL, 'q' },
		{ "list", no_argument, NULL, 'l' },
		{ "list-providers", no_argument, NULL, 'L' },
		{ "help", no_argument, NULL, 'h' },
		{ NULL, 0, NULL, 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, "p:s:S:qlLh", names, NULL)) != -1) {
		switch (option) {
		case 'p':
			opts->provider = optarg;
			break;
		case 's':
			opts->node = optarg;
			break;
		case 'S':
			if (!launch_parse_number("the seed", optarg, 0, UINT64_MAX, &opts->seed))
				return false;
			break;
		case 'q':
			opts->quick = true;
			break;
		case 'l':
			opts->action = LIST_CASES;
			break;
		case 'L':
			opts->action = LIST_PROVIDERS;
			break;
		case 'h':
			opts->action = HELP;
			break;
		default:
			usage(stderr);
			return false;
		}
	}
	opts->patterns = argv + optind;
	opts->num_patterns = argc - optind;
	return true;
}

/* A mistyped name must not look like a pass. */
static bool patterns_match(const struct options *opts, const struct test_case *cases, size_t count)
{
	for (int i = 0; i < opts->num_patterns; i++) {
		size_t match = 0;

		while (match < count && fnmatch(opts->patterns[i], cases[match].name, 0))
			match++;
		if (match == count) {
			launch_warn(NULL, "no case matches '%s': --list shows the names",
				    opts->patterns[i]);
			return false;
		}
	}
	return true;
}

static bool is_chosen(const struct options *opts, const struct test_case *test_case)
{
	for (int i = 0; i < opts->num_patterns; i++) {
		if (!fnmatch(opts->patterns[i], test_case->name, 0))
			return true;
	}
	return !opts->num_patterns && (!opts->quick || (test_case->flags & TEST_QUICK));
}

static unsigned int time_limit(const struct test_case *test_case)
{
	return test_case->timeout ? test_case->timeout : TEST_DEFAULT_TIMEOUT;
}

static void list_cases(const struct options *opts, const struct test_case *cases, size_t count)
{
	for (const struct test_case *test_case = cases; test_case < cases + count; test_case++) {
		if (is_chosen(opts, test_case))
			printf("%-40s ranks %d, limit %3u s, %s\n", test_case->name,
			       test_case->ranks, time_limit(test_case),
			       test_case->flags & TEST_OFI_SCHED ? "ofi_sched only" : "portable");
	}
}

/* These return whether the case failed. */

static bool launch_case(struct test_plan *plan)
{
	const struct test_case *test_case = plan->test_case;
	struct launch_attr attr = { .ranks = test_case->ranks, .timeout = time_limit(test_case) };
	uint64_t start = launch_now_ns();
	int status = launch_run(&attr, test_rank_main, plan);

	if (!status)
		printf("PASS %s (%.2f s)\n", test_case->name,
		       (double)(launch_now_ns() - start) / 1e9);
	else if (status == LAUNCH_EXIT_SKIP)
		printf("SKIP %s: %.*s\n", test_case->name, TEST_REASON_SIZE,
		       plan->notes->skip_reason);
	else
		printf("FAIL %s: %s, with seed %" PRIu64 "\n", test_case->name,
		       status == LAUNCH_EXIT_TIMEOUT ? "time limit passed" : "a rank failed",
		       plan->seed);
	return status && status != LAUNCH_EXIT_SKIP;
}

static const struct launch_attr one_rank = { .ranks = 1, .timeout = TEST_DEFAULT_TIMEOUT };

static int look_for_caps(struct launch_job *job, void *arg)
{
	const struct test_plan *plan = arg;
	char *name = test_find_provider(plan->provider, plan->node, plan->test_case->caps);

	(void)job;
	plan->notes->has_caps = name && !strcmp(name, plan->provider);
	free(name);
	return 0;
}

static bool has_caps(struct test_plan *plan)
{
	if (plan->notes->caps_sought != plan->test_case->caps) {
		plan->notes->caps_sought = plan->test_case->caps;
		plan->notes->has_caps = false;
		if (plan->notes->core & TEST_RDMA)
			launch_run(&one_rank, look_for_caps, plan);
		else
			look_for_caps(NULL, plan);
	}
	return plan->notes->has_caps;
}

static bool run_case(struct test_plan *plan)
{
	const struct test_case *test_case = plan->test_case;
	unsigned int cores = test_case->flags & (TEST_TCP | TEST_RDMA | TEST_STRICT);
	bool excused;

	if ((test_case->flags & TEST_OFI_SCHED) && !test_is_ofi_sched(plan->provider)) {
		printf("N/A  %s: it is about ofi_sched\n", test_case->name);
		return false;
	}
	if (cores && test_is_ofi_sched(plan->provider) && !(cores & plan->notes->core)) {
		printf("N/A  %s: it is about another core\n", test_case->name);
		return false;
	}
	if (test_case->caps && !(test_case->flags & TEST_COLD)) {
		if (!has_caps(plan)) {
			excused = test_may_lack(plan->provider, test_case->caps);
			printf("%s %s: the provider lacks %s\n", excused ? "N/A " : "FAIL",
			       test_case->name, fi_tostr(&test_case->caps, FI_TYPE_CAPS));
			return !excused;
		}
	}
	return launch_case(plan);
}

/* Runs the chosen cases whose TEST_COLD flag equals cold. */
static bool run_cases(const struct options *opts, struct test_plan *plan,
		      const struct test_case *cases, size_t count, unsigned int cold)
{
	bool failed = false;

	for (plan->test_case = cases; plan->test_case < cases + count; plan->test_case++) {
		if ((plan->test_case->flags & TEST_COLD) == cold &&
		    is_chosen(opts, plan->test_case))
			failed |= run_case(plan);
	}
	return failed;
}

struct probe {
	const struct options *opts;
	struct test_notes *notes;
};

static int probe_provider(struct launch_job *job, void *arg)
{
	struct probe *probe = arg;
	char *name = test_find_provider(probe->opts->provider, probe->opts->node, 0);

	(void)job;
	snprintf(probe->notes->provider, sizeof(probe->notes->provider), "%s", name ? name : "");
	probe->notes->core = name ? test_core_of(name, probe->opts->node) : 0;
	free(name);
	return 0;
}

static bool has_cold_case(const struct options *opts, const struct test_case *cases, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if ((cases[i].flags & TEST_COLD) && is_chosen(opts, &cases[i]))
			return true;
	}
	return false;
}

static bool run_program(const struct options *opts, const struct test_case *cases, size_t count,
			struct test_notes *notes)
{
	struct probe probe = { opts, notes };
	struct test_plan plan = { .provider = notes->provider,
				  .node = opts->node,
				  .seed = opts->seed,
				  .quick = opts->quick,
				  .notes = notes };
	bool failed = false;

	/*
	 * This process may call libfabric only once the cold cases are over, and never with a card:
	 * the device that it would open cannot serve its children.
	 */
	if (has_cold_case(opts, cases, count) || !opts->provider || !test_uses_tcp(opts->provider))
		failed = launch_run(&one_rank, probe_provider, &probe) || !*notes->provider ||
			 run_cases(opts, &plan, cases, count, TEST_COLD);
	if (!(notes->core & TEST_RDMA))
		probe_provider(NULL, &probe);
	if (!*notes->provider) {
		printf("FAIL provider: '%s' did not load, or lacks FI_SCHEDULE; "
		       "check FI_PROVIDER_PATH\n",
		       opts->provider ? opts->provider : "any");
		return true;
	}
	return run_cases(opts, &plan, cases, count, 0) || failed;
}

int test_main(int argc, char **argv, const struct test_case *cases, size_t count)
{
	struct options opts = { .seed = 1 };
	struct test_notes *notes;

	if (!parse_options(argc, argv, &opts) || !patterns_match(&opts, cases, count))
		return LAUNCH_EXIT_USAGE;

	switch (opts.action) {
	case HELP:
		usage(stdout);
		return EXIT_SUCCESS;
	case LIST_CASES:
		list_cases(&opts, cases, count);
		return EXIT_SUCCESS;
	case LIST_PROVIDERS:
		return test_list_providers(opts.provider, opts.node) ? EXIT_SUCCESS : EXIT_FAILURE;
	case RUN:
		break;
	}

	notes = mmap(NULL, sizeof(*notes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	if (notes == MAP_FAILED) {
		launch_warn(NULL, "mmap: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	return run_program(&opts, cases, count, notes) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int test_main_suites(int argc, char **argv, const struct test_suite *const *suites)
{
	/* Static, or the ranks would inherit it as a leak. */
	static ARRAY_OF(struct test_case) cases;

	for (; *suites; suites++) {
		for (size_t i = 0; i < (*suites)->count; i++) {
			if (!array_append(&cases, (*suites)->cases[i])) {
				launch_warn(NULL, "out of memory");
				return EXIT_FAILURE;
			}
		}
	}
	return test_main(argc, argv, cases.items, cases.count);
}
