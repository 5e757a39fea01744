/* Runs a job on the provider, and holds its results against the interpreter's. */
#include <inttypes.h>

#include <fisched/plan.h>

#include "util/analysis/simulate/interpret.h"
#include "util/lib/base/array.h"
#include "util/tools/goal/tool.h"
#include "util/tools/launch/launch_fabric.h"

/* The buffer of the transfers that name none.  No file can have this name. */
#define MESSAGES "(messages)"

struct test {
	const struct options *options;
	struct fisched_job *job;
	unsigned char **initial, **expected;
};

struct rank {
	const struct test *test;
	struct launch_job *launch;
	struct fid_cntr *cntr;
	struct fid_sched *sched;
	uint32_t first_buffer;
	unsigned char **memory; /* by id */
};

static size_t size_of(const struct job_buffer *buffer)
{
	return (size_t)(buffer->info.end - buffer->info.begin);
}

/*
 * A copy whose results are all known: each transfer has a buffer and, if any
 * match is in doubt, each message has a tag and a receive of its own.
 */
static int make_testable(const struct fisched_job *job, const struct matching *matching,
			 struct fisched_job **copy)
{
	int ret = job_create(job->num_ranks, copy);

	for (uint32_t b = 1; b <= job->num_buffers && ret >= 0; b++)
		ret = job_buffer(*copy, job->buffers[b].rank, job_buffer_name(job, b));
	for (uint32_t i = 0; i < job->num_ops && ret >= 0; i++) {
		struct job_op op = job->ops[i];
		bool send = op.op.kind == FISCHED_SEND;
		struct fisched_place *place = send ? &op.op.src : &op.op.dst;

		if (is_transfer(&op.op) && !place->buffer) {
			ret = job_buffer(*copy, op.rank, MESSAGES);
			if (ret < 0)
				break;
			*place = (struct fisched_place){ (uint32_t)ret,
							 (*copy)->buffers[ret].info.end };
		}
		if (is_transfer(&op.op) && matching->num_ambiguous) {
			op.op.peer = job->ops[matching->partner[i]].rank;
			op.op.tag = send ? i : matching->partner[i];
			op.op.flags &= ~FISCHED_OP_ANY_TAG;
		}
		op.label = 0;
		ret = job_add_op(*copy, &op);
	}
	for (uint32_t i = 0; i < job->num_edges && ret >= 0; i++)
		ret = job_add_edge(*copy, job->edges[i].before, job->edges[i].after,
				   job->edges[i].flags);
	/* A plan would leave scratch unfilled, and a schedule may read it first. */
	for (uint32_t b = 1; ret >= 0 && b <= (*copy)->num_buffers; b++)
		(*copy)->buffers[b].info.flags = 0;
	return job_finish(copy, ret);
}

static int predict(struct test *test)
{
	struct matching *matching = NULL;
	int ret;

	if (!(ret = job_memory_create(test->job, 0, &test->initial)) &&
	    !(ret = job_memory_create(test->job, 0, &test->expected)) &&
	    !(ret = matching_create(test->job, &matching)))
		ret = job_interpret(test->job, matching, test->expected);
	matching_free(matching);
	return ret;
}

static void poll_counter(void *cntr)
{
	fi_cntr_read(cntr);
}

static void verify(const struct rank *r, uint32_t b)
{
	const struct fisched_job *job = r->test->job;
	const unsigned char *got = r->memory[job->buffers[b].id], *expected = r->test->expected[b];
	int64_t at = 0;

	if (is_scratch_name(job_buffer_name(job, b)) ||
	    !memcmp(got, expected, size_of(&job->buffers[b])))
		return;
	while (got[at] == expected[at])
		at++;
	launch_warn(
		r->launch, "wrong data: %s+%" PRId64 " is 0x%02x, and 0x%02x in the interpreter",
		job_buffer_name(job, b), job->buffers[b].info.begin + at, got[at], expected[at]);
	launch_abort(r->launch);
}

