/* Pictures of a job. */
#include <inttypes.h>
#include <string.h>

#include "util/analysis/goal/goal.h"

#define PLOT_WIDTH 1000.0
#define MARGIN 90
#define TOP 50
#define ROW 24
#define BAR 14
#define MAX_TICKS 10

static const char *const colours[] = {
	[FISCHED_NOOP] = "#d9d9d9", [FISCHED_SEND] = "#7fb8e0",	  [FISCHED_RECV] = "#f2b56b",
	[FISCHED_COPY] = "#a3d9a5", [FISCHED_REDUCE] = "#a3d9a5", [FISCHED_CALC] = "#d9d9d9",
};

/*
 * Prints an operation so that it stays text.  Graphviz reads character references
 * too, and gives a meaning to a backslash.  Only the label can hold such things.
 */
static void print_op(const struct fisched_job *job, uint32_t op, bool dot, FILE *out)
{
	char text[GOAL_MAX_STATEMENT];

	for (const char *c = table_key(&job->names, job->ops[op].label); *c; c++) {
		if (dot && (*c == '\\' || *c == '"'))
			fprintf(out, "\\%c", *c);
		else if (strchr("&<>", *c))
			fputs(*c == '&' ? "&amp;" : *c == '<' ? "&lt;" : "&gt;", out);
		else
			fputc(*c, out);
	}
	goal_format_op(job, op, 0, text);
	fprintf(out, "%s%s", job->ops[op].label ? ": " : "", text);
}

void goal_draw_graph(const struct fisched_job *job, const struct matching *matching, FILE *out)
{
	fputs("digraph schedule {\n\tnode [shape=box, style=filled, fontname=Helvetica];\n", out);
	for (uint32_t rank = 0; rank < job->num_ranks; rank++) {
		fprintf(out, "\tsubgraph cluster_%u {\n\t\tlabel=\"rank %u\";\n", rank, rank);
		for (uint32_t i = job->first_op[rank]; i < job->first_op[rank + 1]; i++) {
			fprintf(out, "\t\tn%u [fillcolor=\"%s\", label=\"", i,
				colours[job->ops[i].op.kind]);
			print_op(job, i, true, out);
			fputs("\"];\n", out);
		}
		fputs("\t}\n", out);
	}
	for (uint32_t i = 0; i < job->num_ops; i++) {
		job_foreach (arc, &job->succs, i)
			fprintf(out, "\tn%u -> n%u%s;\n", i, arc->op,
				arc->started ? " [style=dotted]" : "");
		if (job->ops[i].op.kind == FISCHED_SEND && matching->partner[i] != JOB_NONE)
			fprintf(out, "\tn%u -> n%u [style=dashed, color=%s];\n", i,
				matching->partner[i],
				matching->alternate[i] == JOB_NONE ? "blue" : "red");
	}
	fputs("}\n", out);
}

static double x_of(uint64_t time, uint64_t finish)
{
	return MARGIN + (finish ? PLOT_WIDTH * (double)time / (double)finish : 0);
}

static uint32_t middle_of(uint32_t rank)
{
	return TOP + rank * ROW + ROW / 2;
}

static void draw_axes(uint32_t num_ranks, uint64_t finish, FILE *out)
{
	uint64_t step = 1;

	/* 1, 2, 5, 10 and so on. */
	for (int i = 0; finish / step > MAX_TICKS; i++)
		step = i % 3 == 1 ? step / 2 * 5 : step * 2;
	fprintf(out, "<text x=\"%d\" y=\"18\">Finished at %" PRIu64 " ns. ", MARGIN, finish);
	fputs("Blue: sending. Orange: receiving. Grey: computing.</text>\n", out);
	for (uint64_t tick = 0; tick <= finish / step; tick++)
		fprintf(out,
			"<path d=\"M%.0f %dV%u\" stroke=\"#e5e5e5\"/>"
			"<text x=\"%.0f\" y=\"%d\" text-anchor=\"middle\">%" PRIu64 "</text>\n",
			x_of(tick * step, finish), TOP, TOP + num_ranks * ROW,
			x_of(tick * step, finish), TOP - 6, tick * step);
	for (uint32_t rank = 0; rank < num_ranks; rank++)
		fprintf(out, "<text x=\"%d\" y=\"%u\" text-anchor=\"end\">rank %u</text>\n",
			MARGIN - 8, middle_of(rank) + 4, rank);
}

void goal_draw_timeline(const struct fisched_job *job, const struct op_times *times,
			uint64_t finish, FILE *out)
{
	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%u\" "
		"font-family=\"sans-serif\" font-size=\"12\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
		PLOT_WIDTH + 2 * MARGIN, TOP + (job->num_ranks + 1) * ROW);
	draw_axes(job->num_ranks, finish, out);

	for (uint32_t i = 0; i < job->num_ops; i++) {
		double x = x_of(times[i].cpu_begin, finish);
		double width = x_of(times[i].cpu_end, finish) - x;

		fprintf(out,
			"<rect x=\"%.0f\" y=\"%u\" width=\"%.0f\" height=\"%d\" fill=\"%s\" "
			"stroke=\"#555\" stroke-width=\"0.5\"><title>",
			x, middle_of(job->ops[i].rank) - BAR / 2, width < 1 ? 1 : width, BAR,
			colours[job->ops[i].op.kind]);
		print_op(job, i, false, out);
		fprintf(out, "\nstarted at %" PRIu64 " ns, done at %" PRIu64 " ns</title></rect>\n",
			times[i].start, times[i].done);
	}
	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (job->ops[i].op.kind == FISCHED_SEND)
			fprintf(out,
				"<path d=\"M%.0f %uL%.0f %u\" stroke=\"#333\" "
				"stroke-width=\"0.7\"/>\n",
				x_of(times[i].cpu_end, finish), middle_of(job->ops[i].rank),
				x_of(times[i].landing, finish), middle_of(job->ops[i].op.peer));
	}
	fputs("</svg>\n", out);
}
