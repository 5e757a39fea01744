/* A simulation as SVG: each operation, or where those are too many, how the CPUs are used. */
#include <inttypes.h>
#include <sys/param.h>

#include "util/analysis/goal/draw.h"
#include "util/lib/base/array.h"
#include "util/lib/base/units.h"

#define PLOT_WIDTH 1000
#define MARGIN 90
#define TOP 50
#define ROW 24
#define BAR 14
#define MAX_TICKS 10
/* From here on a tick is labelled with a unit. */
#define LONG_TIME 1000000

#define MOST_OPS 5000
#define MOST_ROWS 32
#define COLUMNS 250
#define STACK 20

static const enum fisched_op_kind stacked[] = { FISCHED_CALC, FISCHED_SEND, FISCHED_RECV };

struct plot {
	const struct fisched_job *job;
	const struct op_times *times;
	struct time_span span;
	uint32_t per_row; /* ranks */
	uint32_t rows;
	FILE *out;
};

static uint64_t length_of(const struct plot *plot)
{
	return plot->span.until - plot->span.from;
}

/* From 0 to 1. */
static double share_at(const struct plot *plot, uint64_t time)
{
	if (time <= plot->span.from || !length_of(plot))
		return 0;
	return MIN(1, (double)(time - plot->span.from) / (double)length_of(plot));
}

static double x_of(const struct plot *plot, uint64_t time)
{
	return MARGIN + PLOT_WIDTH * share_at(plot, time);
}

static uint32_t middle_of(uint32_t row)
{
	return TOP + row * ROW + ROW / 2;
}

static bool is_shown(const struct plot *plot, uint32_t op)
{
	return plot->times[op].cpu_end >= plot->span.from &&
	       plot->times[op].cpu_begin <= plot->span.until;
}

static void draw_axes(const struct plot *plot)
{
	uint64_t step = 1, length = length_of(plot);

	/* 1, 2, 5, 10 and so on. */
	for (int i = 0; length / step > MAX_TICKS; i++)
		step = i % 3 == 1 ? step / 2 * 5 : step * 2;
	for (uint64_t tick = 0; tick <= length / step; tick++) {
		double x = x_of(plot, plot->span.from + tick * step);

		fprintf(plot->out,
			"<path d=\"M%.0f %dV%u\" stroke=\"#e5e5e5\"/>"
			"<text x=\"%.0f\" y=\"%d\" text-anchor=\"middle\">%s",
			x, TOP, TOP + plot->rows * ROW, x, TOP - 6, plot->span.from ? "+" : "");
		if (length < LONG_TIME)
			fprintf(plot->out, "%" PRIu64 "</text>\n", tick * step);
		else
			fprintf(plot->out, "%s</text>\n", units_time((double)(tick * step)).text);
	}
	for (uint32_t row = 0; row < plot->rows; row++) {
		uint32_t first = row * plot->per_row;

		fprintf(plot->out, "<text x=\"%d\" y=\"%u\" text-anchor=\"end\">", MARGIN - 8,
			middle_of(row) + 4);
		if (plot->per_row == 1)
			fprintf(plot->out, "rank %u</text>\n", first);
		else
			fprintf(plot->out, "%u-%u</text>\n", first,
				MIN(first + plot->per_row, plot->job->num_ranks) - 1);
	}
}

