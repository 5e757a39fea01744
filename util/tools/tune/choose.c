#include "util/tools/tune/choose.h"

#include <errno.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/param.h>

#define SMALLEST_SIZE 8
#define SIZE_STEP 4
/* A smaller gain over the built-in choice may be noise. */
#define WORTH_IT 0.95
/* A case goes to the library past this, and with it all sizes if they must share their choice. */
#define TOLERATED 1.01
#define TOLERATED_FOR_ALL 1.05
#define MOST_CHECKS 4
/* From this size on, an algorithm that is so far behind and falls back further is left out. */
#define JUDGED_FROM 8192
#define HOPELESS 3

enum {
	LIBRARY,
	BUILT_IN,
	FIRST_OTHER, /* an algorithm, or the rows */
};

static int count_sizes(enum fisched_coll_kind kind)
{
	int count = 1;

	for (size_t size = SMALLEST_SIZE; (size *= SIZE_STEP) <= largest_size(kind);)
		count++;
	return count;
}

static int count_algorithms(enum fisched_coll_kind kind)
{
	int count = 0;

	while (fisched_coll_algorithm(kind, count))
		count++;
	return count;
}

/* The check has three contestants, for twice as long. */
#define CHECK_WEIGHT 2
#define CHECK_RACES (CHECK_WEIGHT * (FIRST_OTHER + 1))

int count_races(enum fisched_coll_kind kind)
{
	return count_sizes(kind) * (FIRST_OTHER + count_algorithms(kind) + CHECK_RACES);
}

static void write_bound(size_t bytes, FILE *out)
{
	int shift = bytes % (1 << 10) ? 0 : bytes % (1 << 20) ? 10 : 20;

	fprintf(out, "%zu%s", bytes >> shift, shift == 20 ? "M" : shift ? "K" : "");
}

/* A size stands for those from half of it to twice it. */
static void write_row(const struct tuning *tuning, int first, int last, const char *choice,
		      FILE *out)
{
	char range[48] = "";
	FILE *text = fmemopen(range, sizeof(range), "w");

	if (!text)
		trial_abort("%s", strerror(errno));
	if (!first && last == tuning->num_sizes - 1)
		fputc('*', text);
	else
		fprintf(text, "%zu-", first ? tuning->choices[first].size / 2 + 1 : 0);
	if (last < tuning->num_sizes - 1)
		write_bound(tuning->choices[last].size * 2, text);
	fclose(text);
	fprintf(out, "%s%-*s %5d %5d  %-13s %s\n", choice ? "" : "# ", choice ? 22 : 20,
		fisched_coll_name(tuning->kind), world.size, world.hosts, range,
		choice ? choice : "(the built-in choice)");
}

void write_rows(const struct tuning *tuning, FILE *out)
{
	const struct choice *choices = tuning->choices;

	for (int first = 0, last; first < tuning->num_sizes; first = last + 1) {
		for (last = first; last + 1 < tuning->num_sizes &&
				   choices[last + 1].algorithm == choices[first].algorithm &&
				   choices[last + 1].is_library == choices[first].is_library;)
			last++;
		if (choices[first].is_library)
			write_row(tuning, first, last, COLL_LIBRARY, out);
		if (!choices[first].is_library || choices[first].algorithm)
			write_row(tuning, first, last, choices[first].algorithm, out);
	}
}

static void close_all(struct contestant *contestants, int count)
{
	for (int i = 0; i < count; i++)
		MPI_Comm_free(&contestants[i].comm);
}

static void choose(struct choice *choice, const struct contestant *contestants,
		   const double *ratios, int count)
{
	int best = FIRST_OTHER;

	for (int i = FIRST_OTHER; i < count; i++)
		best = ratios[i] < ratios[best] ? i : best;
	if (ratios[best] >= WORTH_IT * ratios[BUILT_IN])
		best = BUILT_IN;
	choice->algorithm = best == BUILT_IN ? NULL : contestants[best].name;
}

/* `behind` has each one's time over the fastest, at the size before. */
static void drop_hopeless(struct contestant *contestants, int count, size_t size, double *behind)
{
	double fastest = HUGE_VAL;

	for (int i = 0; i < count; i++)
		fastest = MIN(fastest, contestants[i].seconds);
	for (int i = FIRST_OTHER; i < count; i++) {
		double now = contestants[i].seconds / fastest;

		contestants[i].is_out |= size >= JUDGED_FROM && now > HOPELESS && now > behind[i];
		behind[i] = now;
	}
}

