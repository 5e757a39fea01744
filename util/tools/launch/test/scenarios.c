/* Runs the job that its argument names; launch.sh judges the status and the output. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/tools/launch/launch_fabric.h"

#define RANKS 3
#define WORDS 2500 /* several mailboxes */

static int gather_words(struct launch_job *job, int round, int gone)
{
	static int mine[WORDS], all[RANKS][WORDS];

	for (int i = 0; i < WORDS; i++)
		mine[i] = (round * RANKS + launch_rank(job)) * WORDS + i;
	launch_allgather(job, mine, all, sizeof(mine));

	for (int rank = 0; rank < RANKS; rank++) {
		for (int i = 0; i < WORDS; i++) {
			if (all[rank][i] != (rank == gone ? 0 : (round * RANKS + rank) * WORDS + i))
				return EXIT_FAILURE;
		}
	}
	return 0;
}

static int gather(struct launch_job *job)
{
	for (int round = 0; round < 100; round++) {
		if (gather_words(job, round, -1))
			return EXIT_FAILURE;
	}
	return 0;
}

static int killed_on_purpose(struct launch_job *job)
{
	if (gather_words(job, 1, -1))
		return EXIT_FAILURE;
	if (launch_rank(job) == 1)
		pause();
	if (launch_rank(job) == 0)
		launch_kill(job, 1);
	return gather_words(job, 2, 1);
}

static int hang(struct launch_job *job)
{
	(void)job;
	return pause();
}

static int killed(struct launch_job *job)
{
	return launch_rank(job) == 1 ? raise(SIGKILL) : hang(job);
}

static int fail(struct launch_job *job)
{
	return launch_rank(job) == 2 ? 5 : hang(job);
}

/* A rank that survives its launcher says so, down the pipe that the test reads. */
static int orphan(struct launch_job *job)
{
	launch_barrier(job);
	if (launch_rank(job) == 0) {
		fputs("killing the launcher\n", stderr);
		kill(getppid(), SIGKILL);
	}
	sleep(30);
	return puts("outlived the launcher");
}

static int bound(struct launch_job *job)
{
	cpu_set_t cpus;

	if (!launch_is_bound(job) || sched_getaffinity(0, sizeof(cpus), &cpus))
		return EXIT_FAILURE;
	return CPU_COUNT(&cpus) != 1;
}

static int bare(struct launch_job *job)
{
	struct launch_fabric_attr attr;
	struct launch_fabric fab;

	LAUNCH_MUST(job, launch_fabric_attr_init(&attr, "sockets", FI_TAGGED));
	LAUNCH_MUST(job, launch_fabric_open(job, &attr, &fab));
	launch_fabric_attr_free(&attr);
	printf("%s has address %d\n", fab.info->fabric_attr->prov_name, (int)fab.addr[RANKS - 1]);
	return launch_fabric_close(&fab) ? EXIT_FAILURE : 0;
}

static struct scenario {
	const char *name;
	int (*fn)(struct launch_job *job);
	struct launch_attr attr;
} scenarios[] = {
	{ "gather", gather, { RANKS, 60, false, true } },
	{ "killed-on-purpose", killed_on_purpose, { RANKS, 60, false, false } },
	{ "hang", hang, { RANKS, 1, false, true } },
	{ "killed", killed, { RANKS, 60, false, true } },
	{ "fail", fail, { RANKS, 60, false, true } },
	{ "orphan", orphan, { RANKS, 60, false, false } },
	{ "bound", bound, { 1, 60, true, false } },
	{ "bare", bare, { RANKS, 60, false, false } },
};

static int rank_main(struct launch_job *job, void *arg)
{
	return ((const struct scenario *)arg)->fn(job);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			int status = launch_run(&scenarios[i].attr, rank_main, &scenarios[i]);

			puts("the job is over");
			return status;
		}
	}
	return LAUNCH_EXIT_USAGE;
}
