#include "util/analysis/goal/draw.h"

#include "util/analysis/job/recording.h"

const char *draw_colour(enum fisched_op_kind kind)
{
	static const char *const colours[] = {
		[FISCHED_NOOP] = "#d9d9d9",   [FISCHED_SEND] = "#7fb8e0",
		[FISCHED_RECV] = "#f2b56b",   [FISCHED_COPY] = "#a3d9a5",
		[FISCHED_REDUCE] = "#a3d9a5", [FISCHED_CALC] = "#d9d9d9",
	};

	return colours[kind];
}

/* Graphviz reads character references too, and gives a meaning to a backslash. */
static void print_text(const char *text, bool dot, FILE *out)
{
	for (const char *c = text; *c; c++) {
		if (dot && (*c == '\\' || *c == '"'))
			fprintf(out, "\\%c", *c);
		else if (strchr("&<>", *c))
			fputs(*c == '&' ? "&amp;" : *c == '<' ? "&lt;" : "&gt;", out);
		else
			fputc(*c, out);
	}
}

void draw_site(const struct fisched_job *job, uint32_t site, bool dot, FILE *out)
{
	print_text(table_key(&job->names, job_site(job, site).function), dot, out);
	fputs(dot ? "\\n" : " in ", out);
	print_text(table_key(&job->names, job_site(job, site).place), dot, out);
}

void draw_op(const struct fisched_job *job, uint32_t op, bool dot, FILE *out)
{
	char text[GOAL_MAX_STATEMENT];

	print_text(table_key(&job->names, job->ops[op].label), dot, out);
	goal_format_op(job, op, text);
	fprintf(out, "%s%s", job->ops[op].label ? ": " : "", text);
	if (job->ops[op].site) {
		fputs(dot ? "\\n" : "\n", out);
		draw_site(job, job->ops[op].site, dot, out);
	}
}
