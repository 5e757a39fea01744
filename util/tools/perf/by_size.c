/* Latency, bandwidth and overlap of an allreduce, by message size. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "util/examples/sample.h"

#include "bare.h"
#include "perf.h"

#define BATCH_NS 1e7 /* how long a batch of blocking runs should take */
#define MIN_ITERATIONS 5
#define OVERLAP_ITERATIONS 8

/* The caller stays away this long, which a run in the background should not need. */
#define AWAY_NS(blocking_ns) (2e6 + 4 * (blocking_ns))

/*
 * Before each run one element of the input grows, and after it that element of
 * the result is checked.  So a run that does nothing is caught, for a few cycles.
 */
struct probe {
	double *in, *out;
	size_t count, stride, at;
	double ranks, offset; /* a right result is ranks * in + offset */
};

struct bench {
	struct perf *perf;
	bool measures[PERF_NUM_MEASURES];
	struct bare bare;
	struct allreduce ar;
	struct probe probe;
	unsigned int round;
	uint64_t away_ns;
};

/* Means over the runs of a batch, on one rank. */
struct cost {
	double calls_ns;  /* inside libfabric */
	double stolen_ns; /* for which the computation was off its CPU */
};

static inline void probe_change(struct probe *probe)
{
	probe->at += probe->stride;
	if (probe->at >= probe->count)
		probe->at -= probe->count;
	probe->in[probe->at]++;
}

static inline void probe_check(const struct probe *probe, const struct launch_job *job)
{
	if (probe->out[probe->at] != probe->ranks * probe->in[probe->at] + probe->offset)
		sample_check(job, probe->in, probe->out, probe->count);
}

static double time_blocking(struct bench *bench, enum perf_measure measure, uint64_t iterations)
{
	struct fid_sched *sched = bench->ar.sched;
	struct perf *perf = bench->perf;
	uint64_t start = launch_now_ns();

	for (uint64_t i = 0; i < iterations; i++) {
		probe_change(&bench->probe);
		if (measure == PERF_SCHED) {
			perf_start(perf, sched);
			perf_wait(perf, sched);
		} else {
			bare_allreduce(&bench->bare, &bench->ar);
		}
		probe_check(&bench->probe, perf->job);
	}
	return (double)(launch_now_ns() - start) / (double)iterations;
}

static uint64_t thread_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

/* Uses this much CPU time, and returns how much longer than that it took. */
static double compute(uint64_t ns)
{
	uint64_t start = launch_now_ns();
	uint64_t cpu_start = thread_cpu_ns();
	volatile double work = 0;
	uint64_t used;

	do {
		for (int i = 0; i < 1000; i++)
			work = work / 2 + 1;
		used = thread_cpu_ns() - cpu_start;
	} while (used < ns);
	return (double)(launch_now_ns() - start) - (double)used;
}

static struct cost time_overlapped(struct bench *bench, enum perf_measure measure,
				   uint64_t iterations)
{
	struct perf *perf = bench->perf;
	uint64_t calls_ns = 0;
	double stolen_ns = 0;

	for (uint64_t i = 0; i < iterations; i++) {
		uint64_t start;

		probe_change(&bench->probe);
		/* Or the ranks would drift apart, and the wait would measure that. */
		perf_barrier(perf);

		start = launch_now_ns();
		perf_start(perf, bench->ar.sched);
		calls_ns += launch_now_ns() - start;

		if (measure == PERF_SLEEP)
			launch_sleep_ns(bench->away_ns);
		else
			stolen_ns += compute(bench->away_ns);

		start = launch_now_ns();
		perf_wait(perf, bench->ar.sched);
		calls_ns += launch_now_ns() - start;
		probe_check(&bench->probe, perf->job);
	}
	return (struct cost){ (double)calls_ns / (double)iterations,
			      stolen_ns / (double)iterations };
}

static struct cost run_batch(struct bench *bench, enum perf_measure measure, uint64_t iterations)
{
	struct launch_job *job = bench->perf->job;
	struct probe *probe = &bench->probe;
	struct cost cost = { 0 };

	sample_fill(job, probe->in, probe->out, probe->count, bench->round++);
	launch_barrier(job);

	if (measure == PERF_SCHED || measure == PERF_BARE) {
		/* The ranks wake from the barrier at different times; these runs align them. */
		time_blocking(bench, measure, 1 + iterations / 16);
		cost.calls_ns = time_blocking(bench, measure, iterations);
	} else {
		cost = time_overlapped(bench, measure, iterations);
	}

	if (measure == PERF_BARE)
		bare_barrier(&bench->bare);
	else
		perf_barrier(bench->perf);
	sample_check(job, probe->in, probe->out, probe->count);
	return cost;
}

/* Collective: the time of one blocking run, roughly. */
static double estimate_ns(struct bench *bench, enum perf_measure measure)
{
	for (uint64_t iterations = 2;; iterations *= 8) {
		double ns = run_batch(bench, measure, iterations).calls_ns;

		ns = perf_slowest(bench->perf, ns);
		if (ns * (double)iterations >= BATCH_NS / 10)
			return ns;
	}
}