static void race_algorithms(struct tuning *tuning, double seconds,
			    void (*progress)(enum fisched_coll_kind kind, int races))
{
	enum fisched_coll_kind kind = tuning->kind;
	struct contestant all[MOST_CONTESTANTS] = { contestant_library(kind) };
	double ratios[MOST_CONTESTANTS] = { 0 }, behind[MOST_CONTESTANTS] = { 0 };
	double means[MOST_CONTESTANTS] = { 0 };
	int count = FIRST_OTHER;

	all[BUILT_IN] = contestant_layer(kind, NULL, NULL, NULL);
	for (const char *name; count < MOST_CONTESTANTS &&
			       (name = fisched_coll_algorithm(kind, count - FIRST_OTHER));) {
		char setting[128];

		snprintf(setting, sizeof(setting), "%s=%s", fisched_coll_name(kind), name);
		all[count++] = contestant_layer(kind, name, "FI_SCHED_COLL_ALGORITHM", setting);
	}
	for (int n = 0; n < tuning->num_sizes; n++) {
		struct choice *choice = &tuning->choices[n];

		progress(kind, count);
		race(kind, choice->size, all, count, seconds);
		for (int i = 0; i < count; i++) {
			ratios[i] = all[i].seconds / all[LIBRARY].seconds;
			means[i] += log(ratios[i]) / tuning->num_sizes;
		}
		choose(choice, all, ratios, count);
		drop_hopeless(all, count, choice->size, behind);
	}
	for (int i = 0; i < count; i++)
		means[i] = exp(means[i]);
	for (int n = 0; n < tuning->num_sizes && !coll_has_common_len(kind); n++)
		choose(&tuning->choices[n], all, means, count);
	close_all(all, count);
}

/* The ranks need share no file system. */
static struct contestant contestant_with_rows(const struct tuning *tuning)
{
	int fd = memfd_create("rows", MFD_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	struct contestant contestant;
	char path[64];

	if (!file)
		trial_abort("cannot make a file in memory: %s", strerror(errno));
	fprintf(file, "version %d\n", COLL_TUNING_VERSION);
	write_rows(tuning, file);
	fflush(file);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	contestant = contestant_layer(tuning->kind, NULL, "FI_SCHED_COLL_TUNING", path);
	fclose(file);
	return contestant;
}

/*
 * The winner of a race was also lucky, so an algorithm has to win again.  A case that loses to the
 * library gets a second, longer chance.  False if the choice stands.
 */
static bool revise(struct choice *choice, const struct choice *times, double tolerated,
		   bool is_first)
{
	if (choice->algorithm && !choice->is_library && times->tuned > WORTH_IT * times->built_in)
		choice->algorithm = NULL;
	else if (choice->is_library || times->tuned <= tolerated)
		return false;
	else
		choice->is_library = !is_first;
	return true;
}

/* By their geometric mean for the algorithm, and by the worst for the library. */
static void revise_together(struct tuning *tuning, bool *is_due, bool is_first)
{
	struct choice all = tuning->choices[0], mean = { .built_in = 1, .tuned = 1 };
	bool has_changed;

	for (int n = 0; n < tuning->num_sizes; n++) {
		mean.built_in *= pow(tuning->choices[n].built_in, 1.0 / tuning->num_sizes);
		mean.tuned *= pow(tuning->choices[n].tuned, 1.0 / tuning->num_sizes);
	}
	has_changed = revise(&all, &mean, TOLERATED, is_first);
	for (int n = 0; n < tuning->num_sizes; n++) {
		is_due[n] = tuning->choices[n].tuned > TOLERATED_FOR_ALL &&
			    !tuning->choices[n].is_library;
		all.is_library |= is_due[n] && !is_first && !has_changed;
	}
	for (int n = 0; n < tuning->num_sizes; n++) {
		is_due[n] |= has_changed || all.is_library != tuning->choices[n].is_library;
		tuning->choices[n].algorithm = all.algorithm;
		tuning->choices[n].is_library = all.is_library;
	}
}

/* The times that are kept are those of the rows as they stay. */
static void check_rows(struct tuning *tuning, double seconds,
		       void (*progress)(enum fisched_coll_kind kind, int races))
{
	enum fisched_coll_kind kind = tuning->kind;
	bool is_due[MOST_SIZES];

	memset(is_due, true, sizeof(is_due));
	for (int check = 1; memchr(is_due, true, tuning->num_sizes); check++) {
		struct contestant all[FIRST_OTHER + 1] = { contestant_library(kind) };

		all[BUILT_IN] = contestant_layer(kind, NULL, NULL, NULL);
		all[FIRST_OTHER] = contestant_with_rows(tuning);
		for (int n = 0; n < tuning->num_sizes; n++) {
			struct choice *choice = &tuning->choices[n];

			if (!is_due[n])
				continue;
			progress(kind, check == 1 ? CHECK_RACES : 0);
			race(kind, choice->size, all, countof(all),
			     seconds * CHECK_WEIGHT * MIN(check, 2));
			choice->built_in = all[BUILT_IN].seconds / all[LIBRARY].seconds;
			choice->tuned = all[FIRST_OTHER].seconds / all[LIBRARY].seconds;
			is_due[n] = check < MOST_CHECKS && coll_has_common_len(kind) &&
				    revise(choice, choice, TOLERATED, check == 1);
		}
		if (check < MOST_CHECKS && !coll_has_common_len(kind))
			revise_together(tuning, is_due, check == 1);
		close_all(all, countof(all));
	}
}

void tune_collective(struct tuning *tuning, double seconds,
		     void (*progress)(enum fisched_coll_kind kind, int races))
{
	size_t size = tuning->kind == FISCHED_BARRIER ? 0 : SMALLEST_SIZE;

	tuning->num_sizes = count_sizes(tuning->kind);
	for (int n = 0; n < tuning->num_sizes; n++, size *= SIZE_STEP)
		tuning->choices[n].size = size;
	race_algorithms(tuning, seconds, progress);
	check_rows(tuning, seconds, progress);
}
