/* Tunes each collective in turn, writes the file, and says what that has gained. */
#include <dlfcn.h>
#include <err.h>
#include <math.h>
#include <strings.h>
#include <sys/param.h>

#include "util/lib/base/output.h"
#include "util/lib/base/units.h"
#include "util/mpi/runtime/attach.h"
#include "util/tools/tune/choose.h"

/* The rest is for long calls, which overrun their share, and for checks that are repeated. */
#define PLANNED_SHARE 0.65
#define PROGRESS_SECONDS 5
/* The rows are chosen to keep below this, with some room for rounding. */
#define TOO_SLOW 1.055

static struct {
	int races, all_races;
	double start, shown_at;
	enum fisched_coll_kind shown;
} progress = { .shown = COLL_KINDS };

/* In whole lines, since a launcher hides whether they go to a terminal. */
static void show_progress(enum fisched_coll_kind kind, int races)
{
	if (!world.rank &&
	    (kind != progress.shown || seconds_now() - progress.shown_at >= PROGRESS_SECONDS)) {
		progress.shown_at = seconds_now();
		fprintf(stderr, "%3d%% after %.0f s: %s\n",
			100 * progress.races / progress.all_races, seconds_now() - progress.start,
			fisched_coll_name(kind));
	}
	progress.shown = kind;
	progress.races += races;
}

/* Returns their number, or 0 if the list is bad. */
static int list_collectives(const char *list, struct tuning *tunings)
{
	bool is_wanted[COLL_KINDS] = { false };
	int count = 0;

	for (const char *at = list; at && *(at += strspn(at, ", "));) {
		int len = (int)strcspn(at, ", "), kind = 0;

		while (kind < COLL_KINDS && (strncasecmp(at, fisched_coll_name(kind), len) ||
					     fisched_coll_name(kind)[len]))
			kind++;
		if (kind == COLL_KINDS) {
			if (!world.rank)
				warnx("there is no collective '%.*s': see fi_sched_goal gen --list",
				      len, at);
			return 0;
		}
		is_wanted[kind] = true;
		at += len;
	}
	for (int kind = 0; kind < COLL_KINDS; kind++) {
		if (is_wanted[kind] || !list || !memchr(is_wanted, true, sizeof(is_wanted)))
			tunings[count++].kind = kind;
	}
	return count;
}

static void write_file(const struct tuning *tunings, int count, const char *machine, FILE *out)
{
	char library[MPI_MAX_LIBRARY_VERSION_STRING];
	int len;

	MPI_Get_library_version(library, &len);
	fprintf(out,
		"# From fi_sched_tune, with %.*s\n"
		"# fi_sched_goal simulate%s FILE\n"
		"# The first row that fits a call wins: see fi_sched_tuning(5).\n"
		"version %d\n\n"
		"# collective           ranks hosts  bytes         choice\n",
		(int)strcspn(library, ",\r\n"), library, machine, COLL_TUNING_VERSION);
	for (int i = 0; i < count; i++)
		write_rows(&tunings[i], out);
}

struct gain {
	double built_in, tuned; /* sums of logarithms */
	struct choice worst;
	double worst_built_in;
	int cases;
};

static void add_gains(struct gain *gain, const struct tuning *tuning)
{
	for (const struct choice *c = tuning->choices; c < tuning->choices + tuning->num_sizes;
	     c++) {
		gain->built_in += log(c->built_in);
		gain->tuned += log(c->tuned);
		gain->worst_built_in = MAX(gain->worst_built_in, c->built_in);
		if (c->tuned > gain->worst.tuned)
			gain->worst = *c;
		gain->cases++;
	}
}

static void print_gain(const char *name, const struct gain *gain)
{
	printf("%-20s %8.2f %6.2f %10.2f %6.2f at %s\n", name, exp(gain->built_in / gain->cases),
	       gain->worst_built_in, exp(gain->tuned / gain->cases), gain->worst.tuned,
	       units_bytes((double)gain->worst.size).text);
}

static void print_gains(const struct tuning *tunings, int count, const char *machine,
			const char *path)
{
	struct gain all = { 0 };

	printf("Time over the MPI library's: the geometric mean of all sizes, and the worst.\n"
	       "%-20s %8s %6s %10s %6s\n",
	       "", "built-in", "worst", "tuned", "worst");
	for (int i = 0; i < count; i++) {
		struct gain gain = { 0 };

		add_gains(&gain, &tunings[i]);
		add_gains(&all, &tunings[i]);
		print_gain(fisched_coll_name(tunings[i].kind), &gain);
	}
	print_gain("all", &all);
	printf("\nTo use it on %d ranks:  FI_SCHED_COLL_TUNING=%s\n"
	       "To simulate this machine:  fi_sched_goal simulate%s FILE\n",
	       world.size, path, machine);
	fflush(stdout);
	if (all.worst.tuned > TOO_SLOW)
		warnx("a case still took %.2f of the library's time, so the times were not steady: "
		      "tune again on an idle machine, or with a longer --time",
		      all.worst.tuned);
}

/* All ranks get the answer of rank 0. */
static bool can_write(const char *path, int err)
{
	if (err)
		warnx("cannot write %s: %s", path, strerror(err));
	return !slowest(err);
}

static bool is_served(const struct tune_options *options)
{
	void *layer = dlopen(options->layer, RTLD_NOW | RTLD_NOLOAD);
	void *ask = layer ? dlsym(layer, "fisched_mpi_declines") : NULL;
	const char *why = ask ? ((__typeof__(fisched_mpi_declines) *)ask)() : "it is not loaded";

	if (why && !world.rank)
		warnx("there is nothing to tune: the layer leaves this job to the MPI library, "
		      "since %s",
		      why);
	return !slowest(why != NULL);
}

static int tune(const struct tune_options *options)
{
	static struct tuning tunings[COLL_KINDS];
	int count = list_collectives(options->collectives, tunings);
	struct output output = { 0 };
	char machine[256] = "";

	if (count && world.size < 2)
		warnx("it needs two ranks or more: start it with mpirun");
	if (!count || world.size < 2)
		return EXIT_USAGE;
	if (!is_served(options) ||
	    !can_write(options->path, world.rank ? 0 : output_open(&output, options->path)))
		return EXIT_FAILURE;
	progress.start = seconds_now();
	for (int i = 0; i < count; i++)
		progress.all_races += count_races(tunings[i].kind);
	machine_describe(machine, sizeof(machine));
	for (int i = 0; i < count; i++)
		tune_collective(&tunings[i], PLANNED_SHARE * options->seconds / progress.all_races,
				show_progress);
	if (!world.rank) {
		fprintf(stderr, "100%% after %.0f s\n", seconds_now() - progress.start);
		write_file(tunings, count, machine, output.file);
	}
	if (!can_write(options->path, world.rank ? 0 : output_close(&output, 0)))
		return EXIT_FAILURE;
	if (!world.rank)
		print_gains(tunings, count, machine, options->path);
	return EXIT_SUCCESS;
}

__attribute__((visibility("default"))) int fisched_tune(const struct tune_options *options)
{
	int status;

	MPI_Init(NULL, NULL);
	trial_open(options->library);
	status = tune(options);
	MPI_Finalize();
	return status;
}
