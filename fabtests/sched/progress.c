/* Progress in the background, and ofi_sched's thread and links. */
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "suites.h"
#include "support.h"

/* An allreduce of two ranks, with a mark at its end. */
struct allreduce {
	struct test_sched *s;
	struct mark *end;
	char *sum;
	size_t len;
};

static struct allreduce open_allreduce(struct test *t, size_t len)
{
	struct allreduce a = { .s = test_sched_open(t, 4), .sum = test_alloc(t, len), .len = len };
	char *mine = test_alloc_filled(t, len, t->rank);
	struct fi_context *copy = test_sched_copy(a.s, a.sum, mine, len);
	struct fi_context *recv = test_sched_recv(a.s, a.sum, len, partner(t), 1);

	a.end = mark_add(a.s);
	test_sched_edge(a.s, test_sched_edge(a.s, copy, recv, 0), a.end->cmd, 0);
	test_sched_edge(a.s,
			test_sched_send_reduce(a.s, mine, len, partner(t), 1, FI_UINT32, FI_SUM),
			a.end->cmd, 0);
	CHECK_OK(test_sched_setup(a.s, 0));
	return a;
}

static void sleep_through_a_run(struct allreduce *a, uint64_t flags)
{
	unsigned int runs = a->end->runs;

	CHECK_OK(fi_sched_run_flags(a->s->fid, 0, flags));
	while (a->end->runs == runs)
		test_sleep_ms(1);
	check_sum(a->sum, a->len, 0, 1);
	CHECK_OK(test_sched_wait(a->s));
}

/* The first run of the pair, then runs that find one rank or the other fast asleep. */
static void runs_finish_while_callers_sleep(struct test *t)
{
	struct allreduce a = open_allreduce(t, HUGE_LEN);

	for (int run = 0; run < 3; run++) {
		if (t->rank == run - 1)
			test_sleep_ms(5 * QUIET_MS);
		sleep_through_a_run(&a, 0);
	}
}

/* After a long spell of attended runs: one that breaks the promise, and one that makes none. */
static void runs_finish_after_attended_ones(struct test *t)
{
	static const uint64_t flags[] = { FI_SCHED_RUN_ATTENDED, 0 };
	struct test_sched *empty = test_sched_open(t, 1);
	struct allreduce a = open_allreduce(t, HUGE_LEN);

	CHECK_OK(test_sched_setup(empty, 0));
	CHECK_EQ(fi_sched_run_flags(empty->fid, 0, FI_SCHED_RUN_TRY << 1), -FI_EINVAL);
	for (size_t i = 0; i < sizeof(flags) / sizeof(*flags); i++) {
		for (int ms = 0; ms < 5 * QUIET_MS; ms++) {
			CHECK_OK(fi_sched_run_flags(empty->fid, 0, FI_SCHED_RUN_ATTENDED));
			CHECK_OK(test_sched_wait(empty));
			test_sleep_ms(1);
		}
		sleep_through_a_run(&a, flags[i]);
	}
}

static double cpu_seconds(void)
{
	struct timespec used;

	CHECK_OK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used));
	return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* Rank 0 is idle, and rank 1 has a run that waits for it. */
static void idle_endpoint_uses_no_cpu(struct test *t)
{
	struct allreduce a = open_allreduce(t, 8);
	double used;

	for (int run = 0; run < 20; run++)
		CHECK_OK(test_sched_run(a.s));
	if (t->rank)
		CHECK_OK(fi_sched_run(a.s->fid));

	test_sleep_ms(250);
	used = -cpu_seconds();
	test_sleep_ms(750);
	used += cpu_seconds();
	if (used > 0.01)
		FAIL("%.3f s of CPU time went in 0.75 s of idleness", used);

	test_barrier(t);
	CHECK_OK(t->rank ? test_sched_wait(a.s) : test_sched_run(a.s));
}

/* The id of the thread named ofi_sched, or 0. */
static pid_t progress_thread(void)
{
	pid_t found = 0;
	glob_t paths;

	CHECK_OK(glob("/proc/self/task/*/comm", 0, NULL, &paths));
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		FILE *file = fopen(paths.gl_pathv[i], "r");
		char name[32];

		if (!file)
			continue;
		if (fgets(name, sizeof(name), file) && !strcmp(name, "ofi_sched\n"))
			found = (pid_t)strtol(paths.gl_pathv[i] + strlen("/proc/self/task/"), NULL,
					      10);
		fclose(file);
	}
	globfree(&paths);
	return found;
}

static void pin_the_thread(struct test *t)
{
	struct allreduce a;
	cpu_set_t allowed, pinned;
	int cpu = CPU_SETSIZE - 1;
	char text[16];

	CHECK_OK(sched_getaffinity(0, sizeof(allowed), &allowed));
	if (CPU_COUNT(&allowed) < 2)
		test_skip("with one CPU, a pinned thread looks like any other");
	while (!CPU_ISSET(cpu, &allowed))
		cpu--;
	snprintf(text, sizeof(text), t->rank ? "%d" : "%d-%d", cpu, cpu);
	CHECK_OK(setenv("FI_OFI_SCHED_PROGRESS_AFFINITY", text, 1));
	test_open(t);
	a = open_allreduce(t, 8);
	sleep_through_a_run(&a, 0);

	CHECK(progress_thread());
	CHECK_OK(sched_getaffinity(progress_thread(), sizeof(pinned), &pinned));
	CHECK(CPU_COUNT(&pinned) == 1 && CPU_ISSET(cpu, &pinned));
	CHECK_OK(sched_getaffinity(0, sizeof(pinned), &pinned));
	CHECK(CPU_EQUAL(&pinned, &allowed));
}

