/* See fi_sched_goal(1). */
#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "util/analysis/advise/advise.h"
#include "util/analysis/check/check.h"
#include "util/analysis/detect/detect.h"
#include "util/analysis/job/recording.h"
#include "util/analysis/rewrite/optimize.h"
#include "util/lib/base/output.h"
#include "util/lib/coll/settings.h"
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
		       job->bare == JOB_NONE || job->recording ?
			       "" :
			       " (some transfers name no buffer)");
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
		ret = goal_draw_graph(job, matching, stdout);
	else if (!(ret = job_check(job, matching, stderr)))
		ret = run(options, job, matching);
	matching_free(matching);
	return ret;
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

static int work_on_job(struct options *options, const struct fisched_job *job)
{
	enum command command = options->command;

	/* A model of the user's is meant for all messages, unless hosts are given with it. */
	if (job->recording && !options->hosts.ranks && !options->has_model)
		options->hosts.ranks = job->recording->per_host;
	if (command == TO_PLAIN)
		return fisched_goal_write(job, FISCHED_GOAL_PLAIN, stdout);
	if (command == SIMULATE || options->svg)
		return simulate(options, job);
	if (job->recording && command == DETECT)
		return job_advise(job, &options->model, &options->hosts, stdout);
	if (job->recording && (command == OPTIMIZE || command == RUN)) {
		launch_warn(NULL,
			    "%s is a recording: 'detect' says what to replace in its program, "
			    "and 'plain' prints it for 'run' or LogGOPSim",
			    job->source);
		return EXIT_TROUBLE;
	}
	return command == DETECT || command == OPTIMIZE ? follow_data(options, job) :
							  with_matching(options, job);
}

static int refuse_to_open(const char *name)
{
	char partial[PATH_MAX];

	launch_warn(NULL, "cannot open %s: %s", name, strerror(errno));
	snprintf(partial, sizeof(partial), "%s" OUTPUT_SUFFIX, name);
	if (!access(partial, F_OK))
		launch_warn(NULL, "%s is there: the job that records it still runs, or was killed",
			    partial);
	return EXIT_TROUBLE;
}

static int work_on_file(struct options *options)
{
	const char *name = options->operand;
	FILE *in = strcmp(name, "-") ? fopen(name, "re") : stdin;
	struct fisched_job *job;
	int ret;

	if (!in)
		return refuse_to_open(name);
	if (options->command == RUN && in == stdin && launch_default_ranks(1) > 1) {
		launch_warn(NULL, "under mpirun only one rank has standard input: name a file");
		return EXIT_TROUBLE;
	}
	ret = fisched_goal_read(in, name, stderr, &job);
	if (in != stdin)
		fclose(in);
	if (ret)
		return EXIT_TROUBLE;
	ret = work_on_job(options, job);
	fisched_job_free(job);
	return ret;
}

int main(int argc, char **argv)
{
	struct coll_settings settings;
	struct options options;
	int ret;

	parse_options(argc, argv, &options);
	if (coll_read_settings(&settings)) {
		fprintf(stderr, "%s\n", settings.cause);
		return EXIT_TROUBLE;
	}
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
