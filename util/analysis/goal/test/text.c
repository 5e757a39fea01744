#include "util/analysis/goal/test/text.h"

static FILE *stream;
static char *collected;
static size_t collected_len;

FILE *capture(void)
{
	if (stream)
		fclose(stream);
	free(collected);
	stream = open_memstream(&collected, &collected_len);
	cr_assert(stream);
	return stream;
}

const char *captured(void)
{
	fflush(stream);
	return collected;
}

int try_parse(const char *text, struct fisched_job **job)
{
	FILE *in = fmemopen(NULL, strlen(text) + 1, "w+");
	int ret;

	cr_assert(in);
	for (; *text; text++)
		fputc(*text == ';' ? '\n' : *text, in);
	rewind(in);
	ret = fisched_goal_read(in, "f", capture(), job);
	fclose(in);
	return ret;
}

struct fisched_job *parse(const char *text)
{
	struct fisched_job *job;
	int ret = try_parse(text, &job);

	cr_assert_eq(ret, 0, "%s", captured());
	return job;
}
