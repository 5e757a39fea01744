#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "perf.h"

#define DEFAULT_RANKS 2
#define DEFAULT_BATCHES 9
#define DEFAULT_TIMEOUT 600
#define DEFAULT_MEASURES "sched,bare,sleep,compute"
#define DEFAULT_SIZES "8:16M"
#define DEFAULT_CHAINS "1000,10000,100000,1000000"
#define DEFAULT_RECEIVES "100,1000,10000,100000"

#define MAX_SIZE (1ULL << 30)
#define MAX_COUNT (1ULL << 24)
#define MAX_ITERATIONS 1000000000

enum {
	OPTION_CSV = CHAR_MAX + 1,
	OPTION_NO_BIND
};

/* The options whose defaults and checks depend on one another, as they were typed. */
struct lists {
	const char *measures;
	const char *sizes;
	const char *counts;
};

static const char *const measure_names[PERF_NUM_MEASURES] = {
	[PERF_SCHED] = "sched",	    [PERF_BARE] = "bare",   [PERF_SLEEP] = "sleep",
	[PERF_COMPUTE] = "compute", [PERF_CHAIN] = "chain", [PERF_MATCH] = "match",
	[PERF_COUNT] = "count",
};

static void print_help(void)
{
	printf("Usage: fi_sched_perf [OPTION]...\n"
	       "Times an allreduce of doubles as a schedule, and on the bare core provider.\n\n"
	       "  -n, --ranks=N          processes to start (default %d, or mpirun's)\n"
	       "  -p, --provider=NAME    such as tcp or verbs (default: the fastest)\n"
	       "  -m, --measure=LIST     any of " DEFAULT_MEASURES " (default: all four),\n"
	       "                         or one of chain, match and count\n"
	       "  -s, --sizes=LIST       bytes, such as 8,64K or a doubling range (default %s)\n"
	       "  -c, --counts=LIST      commands for chain (default " DEFAULT_CHAINS "),\n"
	       "                         receives for match (default " DEFAULT_RECEIVES ")\n"
	       "  -b, --batches=N        report the median of N batches (default %d)\n"
	       "  -i, --iterations=N     runs in a batch (default: to suit the size)\n"
	       "  -t, --timeout=SECONDS  limit for the whole job, 0 for none (default %d)\n"
	       "      --no-bind          do not bind each rank to a CPU\n"
	       "      --csv              print comma-separated values\n"
	       "  -h, --help             print this text\n",
	       DEFAULT_RANKS, DEFAULT_SIZES, DEFAULT_BATCHES, DEFAULT_TIMEOUT);
}

static _Noreturn void exit_usage(void)
{
	fputs("Try 'fi_sched_perf --help'.\n", stderr);
	exit(LAUNCH_EXIT_USAGE);
}

static uint64_t number(const char *option, uint64_t min, uint64_t max)
{
	uint64_t value;

	if (!launch_parse_number(option, optarg, min, max, &value))
		exit_usage();
	return value;
}

static void parse_measures(const char *text, bool *measures)
{
	do {
		size_t len = strcspn(text, ",");
		int i = 0;

		while (i < PERF_NUM_MEASURES && (strlen(measure_names[i]) != len ||
						 strncmp(text, measure_names[i], len) != 0))
			i++;
		if (i == PERF_NUM_MEASURES) {
			launch_warn(NULL, "unknown measurement '%.*s'", (int)len, text);
			exit_usage();
		}
		measures[i] = true;
		text += len;
	} while (*text++);
}

/* Reads digits and an optional K, M or G, and moves past them.  0 stands for a bad value. */
static uint64_t parse_amount(const char **text, uint64_t max)
{
	static const char units[] = "KMG";
	const char *unit;
	uint64_t value;
	char *end;
	int shift;

	if (**text < '0' || **text > '9')
		return 0;
	value = strtoull(*text, &end, 10);
	unit = *end ? strchr(units, *end) : NULL;
	shift = unit ? 10 * (int)(unit - units + 1) : 0;
	*text = unit ? end + 1 : end;
	return value <= max >> shift ? value << shift : 0;
}

static void parse_list(const char *option, const char *whole, uint64_t multiple, uint64_t max,
		       struct perf_list *list)
{
	const char *text = whole;