static void thread_takes_spare_cpus(struct test *t)
{
	struct allreduce a = open_allreduce(t, 8);
	cpu_set_t spare, taken;

	CHECK_OK(sched_getaffinity(0, sizeof(spare), &spare));
	if (CPU_COUNT(&spare) < 2)
		test_skip("with one CPU, a thread that has moved looks like any other");
	for (int cpu = 0; CPU_COUNT(&spare) > 1; cpu++)
		CPU_CLR(cpu, &spare);
	CHECK_OK(fi_setopt(&t->fab.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_SPARE_CPUS, &spare,
			   sizeof(spare)));
	sleep_through_a_run(&a, 0);
	CHECK_OK(sched_getaffinity(progress_thread(), sizeof(taken), &taken));
	CHECK(CPU_EQUAL(&taken, &spare));
}

static long thread_wakeups(void)
{
	static const char key[] = "voluntary_ctxt_switches:";
	char line[128];
	long count = -1;
	FILE *file;

	snprintf(line, sizeof(line), "/proc/self/task/%d/status", progress_thread());
	file = fopen(line, "r");
	CHECK(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, key, strlen(key)))
			count = strtol(line + strlen(key), NULL, 10);
	fclose(file);
	CHECK(count >= 0);
	return count;
}

static void use_shared_memory(struct test *t)
{
	(void)t;
	CHECK_OK(setenv("FI_OFI_SCHED_SHM", "1", 1));
}

/* Whether the caller then runs or pauses, the thread stays asleep.  But it can still be called. */
static void attended_runs_wake_no_thread(struct test *t)
{
	const char *name = t->fab.info->fabric_attr->prov_name;
	/* These have no descriptor to wait on. */
	bool is_polled = strstr(name, "sockets") || strstr(name, "shm") ||
			 strstr(name, "ofi_rxd") || t->core & TEST_STRICT;
	struct test_sched *local = test_sched_open(t, 1);
	struct allreduce a = open_allreduce(t, 8);
	const bool yes = true;
	long before = 0;

	CHECK_OK(fi_setopt(&t->fab.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_RUNS_ONLY, &yes,
			   sizeof(yes)));
	test_sched_noop(local);
	CHECK_OK(test_sched_setup(local, 0));
	sleep_through_a_run(&a, 0);
	test_barrier(t);
	for (int run = 0; run < 400; run++) {
		if (run == 200)
			before = thread_wakeups();
		CHECK_OK(fi_sched_run_flags(local->fid, 0, FI_SCHED_RUN_ATTENDED));
		CHECK_OK(test_sched_wait(local));
		test_sleep_ms(run % 50 == 25 ? 2 * QUIET_MS : 1);
	}
	CHECK(is_polled || thread_wakeups() == before);
	test_barrier(t);
	sleep_through_a_run(&a, 0);
}

static void turn_the_thread_off(struct test *t)
{
	(void)t;
	CHECK_OK(setenv("FI_OFI_SCHED_PROGRESS_THREAD", "0", 1));
}

static void without_the_thread(struct test *t)
{
	struct allreduce a = open_allreduce(t, HUGE_LEN);

	CHECK_OK(fi_sched_run(a.s->fid));
	test_sleep_ms(QUIET_MS);
	CHECK_EQ(a.end->runs, 0);
	CHECK_EQ(progress_thread(), 0);
	CHECK_OK(test_sched_wait(a.s));
	check_sum(a.sum, a.len, 0, 1);
}

struct runs_by_caller {
	pthread_t caller;
	atomic_uint count;
};

static int count_if_caller(struct fi_context *cmd, void *arg)
{
	struct runs_by_caller *runs = arg;

	(void)cmd;
	runs->count += pthread_equal(runs->caller, pthread_self()) != 0;
	return 0;
}

/* The thread may take over from a caller that was preempted, but not every time. */
static void waiter_does_the_work(struct test *t)
{
	struct runs_by_caller runs = { .caller = pthread_self() };
	struct allreduce a = open_allreduce(t, 8);

	CHECK_OK(fi_sched_call(t->fab.ep, count_if_caller, &runs, 0, a.end->cmd));
	for (int run = 0; run < 100; run++)
		CHECK_OK(test_sched_run(a.s));
	CHECK(runs.count > 0);
}

static void capture_links(struct test *t)
{
	(void)t;
	test_log_capture(FI_LOG_INFO);
}

/* The runner sets FI_OFI_SCHED_SHM both ways, and this shows that it gets both links. */
static void link_follows_the_setting(struct test *t)
{
	const char *setting = getenv("FI_OFI_SCHED_SHM");
	bool shared = !setting || strcmp(setting, "0") != 0;

	flush_pair(t);
	CHECK_EQ(test_log_count("link to .*: shared memory"), shared);
	CHECK_EQ(test_log_count("link to .*: core provider"), !shared);
}

static const struct test_case cases[] = {
	TEST_CASE(runs_finish_while_callers_sleep, 2, 0),
	TEST_CASE(runs_finish_after_attended_ones, 2, 0),
	TEST_CASE(idle_endpoint_uses_no_cpu, 2, TEST_OFI_SCHED),
	TEST_CASE(pin_the_thread, 2, TEST_OFI_SCHED | TEST_NO_ENDPOINT),
	TEST_CASE(thread_takes_spare_cpus, 2, TEST_OFI_SCHED),
	TEST_CASE(attended_runs_wake_no_thread, 2, TEST_OFI_SCHED, .prepare = use_shared_memory),
	TEST_CASE(without_the_thread, 2, TEST_OFI_SCHED, .prepare = turn_the_thread_off),
	TEST_CASE(waiter_does_the_work, 2, TEST_OFI_SCHED),
	TEST_CASE(link_follows_the_setting, 2, TEST_OFI_SCHED, .prepare = capture_links),
};

TEST_SUITE(progress_suite, cases);
