#include "util/analysis/detect/test/support.h"

const char *detected(const struct fisched_job *job)
{
	FILE *out = capture();
	int ret = job_detect_print(job, out, out);

	cr_assert_eq(ret, 0, "error %d: %s", ret, captured());
	return captured();
}

bool has_line(const char *lines, enum fisched_coll_kind kind, const char *text)
{
	const char *name = fisched_coll_name(kind);

	for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
		if (!strncmp(lines, name, strlen(name)) &&
		    memmem(lines, end - lines + 1, text, strlen(text)))
			return true;
	}
	return false;
}

static void put(FILE *out, const char *text, uint32_t number)
{
	for (; text && *text; text++) {
		if (*text == '%')
			fprintf(out, "%u", number);
		else
			fputc(*text, out);
	}
	fputc('\n', out);
}

/* Parsing starts a new capture, so it gets a copy. */
struct fisched_job *parse_captured(void)
{
	char *text = strdup(captured());
	struct fisched_job *job;

	cr_assert(text);
	job = parse(text);
	free(text);
	return job;
}

struct fisched_job *job_of(struct text text)
{
	FILE *file = capture();

	fprintf(file, "num_ranks %u\n", text.ranks);
	for (uint32_t rank = 0; rank < text.ranks; rank++) {
		put(file, "rank % {", rank);
		put(file, rank == text.root ? text.root_once : text.others, rank);
		for (uint32_t other = 0; rank == text.root && other < text.ranks; other++)
			put(file, other == rank ? NULL : text.root_each, other);
		put(file, rank == text.root + 1 ? text.next : NULL, rank);
		fputs("}\n", file);
	}
	return parse_captured();
}

struct text linear_bcast(uint32_t ranks, uint32_t root)
{
	return (struct text){
		.ranks = ranks,
		.root = root,
		.root_each = "s%: send 8b to % tag 0 buf ibuf",
		.others = "r: recv 8b from -1 tag 0 buf ii",
	};
}

void expect_detected(struct text text, const char *lines)
{
	struct fisched_job *job = job_of(text);

	cr_expect_str_eq(detected(job), lines);
	fisched_job_free(job);
}
