/* fi_sched_perf: see its man page for what each figure means. */
#ifndef PERF_H
#define PERF_H

#include "util/tools/launch/launch_fabric.h"

#define PERF_MAX_LIST 64
#define PERF_MAX_BATCHES 99
#define PERF_MAX_COLUMNS 10

enum perf_measure {
	PERF_SCHED,
	PERF_BARE,
	PERF_SLEEP,
	PERF_COMPUTE,
	PERF_CHAIN,
	PERF_MATCH,
	PERF_COUNT,
	PERF_NUM_MEASURES,
};

struct perf_list {
	size_t len;
	size_t values[PERF_MAX_LIST];
};

struct perf_options {
	struct launch_attr launch;
	const char *provider;
	bool measures[PERF_NUM_MEASURES];
	struct perf_list sizes;
	struct perf_list counts;
	unsigned int batches;
	uint64_t iterations; /* in a batch; 0 lets each measurement choose */
	bool csv;
};

/* One rank's state. */
struct perf {
	const struct perf_options *options;
	struct launch_job *job;
	struct launch_fabric fab;
	struct fid_cntr *cntr; /* every schedule is bound to it */
	uint64_t runs;	       /* started so far, and so the counter's next threshold */
	bool header_printed;
};

/* One figure, batch by batch. */
struct perf_series {
	unsigned int len;
	double values[PERF_MAX_BATCHES];
};

struct perf_row {
	int len;
	struct {
		const char *column;
		int decimals;
		double value;
	} cells[PERF_MAX_COLUMNS];
};

/* options.c: exits after --help, or after a message about a bad option. */
void perf_parse_options(int argc, char **argv, struct perf_options *options);

/* report.c */

/* Collective: the largest of the ranks' values. */
double perf_slowest(struct perf *perf, double mine);

/* Collective: adds the slowest rank's value, unless batch is 0, which warms up. */
void perf_record(struct perf *perf, struct perf_series *series, unsigned int batch, double mine);
double perf_median(struct perf_series *series);

void perf_add_cell(struct perf_row *row, const char *column, int decimals, double value);
void perf_print_row(struct perf *perf, const struct perf_row *row);

/* A line of context above a table. */
void perf_comment(const struct perf *perf, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* main.c */

/* A barrier that keeps the endpoint moving, in case its progress thread is off. */
void perf_barrier(struct perf *perf);

/* How many runs of a schedule with this many commands make a batch of chain or match. */
uint64_t perf_rounds(const struct perf *perf, size_t commands);

_Noreturn void perf_run_failed(struct perf *perf, struct fid_sched *sched, int ret);

static inline void perf_start(struct perf *perf, struct fid_sched *sched)
{
	LAUNCH_MUST(perf->job, fi_sched_run(sched));
	perf->runs++;
}

/* Waits for every started run.  sched is the one to ask about a failure. */
static inline void perf_wait(struct perf *perf, struct fid_sched *sched)
{
	int ret = fi_cntr_wait(perf->cntr, perf->runs, -1);

	if (ret)
		perf_run_failed(perf, sched, ret);
}

/* The measurements: each prints one table. */
void perf_allreduce(struct perf *perf);
void perf_chain(struct perf *perf);
void perf_match(struct perf *perf);
void perf_count(struct perf *perf);

#endif /* PERF_H */
