/* From each rank's batches to the lines that rank 0 prints. */
#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "perf.h"

#define COLUMN_WIDTH 11

double perf_slowest(struct perf *perf, double mine)
{
	double all[LAUNCH_MAX_RANKS];

	launch_allgather(perf->job, &mine, all, sizeof(mine));
	for (int i = 0; i < launch_size(perf->job); i++)
		mine = MAX(mine, all[i]);
	return mine;
}

void perf_record(struct perf *perf, struct perf_series *series, unsigned int batch, double mine)
{
	if (batch)
		series->values[series->len++] = perf_slowest(perf, mine);
}

static int by_value(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;

	return (a > b) - (a < b);
}

double perf_median(struct perf_series *series)
{
	qsort(series->values, series->len, sizeof(*series->values), by_value);
	return (series->values[(series->len - 1) / 2] + series->values[series->len / 2]) / 2;
}

void perf_add_cell(struct perf_row *row, const char *column, int decimals, double value)
{
	assert(row->len < PERF_MAX_COLUMNS);
	row->cells[row->len].column = column;
	row->cells[row->len].decimals = decimals;
	row->cells[row->len++].value = value;
}

void perf_print_row(struct perf *perf, const struct perf_row *row)
{
	int width = perf->options->csv ? 0 : COLUMN_WIDTH;
	int separator = perf->options->csv ? ',' : ' ';

	if (launch_rank(perf->job) != 0)
		return;

	for (int i = 0; !perf->header_printed && i < row->len; i++)
		printf("%*s%c", width, row->cells[i].column, i + 1 < row->len ? separator : '\n');
	perf->header_printed = true;

	for (int i = 0; i < row->len; i++)
		printf("%*.*f%c", width, row->cells[i].decimals, row->cells[i].value,
		       i + 1 < row->len ? separator : '\n');
	if (fflush(stdout)) {
		launch_warn(perf->job, "cannot write the results: %s", strerror(errno));
		launch_abort(perf->job);
	}
}

void perf_comment(const struct perf *perf, const char *format, ...)
{
	va_list args;

	if (launch_rank(perf->job) != 0 || perf->options->csv)
		return;

	fputs("# ", stdout);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}
