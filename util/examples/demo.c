/*
 * An allreduce that runs while the program sleeps.
 *
 * A read of the CQ would itself drive the run, and so prove nothing.  So the
 * schedule ends in a call command that wakes the main thread, which checks the
 * result before it calls libfabric again.
 */
#include <semaphore.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#include "example.h"

#define COUNT 131072
#define RUNS 3
#define MAX_SLEEP 20 /* seconds */

struct span {
	uint64_t start_ns;
	uint64_t end_ns;
};

struct alarm {
	sem_t rung;
	struct span run;
};

/* The provider's progress thread calls this when the sum is complete. */
static int ring(struct fi_context *command, void *arg)
{
	struct alarm *alarm = arg;

	(void)command;
	alarm->run.end_ns = launch_now_ns();
	return sem_post(&alarm->rung) ? -FI_EOTHER : 0;
}

static void sleep_until_rung(struct launch_fabric *fab, struct fid_sched *sched,
			     struct alarm *alarm)
{
	struct timespec limit = { .tv_sec = time(NULL) + MAX_SLEEP };

	if (sem_timedwait(&alarm->rung, &limit)) {
		launch_warn(fab->job, "the run did not finish in the background within %d s",
			    MAX_SLEEP);
		/* If it has failed, its event says why. */
		fi_sched_cancel(sched);
		example_wait(fab);
		launch_abort(fab->job);
	}
}

/* Collective: the time from the first rank's start to the last rank's end. */
static double job_ms(struct launch_job *job, struct span whole)
{
	struct span all[LAUNCH_MAX_RANKS];

	launch_allgather(job, &whole, all, sizeof(whole));
	for (int i = 0; i < launch_size(job); i++) {
		/* Hosts share no clock: take the ranks to have started together. */
		if (launch_spans_hosts())
			all[i] = (struct span){ whole.start_ns,
						whole.start_ns + all[i].end_ns - all[i].start_ns };
		whole.start_ns = MIN(whole.start_ns, all[i].start_ns);
		whole.end_ns = MAX(whole.end_ns, all[i].end_ns);
	}
	return (double)(whole.end_ns - whole.start_ns) / 1e6;
}

void example_run(struct launch_job *job, struct launch_fabric *fab)
{
	static double in[COUNT], out[COUNT];
	bool prints = launch_rank(job) == 0;
	struct fi_context wake;
	struct fi_sched_ops wake_node = { .ops = &wake, .num_ops = 1 };
	struct allreduce ar;
	struct alarm alarm;

	sem_init(&alarm.rung, 0, 0);
	allreduce_init(&ar, fab, COUNT, 0);
	allreduce_prepare(&ar, in, out, COUNT);
	LAUNCH_MUST(job, fi_sched_call(fab->ep, ring, &alarm, 0, &wake));
	ar.nodes[ar.num_steps - 1].edges = &wake_node;
	ar.nodes[ar.num_steps - 1].num_edges = 1;
	allreduce_setup(&ar, ar.nodes, &fab->cq->fid, 0);

	if (prints)
		printf("Allreduce of %d doubles (%zu KiB) as one fid_sched: %d processes over %s\n",
		       COUNT, sizeof(in) / 1024, launch_size(job),
		       fab->info->fabric_attr->prov_name);

	for (unsigned int run = 1; run <= RUNS; run++) {
		double ms;

		sample_fill(job, in, out, COUNT, run);
		launch_barrier(job);

		alarm.run.start_ns = launch_now_ns();
		LAUNCH_MUST(job, fi_sched_run(ar.sched));
		sleep_until_rung(fab, ar.sched, &alarm);

		/* No main thread calls libfabric until all have their result. */
		ms = job_ms(job, alarm.run);
		sample_check(job, in, out, COUNT);
		example_wait(fab);
		if (prints)
			printf("  run %u took %.3f ms%s\n", run, ms,
			       run == 1 ? ", with the first contact between the processes" : "");
	}

	launch_barrier(job);
	if (prints)
		puts("Every result was complete and correct when the main threads woke.");
	allreduce_close(&ar);
	sem_destroy(&alarm.rung);
}
