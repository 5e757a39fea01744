/* The commands simulate and draw --svg. */
#include <inttypes.h>

#include "util/analysis/job/recording.h"
#include "util/lib/base/units.h"
#include "util/tools/goal/tool.h"

static void slow_down(struct fisched_loggops *model, double factor)
{
	model->latency *= factor;
	model->gap *= factor;
	model->gap_per_byte *= factor;
}

/* The network is what lies between hosts, or if there is one host, between its ranks. */
static int simulate_slower(const struct options *options, const struct fisched_job *job,
			   double factor, struct op_times *times, uint64_t *finish)
{
	struct fisched_loggops model = options->model;
	struct host_model hosts = options->hosts;

	slow_down(hosts.ranks >= job->num_ranks ? &hosts.local : &model, factor);
	return job_simulate(job, &model, &hosts, times, finish);
}

static void print_ratio(const char *what, uint64_t time, uint64_t other)
{
	printf("%s: %s", what, units_time((double)time).text);
	if (other)
		printf(", %.3f times that", (double)time / (double)other);
	putchar('\n');
}

static int print_time(const struct options *options, const struct fisched_job *job, uint64_t finish)
{
	uint64_t elapsed = job->recording ? job->recording->elapsed : 0, usual = finish;
	int ret = options->slower == 1 ? 0 : simulate_slower(options, job, 1, NULL, &usual);

	if (ret)
		return ret;
	if (elapsed)
		print_ratio("recorded, with the recorder's own work", elapsed, 0);
	if (elapsed || options->slower != 1)
		print_ratio("simulated", usual, elapsed);
	if (options->slower != 1)
		print_ratio("with the slower network", finish, usual);
	printf("%" PRIu64 "\n", finish);
	return 0;
}

int simulate(const struct options *options, const struct fisched_job *job)
{
	struct op_times *times = NULL;
	uint64_t finish;
	int ret;

	if (options->svg && !array_new(times, job->num_ops))
		return -FI_ENOMEM;
	ret = simulate_slower(options, job, options->slower, times, &finish);
	if (!ret && times)
		goal_draw_timeline(job, times, finish, options->span, stdout);
	else if (!ret)
		ret = print_time(options, job, finish);
	free(times);
	if (ret != -FI_EINVAL)
		return ret;
	fisched_job_check(job, stderr);
	launch_warn(NULL, "%s: the schedule does not finish, or leaves a message unreceived",
		    job->source);
	return EXIT_FAULTS;
}
