/* The rows of the report, as a table and as CSV. */
#include <errno.h>
#include <inttypes.h>

#include "util/lib/base/output.h"
#include "util/lib/base/units.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/timing.h"

#define COLUMNS "  %-22s %-10s %10s %10s %10s %10s %10s  %-19s %s"

struct names {
	char function[32], link[96];
	const char *algorithm, *reason;
};

static int compare_rows(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct timing_key));
}

/* The table of keys is of no use after that. */
static void sort_rows(void)
{
	if (timing.count)
		qsort(timing.items, timing.count, sizeof(*timing.items), compare_rows);
}

static struct names name_row(const struct timing_key *key)
{
	static const char *const starts[] = { [LINK_SELF] = "none",
					      [LINK_SHM] = "shm",
					      [LINK_CORE] = "",
					      [LINK_BOTH] = "shm+",
					      [LINK_LIBRARY] = "library" };
	bool has_core = key->link == LINK_CORE || key->link == LINK_BOTH;
	struct names names = { .algorithm = key->link == LINK_LIBRARY ? "library" : key->how,
			       .reason = key->link == LINK_LIBRARY ? key->how : "" };

	snprintf(names.function, sizeof(names.function), "%s%s%s",
		 key->form == NONBLOCKING ? "i" : "", shapes[key->collective].name,
		 key->form == PERSISTENT ? "_init" : "");
	snprintf(names.link, sizeof(names.link), "%s%.*s", starts[key->link],
		 has_core ? (int)strcspn(layer.provider, "; ") : 0, layer.provider);
	return names;
}

static uint64_t range_start(unsigned int range)
{
	return range ? timing_range_end(range - 1) + 1 : 0;
}

static void print_row(const struct timing_row *row)
{
	const struct timing_sums *sums = &row->sums;
	struct names names = name_row(&row->key);
	double calls = sums->calls ? (double)sums->calls : 1;
	char size[32] = "0", count[24], background[8] = "-";

	if (row->key.range)
		snprintf(size, sizeof(size), "<= %s",
			 units_bytes((double)timing_range_end(row->key.range)).text);
	if (row->key.form != BLOCKING)
		snprintf(background, sizeof(background), "%.0f%%",
			 100 * (double)sums->in_background / calls);
	snprintf(count, sizeof(count), "%" PRIu64, sums->calls);
	error_print(COLUMNS "%s", names.function, size, count,
		    units_bytes((double)sums->bytes).text, units_time(sums->seconds * 1e9).text,
		    units_time(sums->seconds * 1e9 / calls).text, background, names.algorithm,
		    *names.reason ? "because " : names.link, names.reason);
}

void timing_print(uint32_t ranks)
{
	double inside = 0, run = seconds_now() - timing.since;

	sort_rows();
	if (timing.count)
		error_print(COLUMNS, "collective", "size", "calls", "bytes", "time", "per call",
			    "background", "algorithm", "link");
	array_for_each (row, &timing) {
		print_row(row);
		inside += row->sums.seconds / ranks;
	}
	error_print("  the mean rank spent %s of %s in collectives (%.1f%%)",
		    units_time(inside * 1e9).text, units_time(run * 1e9).text, 100 * inside / run);
}

/* A spreadsheet would take a field with one of those signs for a formula. */
static void write_text(const char *text, FILE *out)
{
	fputs(*text && strchr("=+-@\t\r", *text) ? "\"'" : "\"", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

static void write_row(const struct timing_row *row, FILE *out)
{
	struct names names = name_row(&row->key);

	write_text(program_invocation_short_name, out);
	/* Whole numbers, since the program's locale may have a decimal comma. */
	fprintf(out, ",%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%.0f,%" PRIu64 ",%s,",
		names.function, range_start(row->key.range), timing_range_end(row->key.range),
		row->sums.calls, row->sums.bytes, row->sums.seconds * 1e9, row->sums.in_background,
		names.algorithm);
	write_text(names.link, out);
	fputc(',', out);
	write_text(names.reason, out);
	fputc('\n', out);
}

void timing_write_csv(const char *path)
{
	struct output output;
	int err = output_open(&output, path);

	if (!err) {
		sort_rows();
		fputs("program,collective,min_size,max_size,calls,bytes,time_ns,background_calls,"
		      "algorithm,link,reason\n",
		      output.file);
		array_for_each (row, &timing)
			write_row(row, output.file);
		err = output_close(&output, 0);
	}
	if (err)
		error_print("cannot write the report to %s: %s", path, strerror(err));
}