	do {
		uint64_t first = parse_amount(&text, max);
		uint64_t last = first;

		if (*text == ':') {
			text++;
			last = parse_amount(&text, max);
		}
		if (!first || first % multiple || last < first || (*text && *text != ',')) {
			launch_warn(NULL,
				    "%s takes multiples of %zu from %zu to %zu, "
				    "as in 8,64K or 8:1M, not '%s'",
				    option, (size_t)multiple, (size_t)multiple, (size_t)max, whole);
			exit_usage();
		}
		for (uint64_t value = first; value <= last; value *= 2) {
			if (list->len == PERF_MAX_LIST) {
				launch_warn(NULL, "%s takes at most %d values", option,
					    PERF_MAX_LIST);
				exit_usage();
			}
			list->values[list->len++] = value;
		}
	} while (*text++);
}

static void refuse_if(bool bad, const char *why)
{
	if (bad) {
		launch_warn(NULL, "%s", why);
		exit_usage();
	}
}

static void parse_lists(const struct lists *lists, struct perf_options *options)
{
	bool *measures = options->measures;

	parse_measures(lists->measures, measures);
	if (measures[PERF_CHAIN] || measures[PERF_MATCH]) {
		const char *counts = measures[PERF_CHAIN] ? DEFAULT_CHAINS : DEFAULT_RECEIVES;

		refuse_if(strchr(lists->measures, ','), "chain and match must be measured alone");
		refuse_if(lists->sizes, "chain and match take --counts, not --sizes");
		parse_list("--counts", lists->counts ? lists->counts : counts, 1, MAX_COUNT,
			   &options->counts);
		return;
	}

	refuse_if(measures[PERF_COUNT] &&
			  (strchr(lists->measures, ',') || options->launch.ranks != 2),
		  "count must be measured alone, on 2 ranks");
	refuse_if(lists->counts, "--counts is for chain and match");
	parse_list("--sizes", lists->sizes ? lists->sizes : DEFAULT_SIZES, sizeof(double), MAX_SIZE,
		   &options->sizes);
	/* Overlap is a share of the blocking time. */
	measures[PERF_SCHED] |= measures[PERF_SLEEP] || measures[PERF_COMPUTE];
}

static void parse_option(int option, struct perf_options *options, struct lists *lists)
{
	switch (option) {
	case 'n':
		options->launch.ranks = (int)number("--ranks", 1, LAUNCH_MAX_RANKS);
		break;
	case 'p':
		options->provider = optarg;
		break;
	case 'm':
		lists->measures = optarg;
		break;
	case 's':
		lists->sizes = optarg;
		break;
	case 'c':
		lists->counts = optarg;
		break;
	case 'b':
		options->batches = (unsigned int)number("--batches", 1, PERF_MAX_BATCHES);
		break;
	case 'i':
		options->iterations = number("--iterations", 1, MAX_ITERATIONS);
		break;
	case 't':
		options->launch.timeout = (unsigned int)number("--timeout", 0, INT_MAX);
		break;
	case OPTION_NO_BIND:
		options->launch.bind = false;
		break;
	case OPTION_CSV:
		options->csv = true;
		break;
	case 'h':
		print_help();
		exit(EXIT_SUCCESS);
	default:
		exit_usage();
	}
}

void perf_parse_options(int argc, char **argv, struct perf_options *options)
{
	static const struct option names[] = {
		{ "ranks", required_argument, NULL, 'n' },
		{ "provider", required_argument, NULL, 'p' },
		{ "measure", required_argument, NULL, 'm' },
		{ "sizes", required_argument, NULL, 's' },
		{ "counts", required_argument, NULL, 'c' },
		{ "batches", required_argument, NULL, 'b' },
		{ "iterations", required_argument, NULL, 'i' },
		{ "timeout", required_argument, NULL, 't' },
		{ "no-bind", no_argument, NULL, OPTION_NO_BIND },
		{ "csv", no_argument, NULL, OPTION_CSV },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct lists lists = { .measures = DEFAULT_MEASURES };
	int option;

	*options = (struct perf_options){
		.launch = { .ranks = launch_default_ranks(DEFAULT_RANKS),
			    .timeout = DEFAULT_TIMEOUT,
			    .bind = true,
			    .mpirun = true },
		.batches = DEFAULT_BATCHES,
	};
	while ((option = getopt_long(argc, argv, "n:p:m:s:c:b:i:t:h", names, NULL)) != -1)
		parse_option(option, options, &lists);
	if (optind < argc) {
		launch_warn(NULL, "unexpected argument '%s'", argv[optind]);
		exit_usage();
	}
	parse_lists(&lists, options);
}
