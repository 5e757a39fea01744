/* What one transfer costs in the core's operations and in copies, which any machine can count. */
#include <stdlib.h>

#include "perf.h"

#define TRANSFERS 4

struct transfer {
	size_t len;
	bool reduces;
	bool stays;
};

/* Rank 1 sends to rank 0. */
static struct fid_sched *open_transfer(struct perf *perf, const struct transfer *transfer,
				       void *buf, struct fi_context *command)
{
	struct launch_job *job = perf->job;
	struct iovec iov = { buf, transfer->len };
	struct fi_msg_tagged msg = { .msg_iov = &iov,
				     .iov_count = 1,
				     .addr = perf->fab.addr[!launch_rank(job)],
				     .context = command };
	struct fid_sched *sched;

	if (!launch_rank(job))
		LAUNCH_MUST(job, fi_trecvmsg(perf->fab.ep, &msg, FI_SCHEDULE));
	else if (transfer->reduces)
		LAUNCH_MUST(job,
			    fi_atomic_send(perf->fab.ep, &msg, FI_DOUBLE, FI_SUM, FI_SCHEDULE));
	else
		LAUNCH_MUST(job, fi_tsendmsg(perf->fab.ep, &msg, FI_SCHEDULE));
	LAUNCH_MUST(job, fi_sched_open(perf->fab.ep, &sched, NULL));
	LAUNCH_MUST(job, fi_sched_bind(sched, &perf->cntr->fid, 0));
	LAUNCH_MUST(job, fi_sched_setup_graph(sched, &command, 1, NULL, 0,
					      transfer->stays ? FI_SCHEDULE_BUFFERS_STAY : 0));
	return sched;
}

/* The receive is posted first. */
static void run(struct perf *perf, struct fid_sched *sched)
{
	if (!launch_rank(perf->job))
		perf_start(perf, sched);
	perf_barrier(perf);
	if (launch_rank(perf->job))
		perf_start(perf, sched);
	perf_wait(perf, sched);
	perf_barrier(perf);
}

/* Collective: those of both ranks together. */
static struct fi_sched_counts read_counts(struct perf *perf)
{
	struct fi_sched_counts own, both[2];
	size_t len = sizeof(own);

	LAUNCH_MUST(perf->job, fi_getopt(&perf->fab.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_COUNTS,
					 &own, &len));
	launch_allgather(perf->job, &own, both, sizeof(own));
	both->sends += both[1].sends;
	both->rmas += both[1].rmas;
	both->registrations += both[1].registrations;
	both->copied_bytes += both[1].copied_bytes + both->early_bytes + both[1].early_bytes;
	return *both;
}

static void count(struct perf *perf, const struct transfer *transfer)
{
	uint64_t runs = perf->options->iterations ? perf->options->iterations : TRANSFERS;
	void *buf = launch_calloc(perf->job, transfer->len, 1);
	struct fi_context command;
	struct fid_sched *sched = open_transfer(perf, transfer, buf, &command);
	struct fi_sched_counts before, after;
	struct perf_row row = { 0 };

	run(perf, sched);
	before = read_counts(perf);
	for (uint64_t i = 0; i < runs; i++)
		run(perf, sched);
	after = read_counts(perf);

	perf_add_cell(&row, "bytes", 0, (double)transfer->len);
	perf_add_cell(&row, "reduces", 0, transfer->reduces);
	perf_add_cell(&row, "stays", 0, transfer->stays);
	perf_add_cell(&row, "sends", 2, (double)(after.sends - before.sends) / (double)runs);
	perf_add_cell(&row, "rmas", 2, (double)(after.rmas - before.rmas) / (double)runs);
	perf_add_cell(&row, "registers", 2,
		      (double)(after.registrations - before.registrations) / (double)runs);
	perf_add_cell(&row, "copied", 0,
		      (double)(after.copied_bytes - before.copied_bytes) / (double)runs);
	perf_print_row(perf, &row);
	LAUNCH_MUST(perf->job, fi_close(&sched->fid));
	free(buf);
}

void perf_count(struct perf *perf)
{
	const struct perf_list *sizes = &perf->options->sizes;

	perf_comment(perf, "one warm transfer over the core, both ranks together");
	for (size_t i = 0; i < sizes->len; i++) {
		for (int form = 0; form < 4; form++)
			count(perf, &(struct transfer){ sizes->values[i], form / 2, form % 2 });
	}
}