static uint64_t time_run(const struct rank *r, uint64_t count)
{
	const struct job_buffer *buffers = r->test->job->buffers;
	struct fi_sched_error error;
	uint64_t start, time;
	int ret;

	for (uint32_t b = r->first_buffer; b; b = buffers[b].next)
		memcpy(r->memory[buffers[b].id], r->test->initial[b], size_of(&buffers[b]));
	launch_barrier_polling(r->launch, poll_counter, r->cntr);

	start = launch_now_ns();
	LAUNCH_MUST(r->launch, fi_sched_run(r->sched));
	ret = fi_cntr_wait(r->cntr, count, -1);
	time = launch_now_ns() - start;
	if (ret) {
		launch_warn(r->launch, "the run failed: %s",
			    fi_sched_query_error(r->sched, &error) ? fi_strerror(-ret) :
								     error.text);
		launch_abort(r->launch);
	}

	launch_barrier_polling(r->launch, poll_counter, r->cntr);
	for (uint32_t b = r->first_buffer; b; b = buffers[b].next)
		verify(r, b);
	return time;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The first run makes the connections, and is not counted. */
static uint64_t median_time(const struct rank *r)
{
	uint64_t count = r->test->options->iterations, all[LAUNCH_MAX_RANKS], median;
	uint64_t *slowest = launch_calloc(r->launch, count + 1, sizeof(*slowest));

	for (uint64_t i = 0; i <= count; i++) {
		uint64_t time = time_run(r, i + 1);

		launch_allgather(r->launch, &time, all, sizeof(time));
		for (int rank = 0; rank < launch_size(r->launch); rank++)
			slowest[i] = all[rank] > slowest[i] ? all[rank] : slowest[i];
	}
	qsort(slowest + 1, count, sizeof(*slowest), compare_times);
	median = slowest[1 + count / 2];
	free(slowest);
	return median;
}

static struct fisched_plan *plan_rank(struct rank *r, const struct launch_fabric *fab)
{
	const struct fisched_job *job = r->test->job;
	struct fisched_plan_attr attr = { .ep = fab->ep,
					  .addrs = fab->addr,
					  .num_ranks = job->num_ranks };
	struct fisched_graph *graph;
	struct fisched_plan *plan;
	uint32_t count;
	void **bases;

	LAUNCH_MUST(r->launch, fisched_job_get_graph(job, launch_rank(r->launch), &graph));
	count = fisched_graph_num_buffers(graph);
	r->memory = launch_calloc(r->launch, count + 2, sizeof(*r->memory));
	bases = launch_calloc(r->launch, count, sizeof(*bases));
	for (uint32_t b = r->first_buffer; b; b = job->buffers[b].next) {
		const struct job_buffer *buffer = &job->buffers[b];

		r->memory[buffer->id] = launch_calloc(r->launch, size_of(buffer), 1);
		bases[buffer->id - 1] =
			(void *)((uintptr_t)r->memory[buffer->id] - (uintptr_t)buffer->info.begin);
	}
	LAUNCH_MUST(r->launch, fisched_plan_create(graph, &attr, bases, count, &plan));
	fisched_graph_free(graph);
	free(bases);
	return plan;
}

static int rank_main(struct launch_job *launch, void *arg)
{
	const struct test *test = arg;
	struct rank r = { .test = test,
			  .launch = launch,
			  .first_buffer = test->job->first_buffer[launch_rank(launch)] };
	struct launch_fabric_attr attr;
	struct launch_fabric fab;
	struct fisched_plan *plan;
	uint64_t time;

	if (launch_fabric_attr_init(&attr, test->options->provider, FI_TAGGED | FI_SCHEDULE) ||
	    launch_fabric_open(launch, &attr, &fab))
		launch_abort(launch);
	launch_fabric_attr_free(&attr);
	LAUNCH_MUST(launch,
		    fi_cntr_open(fab.domain, &(struct fi_cntr_attr){ .wait_obj = FI_WAIT_UNSPEC },
				 &r.cntr, NULL));
	plan = plan_rank(&r, &fab);
	r.sched = fisched_plan_sched(plan);
	LAUNCH_MUST(launch, fi_sched_bind(r.sched, &r.cntr->fid, 0));

	time = median_time(&r);
	if (!launch_rank(launch))
		printf("ok: the data is right on %d ranks over %s; the median of %" PRIu64
		       " runs, in nanoseconds:\n%" PRIu64 "\n",
		       launch_size(launch), fab.info->fabric_attr->prov_name,
		       test->options->iterations, time);

	LAUNCH_MUST(launch, fisched_plan_close(plan));
	LAUNCH_MUST(launch, fi_close(&r.cntr->fid));
	for (uint32_t id = 1; r.memory[id]; id++)
		free(r.memory[id]);
	free(r.memory);
	return launch_fabric_close(&fab) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int run(const struct options *options, const struct fisched_job *job,
	const struct matching *matching)
{
	struct launch_attr attr = {
		.ranks = (int)job->num_ranks,
		.timeout = (unsigned int)options->timeout,
		.bind = true,
		.mpirun = true,
	};
	struct test test = { .options = options };
	int ret;

	if (attr.ranks > LAUNCH_MAX_RANKS) {
		launch_warn(NULL, "%s: run has a limit of %d ranks", job->source, LAUNCH_MAX_RANKS);
		return EXIT_TROUBLE;
	}
	if (matching->num_ambiguous)
		launch_warn(
			NULL,
			"%s: note: %u receives may get one of several messages; each is given one",
			job->source, matching->num_ambiguous);
	if (!(ret = make_testable(job, matching, &test.job)) && !(ret = predict(&test)))
		ret = launch_run(&attr, rank_main, &test);
	if (ret == -FI_E2BIG) {
		launch_warn(NULL, "%s: run has a limit of %" PRIu64 " GiB of buffers in all",
			    job->source, JOB_MAX_MEMORY >> 30);
		ret = EXIT_TROUBLE;
	}
	job_memory_free(test.initial);
	job_memory_free(test.expected);
	fisched_job_free(test.job);
	return ret;
}
