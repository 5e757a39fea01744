/* A libFuzzer target: any text is refused, or is analysed and written back in a form that reads. */
#include "util/analysis/advise/advise.h"
#include "util/analysis/check/check.h"
#include "util/analysis/goal/goal.h"
#include "util/analysis/simulate/simulate.h"
#include "util/lib/base/array.h"

/* More ranks only make each input slow. */
#define MAX_RANKS 4096

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void must(bool condition)
{
	if (!condition)
		abort();
}

static struct fisched_job *read_text(const void *text, size_t size, FILE *errors)
{
	FILE *in = fmemopen((void *)text, size, "r");
	struct fisched_job *job;

	must(in);
	fisched_goal_read(in, "input", errors, &job);
	fclose(in);
	return job;
}

static char *write_text(const struct fisched_job *job)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	must(out && !fisched_goal_write(job, job->recording ? FISCHED_GOAL_PLAIN : 0, out));
	fclose(out);
	return text;
}

static void analyse(const struct fisched_job *job, FILE *sink)
{
	struct matching *matching;
	struct op_times *times;
	uint64_t finish;

	must(array_new(times, job->num_ops));
	must(!matching_create(job, &matching));
	must(job_check(job, matching, sink) >= !matching->complete);
	must(!goal_draw_graph(job, matching, sink));
	if (!job_simulate(job, NULL, NULL, times, &finish))
		goal_draw_timeline(job, times, finish, (struct time_span){ 0, UINT64_MAX }, sink);
	if (job->recording)
		job_advise(job, NULL, &(struct host_model){ 0 }, sink);
	free(times);
	matching_free(matching);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *sink = fopen("/dev/null", "we");
	struct fisched_job *job = read_text(data, size, sink);

	if (job && job->num_ranks <= MAX_RANKS) {
		char *first = write_text(job), *second;
		struct fisched_job *again = read_text(first, strlen(first), stderr);

		must(again);
		second = write_text(again);
		must(!strcmp(first, second));
		analyse(job, sink);
		fisched_job_free(again);
		free(first);
		free(second);
	}
	fisched_job_free(job);
	fclose(sink);
	return 0;
}