static uint64_t choose_iterations(struct bench *bench, enum perf_measure measure)
{
	uint64_t iterations;

	if (bench->perf->options->iterations)
		return bench->perf->options->iterations;
	if (measure == PERF_SLEEP || measure == PERF_COMPUTE)
		return OVERLAP_ITERATIONS;
	iterations = (uint64_t)(BATCH_NS / estimate_ns(bench, measure));
	return MAX(iterations, MIN_ITERATIONS);
}

static void print_size(struct bench *bench, struct perf_series *calls, struct perf_series *stolen)
{
	static const char *const columns[][2] = {
		[PERF_SCHED] = { "sched_us", "sched_MBps" },
		[PERF_BARE] = { "bare_us", "bare_MBps" },
		[PERF_SLEEP] = { "sleep_us", "sleep_pct" },
		[PERF_COMPUTE] = { "compute_us", "compute_pct" },
	};
	const bool *measures = bench->measures;
	double blocking_ns = measures[PERF_SCHED] ? perf_median(&calls[PERF_SCHED]) : 0;
	double bytes = (double)(bench->probe.count * sizeof(double));
	struct perf_row row = { 0 };

	perf_add_cell(&row, "bytes", 0, bytes);
	for (enum perf_measure m = PERF_SCHED; m <= PERF_COMPUTE; m++) {
		double ns;

		if (!measures[m])
			continue;
		ns = perf_median(&calls[m]);
		perf_add_cell(&row, columns[m][0], 3, ns / 1e3);
		perf_add_cell(&row, columns[m][1], 1,
			      m <= PERF_BARE ? 1e3 * bytes / ns : 100 * ns / blocking_ns);
	}
	if (measures[PERF_COMPUTE])
		perf_add_cell(&row, "stolen_pct", 1, 100 * perf_median(stolen) / blocking_ns);
	perf_print_row(bench->perf, &row);
}

/* The measurements take turns, so that a noisy spell falls on all of them. */
static void run_batches(struct bench *bench)
{
	struct perf *perf = bench->perf;
	struct perf_series calls[PERF_COMPUTE + 1] = { 0 };
	struct perf_series stolen = { 0 };
	uint64_t iterations[PERF_COMPUTE + 1] = { 0 };

	for (unsigned int batch = 0; batch <= perf->options->batches; batch++) {
		for (enum perf_measure m = PERF_SCHED; m <= PERF_COMPUTE; m++) {
			struct cost cost;

			if (!bench->measures[m])
				continue;
			if (!iterations[m])
				iterations[m] = choose_iterations(bench, m);

			cost = run_batch(bench, m, iterations[m]);
			perf_record(perf, &calls[m], batch, cost.calls_ns);
			if (m == PERF_SCHED)
				bench->away_ns =
					(uint64_t)AWAY_NS(perf_slowest(perf, cost.calls_ns));
			if (m == PERF_COMPUTE)
				perf_record(perf, &stolen, batch, cost.stolen_ns);
		}
	}
	print_size(bench, calls, &stolen);
}

static void measure_size(struct bench *bench, size_t count)
{
	struct perf *perf = bench->perf;
	struct probe *probe = &bench->probe;

	*probe = (struct probe){
		.in = launch_calloc(perf->job, count, sizeof(double)),
		.out = launch_calloc(perf->job, count, sizeof(double)),
		.count = count,
		.stride = (count / 8 * 5) | 1, /* spreads a few probes over the whole vector */
		.ranks = launch_size(perf->job),
		.offset = sample_sum(perf->job, 0),
	};
	allreduce_init(&bench->ar, &perf->fab, count, 0);
	allreduce_prepare(&bench->ar, probe->in, probe->out, count);
	allreduce_setup(&bench->ar, bench->ar.nodes, &perf->cntr->fid, FI_SCHEDULE_BUFFERS_STAY);

	run_batches(bench);

	allreduce_close(&bench->ar);
	free(probe->in);
	free(probe->out);
}

void perf_allreduce(struct perf *perf)
{
	const struct perf_list *sizes = &perf->options->sizes;
	bool with_bare = perf->options->measures[PERF_BARE];
	struct bench bench = { .perf = perf };
	size_t largest = 0;

	memcpy(bench.measures, perf->options->measures, sizeof(bench.measures));
	for (size_t i = 0; i < sizes->len; i++)
		largest = MAX(largest, sizes->values[i]);

	perf_comment(perf, "allreduce of doubles");
	if (with_bare && !bare_open(&bench.bare, &perf->fab, largest / sizeof(double))) {
		if (!launch_rank(perf->job))
			launch_warn(NULL,
				    "the core has no plain tagged messages, so leaving out bare");
		with_bare = bench.measures[PERF_BARE] = false;
	}
	if (with_bare) {
		perf_comment(perf, "bare: the same steps on %s, which never uses shared memory",
			     bench.bare.fab.info->fabric_attr->prov_name);
	}
	for (size_t i = 0; i < sizes->len; i++)
		measure_size(&bench, sizes->values[i] / sizeof(double));
	if (with_bare)
		bare_close(&bench.bare);
}
