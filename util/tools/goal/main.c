/* See fi_sched_goal(1). */
#include <errno.h>
#include <inttypes.h>

#include "util/analysis/check/check.h"
#include "util/analysis/detect/detect.h"
#include "util/analysis/rewrite/optimize.h"
#include "util/lib/base/array.h"
#include "util/tools/goal/tool.h"

static int check(const struct fisched_job *job, const struct matching *matching)
{
	int ret = job_check(job, matching, stdout);

	for (uint32_t i = 0; i < job->num_ops && !ret; i++) {
		if (job->ops[i].op.kind != FISCHED_RECV || matching->alternate[i] == JOB_NONE)
			continue;
		job_print_site(job, i, stdout);
		printf("note: this is one of %u receives whose message depends on timing\n",
		       matching->num_ambiguous);
		break;
	}
	if (!ret)
		printf("ok: ranks=%u operations=%u%s\n", job->num_ranks, job->num_ops,
		       job->bare == JOB_NONE ? "" : " (some transfers name no buffer)");
	return ret;
}

static int with_matching(const struct options *options, const struct fisched_job *job)
{
	struct matching *matching;
	int ret = matching_create(job, &matching);

	if (ret)
		return ret;
	if (options->command == CHECK)
		ret = check(job, matching);
	else if (options->command == DRAW)
		goal_draw_graph(job, matching, stdout);
	else if (!(ret = job_check(job, matching, stderr)))
		ret = run(options, job, matching);
	matching_free(matching);
	return ret;
}

static int simulate(const struct options *options, const struct fisched_job *job)
{
	struct op_times *times = NULL;
	uint64_t finish;
	int ret;

	if (options->svg && !array_new(times, job->num_ops))
		return -FI_ENOMEM;
	ret = job_simulate(job, &options->model, &options->hosts, times, &finish);
	if (!ret && times)
		goal_draw_timeline(job, times, finish, stdout);
	else if (!ret)
		printf("%" PRIu64 "\n", finish);
	free(times);
	if (ret != -FI_EINVAL)
		return ret;
	fisched_job_check(job, stderr);
	launch_warn(NULL, "%s: the schedule does not finish, or leaves a message unreceived",
		    job->source);
	return EXIT_FAULTS;
}

static int follow_data(const struct options *options, const struct fisched_job *job)
{
	struct fisched_job *result;
	int ret;

	if (job->bare != JOB_NONE) {
		job_print_site(job, job->bare, stderr);
		fprintf(stderr,
			"%s needs buffers: end each send and receive with 'buf NAME+OFFSET'\n",
			options->command == DETECT ? "detect" : "optimize");
		return EXIT_TROUBLE;
	}
	if (options->command == DETECT) {
		ret = job_detect_print(job, stdout, stderr);
	} else {
		ret = job_optimize(job, &options->model, options->reorder ? JOB_REORDER : 0, stderr,
				   &result);
		if (ret >= 0) {
			ret = fisched_goal_write(result, options->plain ? FISCHED_GOAL_PLAIN : 0,
						 stdout);
			fisched_job_free(result);
		}
	}
	return ret == -FI_EINVAL ? EXIT_FAULTS : ret < 0 ? ret : 0;
}

static int work_on_file(const struct options *options)
{
	const char *name = options->operand;
	FILE *in = strcmp(name, "-") ? fopen(name, "re") : stdin;
	struct fisched_job *job;
	int ret;

	if (!in) {
		launch_warn(NULL, "cannot open %s: %s", name, strerror(errno));
		return EXIT_TROUBLE;
	}
	if (options->command == RUN && in == stdin && launch_default_ranks(1) > 1) {
		launch_warn(NULL, "under mpirun only one rank has standard input: name a file");
		return EXIT_TROUBLE;
	}
	ret = fisched_goal_read(in, name, stderr, &job);
	if (in != stdin)
		fclose(in);
	if (ret)
		return EXIT_TROUBLE;

	if (options->command == SIMULATE || options->svg)
		ret = simulate(options, job);
	else if (options->command == DETECT || options->command == OPTIMIZE)
		ret = follow_data(options, job);
	else
		ret = with_matching(options, job);
	fisched_job_free(job);
	return ret;
}

int main(int argc, char **argv)
{
	struct options options;
	int ret;

	parse_options(argc, argv, &options);
	ret = options.command == GEN ? generate(&options) : work_on_file(&options);
	if (fflush(stdout) || ferror(stdout)) {
		launch_warn(NULL, "cannot write the output: %s", strerror(errno));
		return EXIT_TROUBLE;
	}
	if (ret == -FI_E2BIG)
		launch_warn(NULL,
			    "%s: past a limit that fi_sched_goal(1) or fi_sched_detect(7) states",
			    options.operand);
	else if (ret < 0)
		launch_warn(NULL, "%s: %s", options.operand, fi_strerror(-ret));
	return ret < 0 ? EXIT_TROUBLE : ret;
}
