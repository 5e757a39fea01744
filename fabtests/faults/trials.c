/* Seeded trials: ranks repeat an allreduce until a fault strikes at a random moment. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "mesh.h"
#include "process.h"
#include "stress.h"

#define LATEST_FAULT_NS (30 * NS_PER_MS)
#define FRESH_ROUND (1U << 30)
#define MESHES 2
/* So many that some pairs keep no socket. */
#define CROWD 12
#define NEVER UINT64_MAX

enum fault {
	KILL,
	CANCEL,
	CLOSE,
	FAULTS
};

struct trial {
	struct test *t;
	uint64_t random; /* the same on every rank */
	int victim;
	size_t count;
	struct mesh
		*meshes[MESHES]; /* used in turn, so that each fence stays up during a whole run */
	struct fid_cntr *cntr;	 /* bound to both */
	uint64_t round;
};

static uint64_t below(struct trial *trial, uint64_t bound)
{
	return test_random(&trial->random) % bound;
}

/* Each scale is as likely as any other. */
static uint64_t any_scale(struct trial *trial, uint64_t bound)
{
	return 1 + below(trial, 1 + (bound >> below(trial, 64 - __builtin_clzll(bound))));
}

/* Half of the faults come very early, when links are still being made. */
static uint64_t fault_delay(struct trial *trial)
{
	return below(trial, 2) ? any_scale(trial, LATEST_FAULT_NS) :
				 1 + below(trial, LATEST_FAULT_NS);
}

static uint64_t events(const struct trial *trial)
{
	return fi_cntr_read(trial->cntr) + fi_cntr_readerr(trial->cntr);
}

/* One run, which is cancelled if it has not ended by the deadline. */
static int run_once(struct trial *trial, uint64_t deadline)
{
	struct mesh *mesh = trial->meshes[trial->round % MESHES];

	mesh_start(mesh, trial->round++);
	if (deadline == NEVER)
		return mesh_wait(mesh);

	while (launch_now_ns() < deadline && events(trial) < trial->round)
		launch_sleep_ns(20000);
	CHECK_OK(fi_sched_cancel(mesh->sched->fid));
	return mesh_wait(mesh);
}

static void run_until_cancelled(struct trial *trial, uint64_t delay)
{
	uint64_t deadline = launch_now_ns() + delay;
	int err;

	while (!(err = run_once(trial, deadline)))
		;
	CHECK(err == FI_ECANCELED || err == FI_EREMOTEIO);
}

/*
 * A peer may be one run ahead, with the victim's last message in hand, so
 * nobody stops at its first failure.  Later runs fail on every rank.
 */
static void run_until_victim_is_missed(struct trial *trial)
{
	for (int failures = 0; failures < 3;) {
		int err = run_once(trial, NEVER);

		CHECK(!err || err == FI_EHOSTUNREACH || err == FI_EREMOTEIO);
		failures += err != 0;
	}
}

static void die_after(struct trial *trial, uint64_t delay)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	struct itimerspec when = { .it_value.tv_nsec = (long)delay };
	timer_t timer;

	launch_expect_kill(trial->t->job, trial->victim);
	CHECK_OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK_OK(timer_settime(timer, 0, &when, NULL));
	for (;;)
		CHECK_OK(-run_once(trial, NEVER));
}

static void close_all(struct trial *trial)
{
	CHECK_EQ(events(trial), trial->round);
	for (size_t i = 0; i < MESHES; i++)
		test_sched_close(trial->meshes[i]->sched);
	CHECK_OK(fi_close(&trial->cntr->fid));
	CHECK_OK(launch_fabric_close(&trial->t->fab));
}

/* Returns the ranks that are left. */
static unsigned int strike(struct trial *trial, enum fault fault)
{
	int rank = trial->t->rank;
	uint64_t delay = fault_delay(trial);

	if (fault == CANCEL) {
		/* A cancel does not spread, so each rank has a moment of its own. */
		for (int i = 0; i < rank; i++)
			delay = fault_delay(trial);
		run_until_cancelled(trial, delay);
		return MESH_EVERYONE;
	}

	if (rank != trial->victim) {
		run_until_victim_is_missed(trial);
	} else if (fault == KILL) {
		die_after(trial, delay);
	} else {
		run_until_cancelled(trial, delay);
		close_all(trial);
	}
	return ~(1U << trial->victim);
}

static void run_trial(struct test *t)
{
	size_t number = *(const size_t *)t->arg;
	struct trial trial = { .t = t, .random = (t->seed << 32) + number };
	uint64_t flags = below(&trial, 4);
	struct usage before = usage_now();
	unsigned int survivors;

	trial.victim = (int)below(&trial, (uint64_t)t->size);
	trial.count = below(&trial, 3) ? any_scale(&trial, 64 * TEST_KIB) :
					 1 + below(&trial, OP_LARGE / sizeof(uint64_t));
	trial.count = 1 + (trial.count - 1) / (t->size == CROWD ? 16 : 1);

	/* A victim that nobody had met yet is given up after this, instead of after 5 s. */
	setting("PEER_TIMEOUT", "1");
	test_open(t);
	CHECK_OK(fi_cntr_open(t->fab.domain, &(struct fi_cntr_attr){ 0 }, &trial.cntr, NULL));
	for (size_t i = 0; i < MESHES; i++) {
		trial.meshes[i] = mesh_open(t, MESH_EVERYONE, trial.count, flags);
		CHECK_OK(fi_sched_bind(trial.meshes[i]->sched->fid, &trial.cntr->fid, 0));
	}
	test_barrier(t);

	survivors = strike(&trial, (enum fault)(number % FAULTS));
	if (t->fab.ep) {
		struct mesh *fresh = mesh_open(t, survivors, trial.count, flags);

		mesh_start(fresh, FRESH_ROUND);
		CHECK_OK(-mesh_wait(fresh));
		test_sched_close(fresh->sched);
		close_all(&trial);
	}

	usage_check_returned(&before);
	CHECK(usage_now().heap - before.heap < 256 * (int64_t)TEST_KIB);
}

struct test_suite trials_suite(size_t count)
{
	static const char *const faults[FAULTS] = { "kill", "cancel", "close" };
	static struct test_case *cases;
	static struct label {
		size_t number;
		char name[40];
	} * labels;

	cases = calloc(count, sizeof(*cases));
	labels = calloc(count, sizeof(*labels));
	if (!cases || !labels)
		return (struct test_suite){ NULL, 0 };

	for (size_t i = 0; i < count; i++) {
		labels[i].number = i;
		snprintf(labels[i].name, sizeof(labels[i].name), "trial_%zu_%s", i,
			 faults[i % FAULTS]);
		cases[i] = (struct test_case){
			.name = labels[i].name,
			.run = run_trial,
			.ranks = i / FAULTS % 8 == 2 ? CROWD : 3 + (int)(i / FAULTS % 2),
			.flags = TEST_NO_ENDPOINT | TEST_OFI_SCHED | (i < FAULTS ? TEST_QUICK : 0),
			.arg = &labels[i].number,
		};
	}
	return (struct test_suite){ cases, count };
}
