#include <getopt.h>
#include <limits.h>

#include "util/lib/base/array.h"
#include "util/tools/goal/tool.h"

#define DEFAULT_SIZE 8
#define DEFAULT_ITERATIONS 10
#define DEFAULT_TIMEOUT 600
#define MAX_ITERATIONS 1000000
#define MAX_PARAMETER 1e12

enum {
	REORDER = CHAR_MAX + 1,
	DOT,
	SVG,
	PLAIN,
	IN_PLACE,
	LIST,
	OP,
	TYPE,
	PER_HOST,
	PER_NODE,
	PER_CACHE,
	LOCAL,
	SLOWER,
	FROM,
	UNTIL
};

static const char *const command_names[] = { "check", "detect", "optimize", "simulate",
					     "draw",  "gen",	"run",	    "plain" };

static const struct option long_options[] = {
	{ "latency", required_argument, NULL, 'L' },
	{ "overhead", required_argument, NULL, 'o' },
	{ "gap", required_argument, NULL, 'g' },
	{ "gap-per-byte", required_argument, NULL, 'G' },
	{ "overhead-per-byte", required_argument, NULL, 'O' },
	{ "eager-limit", required_argument, NULL, 'S' },
	{ "per-host", required_argument, NULL, PER_HOST },
	{ "per-node", required_argument, NULL, PER_NODE },
	{ "per-cache", required_argument, NULL, PER_CACHE },
	{ "local", required_argument, NULL, LOCAL },
	{ "slower", required_argument, NULL, SLOWER },
	{ "from", required_argument, NULL, FROM },
	{ "until", required_argument, NULL, UNTIL },
	{ "reorder", no_argument, NULL, REORDER },
	{ "dot", no_argument, NULL, DOT },
	{ "svg", no_argument, NULL, SVG },
	{ "ranks", required_argument, NULL, 'n' },
	{ "size", required_argument, NULL, 's' },
	{ "algorithm", required_argument, NULL, 'a' },
	{ "root", required_argument, NULL, 'r' },
	{ "op", required_argument, NULL, OP },
	{ "type", required_argument, NULL, TYPE },
	{ "in-place", no_argument, NULL, IN_PLACE },
	{ "plain", no_argument, NULL, PLAIN },
	{ "list", no_argument, NULL, LIST },
	{ "iterations", required_argument, NULL, 'i' },
	{ "provider", required_argument, NULL, 'p' },
	{ "timeout", required_argument, NULL, 't' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static _Noreturn void exit_with_help(void)
{
	const struct fisched_loggops model = FISCHED_LOGGOPS_DEFAULT, local = LOCAL_LOGGOPS_DEFAULT;

	printf("Usage: fi_sched_goal COMMAND [OPTION]... FILE\n"
	       "       fi_sched_goal gen COLLECTIVE -n RANKS [OPTION]...\n"
	       "Works on communication schedules in GOAL.  The FILE - is standard input.\n\n"
	       "  check     find unmatched and mis-sized messages, cycles, deadlocks and races\n"
	       "  detect    print the collectives that a schedule or a recording carries out\n"
	       "  optimize  print the schedule with faster algorithms for them\n"
	       "      --reorder              allow another order in floating-point reductions\n"
	       "      --plain                leave out the buffers, as LogGOPSim needs\n"
	       "  simulate  print the finishing time in the LogGOPS model\n"
	       "      --slower=FACTOR        with a network that takes so many times as long\n"
	       "  plain     print it with no buffers, for LogGOPSim\n"
	       "  draw      print a picture\n"
	       "      --dot                  the dependency graph, for Graphviz (default)\n"
	       "      --svg                  the simulated timeline\n"
	       "      --from=TIME, --until=TIME  a part of that, such as 1.5s or 20us\n"
	       "  gen       print an algorithm of a collective\n"
	       "  -n, --ranks=N              ranks\n"
	       "      --per-host=N           consecutive ranks on a host (default 1)\n"
	       "      --per-node=N           on a NUMA node (default: all of a host's)\n"
	       "      --per-cache=N          on a cache (default: all of a node's)\n"
	       "  -s, --size=BYTES           of the vector or of a block (default %d)\n"
	       "  -a, --algorithm=NAME       (default: the library's choice)\n"
	       "  -r, --root=RANK            (default 0)\n"
	       "      --op=OP                (default sum)\n"
	       "      --type=TYPE            (default double if the size allows, or uint8)\n"
	       "      --in-place             as MPI_IN_PLACE\n"
	       "      --plain                leave out the buffers\n"
	       "      --list                 list the collectives and their algorithms\n"
	       "  run       run it on the provider, check the data and print the time\n"
	       "  -i, --iterations=N         timed runs (default %d)\n"
	       "  -p, --provider=NAME        such as tcp or sockets (default: the fastest)\n"
	       "  -t, --timeout=SECONDS      limit for all runs, 0 for none (default %d)\n\n"
	       "The model of simulate, optimize, detect and draw --svg, in nanoseconds:\n"
	       "  -L, --latency=NS           (default %g)\n"
	       "  -o, --overhead=NS          (default %g)\n"
	       "  -g, --gap=NS               (default %g)\n"
	       "  -G, --gap-per-byte=NS      (default %g)\n"
	       "  -O, --overhead-per-byte=NS (default %g)\n"
	       "  -S, --eager-limit=BYTES    (default %ju)\n"
	       "Hosts, for simulate, detect and draw --svg:\n"
	       "      --per-host=N           consecutive ranks that share a network card\n"
	       "      --local=L,o,g,G,O,S    the model within one (default %g,%g,%g,%g,%g,%ju)\n",
	       DEFAULT_SIZE, DEFAULT_ITERATIONS, DEFAULT_TIMEOUT, model.latency, model.overhead,
	       model.gap, model.gap_per_byte, model.overhead_per_byte, (uintmax_t)model.eager_limit,
	       local.latency, local.overhead, local.gap, local.gap_per_byte,
	       local.overhead_per_byte, (uintmax_t)local.eager_limit);
	exit(EXIT_SUCCESS);
}

static _Noreturn void exit_usage(void)
{
	fputs("Try 'fi_sched_goal --help'.\n", stderr);
	exit(EXIT_TROUBLE);
}

#define refuse(...) (launch_warn(NULL, __VA_ARGS__), exit_usage())

static uint64_t number(const char *name, uint64_t min, uint64_t max)
{
	uint64_t value;

	if (!launch_parse_number(name, optarg, min, max, &value))
		exit_usage();
	return value;
}

static double parameter(const char *name)
{
	char *end;
	double value = strtod(optarg, &end);

	if (end == optarg || *end || !(value >= 0 && value <= MAX_PARAMETER))
		refuse("%s must be a number from 0 to %g, not '%s'", name, MAX_PARAMETER, optarg);
	return value;
}

static uint64_t nanoseconds(const char *name)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	char *end;
	double value = strtod(optarg, &end);
	size_t unit = 0;

	for (; *end && unit < countof(units) && strcmp(end, units[unit]); unit++)
		value *= 1000;
	if (end == optarg || unit == countof(units) || !(value >= 0 && value < 0x1p63))
		refuse("%s must be a time such as 1500, 20us, 3ms or 1.5s, not '%s'", name, optarg);
	return (uint64_t)value;
}

static bool take_parameter(struct fisched_loggops *model, int option, const char *name)
{
	static const char letters[] = "LogGO";
	double *const values[] = { &model->latency, &model->overhead, &model->gap,
				   &model->gap_per_byte, &model->overhead_per_byte };
	const char *letter = option <= CHAR_MAX ? strchr(letters, option) : NULL;

	if (letter)
		*values[letter - letters] = parameter(name);
	else if (option == 'S')
		model->eager_limit = number(name, 0, UINT64_MAX);
	return letter || option == 'S';
}

static void take_model(struct fisched_loggops *model, const char *name)
{
	char *rest = optarg;

	for (const char *letter = "LogGOS"; *letter; letter++) {
		optarg = strsep(&rest, ",");
		if (!letter[1] != !rest)
			refuse("%s takes six numbers, as L,o,g,G,O,S", name);
		take_parameter(model, *letter, name);
	}
}

/* Returns the set of commands that have this option. */
static unsigned int take_option(struct options *options, int option, const char *name)
{
	if (take_parameter(&options->model, option, name)) {
		options->has_model = true;
		return 1 << SIMULATE | 1 << OPTIMIZE | 1 << DRAW | 1 << DETECT;
	}
	switch (option) {
	case SLOWER:
		options->slower = parameter(name);
		return 1 << SIMULATE | 1 << DRAW;
	case FROM:
	case UNTIL:
		*(option == FROM ? &options->span.from : &options->span.until) = nanoseconds(name);
		return 1 << DRAW;
	case PER_HOST:
		options->hosts.ranks = (uint32_t)number(name, 1, JOB_MAX_RANKS);
		return 1 << GEN | 1 << SIMULATE | 1 << DRAW | 1 << DETECT;
	case PER_NODE:
	case PER_CACHE:
		*(option == PER_NODE ? &options->per_node : &options->per_cache) =
			(uint32_t)number(name, 1, JOB_MAX_RANKS);
		return 1 << GEN;
	case LOCAL:
		take_model(&options->hosts.local, name);
		options->has_local = true;
		return 1 << SIMULATE | 1 << DRAW | 1 << DETECT;
	case REORDER:
		options->reorder = true;
		return 1 << OPTIMIZE;
	case DOT:
	case SVG:
		options->svg = option == SVG;
		return 1 << DRAW;
	case PLAIN:
		options->plain = true;
		return 1 << GEN | 1 << OPTIMIZE;
	case IN_PLACE:
	case LIST:
		*(option == LIST ? &options->list : &options->in_place) = true;
		return 1 << GEN;
	case 'n':
		options->ranks = number(name, 1, JOB_MAX_RANKS);
		return 1 << GEN;
	case 's':
		options->size = number(name, 0, JOB_MAX_LEN);
		return 1 << GEN;
	case 'r':
		options->root = number(name, 0, JOB_MAX_RANKS - 1);
		return 1 << GEN;
	case 'a':
		options->algorithm = optarg;
		return 1 << GEN;
	case OP:
	case TYPE:
		*(option == OP ? &options->op : &options->type) = optarg;
		return 1 << GEN;
	case 'i':
		options->iterations = number(name, 1, MAX_ITERATIONS);
		return 1 << RUN;
	case 't':
		options->timeout = number(name, 0, INT_MAX);
		return 1 << RUN;
	case 'p':
		options->provider = optarg;
		return 1 << RUN;
	default:
		exit_with_help();
	}
}

void parse_options(int argc, char **argv, struct options *options)
{
	const char *strangers[NUM_COMMANDS] = { 0 }; /* an option that each command does not have */
	int option;

	*options = (struct options){
		.model = FISCHED_LOGGOPS_DEFAULT,
		.hosts.local = LOCAL_LOGGOPS_DEFAULT,
		.slower = 1,
		.span.until = UINT64_MAX,
		.per_node = JOB_MAX_RANKS,
		.per_cache = JOB_MAX_RANKS,
		.size = DEFAULT_SIZE,
		.op = "sum",
		.iterations = DEFAULT_ITERATIONS,
		.timeout = DEFAULT_TIMEOUT,
	};
	while ((option = getopt_long(argc, argv, "L:o:g:G:O:S:n:s:a:r:i:p:t:h", long_options,
				     NULL)) != -1) {
		const struct option *known = long_options;
		unsigned int commands;
		char name[32];

		while (known->name && known->val != option)
			known++;
		if (!known->name)
			exit_usage();
		snprintf(name, sizeof(name), "--%s", known->name);
		commands = take_option(options, option, name);
		for (enum command c = 0; c < NUM_COMMANDS; c++)
			strangers[c] = commands >> c & 1 ? strangers[c] : known->name;
	}

	if (optind == argc)
		refuse("no command");
	while (strcmp(argv[optind], command_names[options->command])) {
		if (++options->command == NUM_COMMANDS)
			refuse("unknown command '%s'", argv[optind]);
	}
	if (strangers[options->command])
		refuse("%s has no option --%s", argv[optind], strangers[options->command]);
	options->operand = argv[optind + 1];
	if (!options->operand && !options->list)
		refuse("%s needs %s", argv[optind],
		       options->command == GEN ? "a collective" :
						 "a file, or - for standard input");
	if (optind + 2 < argc)
		refuse("unexpected argument '%s'", argv[optind + 2]);
	if (options->command == GEN && !options->ranks && !options->list)
		refuse("gen needs -n RANKS");
	if (!options->hosts.ranks && (options->has_local || options->per_node < JOB_MAX_RANKS ||
				      options->per_cache < JOB_MAX_RANKS))
		refuse("--local, --per-node and --per-cache need --per-host");
	if (options->command == DRAW && !options->svg &&
	    (options->hosts.ranks || options->slower != 1 || options->span.from ||
	     options->span.until != UINT64_MAX))
		refuse("draw takes --per-host, --slower, --from and --until only with --svg");
	if (options->span.from >= options->span.until)
		refuse("--from must be before --until");
}