static void draw_ops(const struct plot *plot)
{
	const struct fisched_job *job = plot->job;
	const struct op_times *times = plot->times;

	for (uint32_t i = 0; i < job->num_ops; i++) {
		double x = x_of(plot, times[i].cpu_begin), width = x_of(plot, times[i].cpu_end) - x;

		if (!is_shown(plot, i))
			continue;
		fprintf(plot->out,
			"<rect x=\"%.0f\" y=\"%u\" width=\"%.0f\" height=\"%d\" fill=\"%s\" "
			"stroke=\"#555\" stroke-width=\"0.5\"><title>",
			x, middle_of(job->ops[i].rank) - BAR / 2, width < 1 ? 1 : width, BAR,
			draw_colour(job->ops[i].op.kind));
		draw_op(job, i, false, plot->out);
		fprintf(plot->out,
			"\nstarted at %" PRIu64 " ns, done at %" PRIu64 " ns</title></rect>\n",
			times[i].start, times[i].done);
	}
	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (job->ops[i].op.kind == FISCHED_SEND && is_shown(plot, i))
			fprintf(plot->out,
				"<path d=\"M%.0f %uL%.0f %u\" stroke=\"#333\" "
				"stroke-width=\"0.7\"/>\n",
				x_of(plot, times[i].cpu_end), middle_of(job->ops[i].rank),
				x_of(plot, times[i].landing), middle_of(job->ops[i].op.peer));
	}
}

/* Each column has a stack: the share of its time that the row's CPUs spend on each kind. */
static void draw_row(const struct plot *plot, uint32_t row)
{
	const struct fisched_job *job = plot->job;
	uint32_t first = row * plot->per_row, end = MIN(first + plot->per_row, job->num_ranks);
	double shares[countof(stacked)][COLUMNS] = { 0 };

	for (uint32_t i = job->first_op[first]; i < job->first_op[end]; i++) {
		enum fisched_op_kind kind = job->ops[i].op.kind;
		double left = COLUMNS * share_at(plot, plot->times[i].cpu_begin);
		double right = COLUMNS * share_at(plot, plot->times[i].cpu_end);
		double *columns = shares[kind == FISCHED_SEND ? 1 : kind == FISCHED_RECV ? 2 : 0];

		for (int c = (int)left; c < right; c++)
			columns[c] += (MIN(right, c + 1) - MAX(left, c)) / (end - first);
	}
	for (size_t layer = 1; layer < countof(stacked); layer++) {
		for (int c = 0; c < COLUMNS; c++)
			shares[layer][c] += shares[layer - 1][c];
	}
	for (size_t layer = countof(stacked); layer--;) {
		uint32_t base = middle_of(row) + STACK / 2;

		fprintf(plot->out, "<path fill=\"%s\" d=\"M%d %u",
			layer ? draw_colour(stacked[layer]) : "#a6a6a6", MARGIN, base);
		for (int c = 0; c < COLUMNS; c++)
			fprintf(plot->out, "V%.1fh%d", base - STACK * MIN(1, shares[layer][c]),
				PLOT_WIDTH / COLUMNS);
		fprintf(plot->out, "V%uz\"/>\n", base);
	}
}

void goal_draw_timeline(const struct fisched_job *job, const struct op_times *times,
			uint64_t finish, struct time_span span, FILE *out)
{
	struct plot plot = {
		job, times, { MIN(span.from, finish), MIN(span.until, finish) }, 1, .out = out
	};
	uint32_t shown = 0;

	for (uint32_t i = 0; i < job->num_ops; i++)
		shown += is_shown(&plot, i);
	if (shown > MOST_OPS)
		plot.per_row = howmany(job->num_ranks, MOST_ROWS);
	plot.rows = howmany(job->num_ranks, plot.per_row);
	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"font-family=\"sans-serif\" font-size=\"12\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
		"<text x=\"%d\" y=\"18\">Finished at %" PRIu64 " ns. ",
		PLOT_WIDTH + 2 * MARGIN, TOP + (plot.rows + 1) * ROW, MARGIN, finish);
	if (plot.span.from)
		fprintf(out, "Shown from %" PRIu64 " ns. ", plot.span.from);
	fputs("Blue: sending. Orange: receiving. Grey: computing.", out);
	if (shown > MOST_OPS)
		fprintf(out, " White: waiting. %u operations: --from and --until show fewer.",
			shown);
	fputs("</text>\n", out);
	draw_axes(&plot);
	if (shown <= MOST_OPS)
		draw_ops(&plot);
	for (uint32_t row = 0; shown > MOST_OPS && row < plot.rows; row++)
		draw_row(&plot, row);
	fputs("</svg>\n", out);
}
