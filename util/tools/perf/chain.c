/* The cost of each command in a long chain.  Rank 0 works alone. */
#include <inttypes.h>
#include <stdlib.h>

#include "perf.h"

enum figure {
	PREPARE,
	SETUP_TREE,
	SETUP_GRAPH,
	RUN,
	NUM_FIGURES
};

/* The same chain in both forms.  Each command adds 1 to total. */
struct chain {
	uint32_t len;
	uint64_t total;
	struct fi_context *commands;
	struct fi_sched_ops *nodes;
	struct fi_context **vertices;
	struct fi_sched_edge *edges;
};

static void create_chain(struct chain *chain, const struct launch_job *job, uint32_t len)
{
	chain->len = len;
	chain->commands = launch_calloc(job, len, sizeof(*chain->commands));
	chain->nodes = launch_calloc(job, len, sizeof(*chain->nodes));
	chain->vertices = launch_calloc(job, len, sizeof(struct fi_context *));
	chain->edges = launch_calloc(job, len - 1, sizeof(*chain->edges));

	for (uint32_t i = 0; i < len; i++) {
		chain->nodes[i] = (struct fi_sched_ops){ .ops = &chain->commands[i], .num_ops = 1 };
		chain->vertices[i] = &chain->commands[i];
		if (i) {
			chain->nodes[i - 1].edges = &chain->nodes[i];
			chain->nodes[i - 1].num_edges = 1;
			chain->edges[i - 1] = (struct fi_sched_edge){ .before = i - 1, .after = i };
		}
	}
}

static void free_chain(struct chain *chain)
{
	free(chain->commands);
	free(chain->nodes);
	free(chain->vertices);
	free(chain->edges);
}

static double ns_per_command(const struct chain *chain, uint64_t start)
{
	return (double)(launch_now_ns() - start) / chain->len;
}

static double time_runs(struct perf *perf, struct chain *chain, struct fid_sched *sched,
			uint64_t runs)
{
	uint64_t start = launch_now_ns();

	chain->total = 0;
	for (uint64_t i = 0; i < runs; i++) {
		perf_start(perf, sched);
		perf_wait(perf, sched);
	}
	if (chain->total != runs * chain->len) {
		launch_warn(perf->job, "wrong result: %" PRIu64 " commands ran, not %" PRIu64,
			    chain->total, runs * chain->len);
		launch_abort(perf->job);
	}
	return ns_per_command(chain, start) / (double)runs;
}

/* One schedule's whole life.  form is SETUP_TREE or SETUP_GRAPH. */
static void time_schedule(struct perf *perf, struct chain *chain, enum figure form, double *ns)
{
	static const uint64_t one = 1;
	struct launch_job *job = perf->job;
	struct fid_sched *sched = NULL;
	uint64_t start;

	LAUNCH_MUST(job, fi_sched_open(perf->fab.ep, &sched, NULL));
	LAUNCH_MUST(job, fi_sched_bind(sched, &perf->cntr->fid, 0));

	start = launch_now_ns();
	for (uint32_t i = 0; i < chain->len; i++)
		LAUNCH_MUST(job,
			    fi_sched_reduce(perf->fab.ep, &chain->total, &chain->total, &one,
					    sizeof(one), FI_UINT64, FI_SUM, &chain->commands[i]));
	ns[PREPARE] = ns_per_command(chain, start);

	start = launch_now_ns();
	if (form == SETUP_TREE)
		LAUNCH_MUST(job, fi_sched_setup(sched, chain->nodes, 0));
	else
		LAUNCH_MUST(job, fi_sched_setup_graph(sched, chain->vertices, chain->len,
						      chain->edges, chain->len - 1, 0));
	ns[form] = ns_per_command(chain, start);

	time_runs(perf, chain, sched, 1);
	ns[RUN] = time_runs(perf, chain, sched, perf_rounds(perf, chain->len));
	LAUNCH_MUST(job, fi_close(&sched->fid));
}

static void measure_chain(struct perf *perf, uint32_t len)
{
	static const char *const columns[] = { "prepare_ns", "tree_ns", "graph_ns", "run_ns" };
	struct perf_series series[NUM_FIGURES] = { 0 };
	bool works = launch_rank(perf->job) == 0;
	struct perf_row row = { 0 };
	struct chain chain = { 0 };

	if (works)
		create_chain(&chain, perf->job, len);
	for (unsigned int batch = 0; batch <= perf->options->batches; batch++) {
		double ns[NUM_FIGURES] = { 0 };

		if (works) {
			time_schedule(perf, &chain, SETUP_GRAPH, ns);
			time_schedule(perf, &chain, SETUP_TREE, ns);
		}
		for (int i = 0; i < NUM_FIGURES; i++)
			perf_record(perf, &series[i], batch, ns[i]);
	}
	free_chain(&chain);

	perf_add_cell(&row, "commands", 0, len);
	for (int i = 0; i < NUM_FIGURES; i++)
		perf_add_cell(&row, columns[i], 1, perf_median(&series[i]));
	perf_print_row(perf, &row);
}

void perf_chain(struct perf *perf)
{
	perf_comment(perf, "a chain of local reductions, time for each command");
	for (size_t i = 0; i < perf->options->counts.len; i++)
		measure_chain(perf, (uint32_t)perf->options->counts.values[i]);
}
