/* Call commands: what their functions may do, and on which threads they run. */
#include <pthread.h>

#include "suites.h"
#include "support.h"

/* What a call's function works with.  Each case uses some of it. */
struct job {
	struct test *t;
	struct test_sched *other;
	struct fi_context *target;
	char bytes[4];
	int status;
	pthread_t thread;
	atomic_uint runs;
};

static struct job *add_call(struct test_sched *s, fi_sched_call_fn fn, uint64_t flags)
{
	struct job *job = test_alloc(s->t, sizeof(*job));

	job->t = s->t;
	CHECK_OK(fi_sched_call(s->t->fab.ep, fn, job, flags, test_sched_add(s)));
	return job;
}

static int return_status(struct fi_context *cmd, void *arg)
{
	struct job *job = arg;

	(void)cmd;
	job->thread = pthread_self();
	job->runs++;
	return job->status;
}

static void call_fails_the_run(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	struct job *job = add_call(s, return_status, 0);
	struct mark *mark = mark_add(s);

	job->status = -FI_EPERM;
	test_sched_edge(s, s->cmds, mark->cmd, 0);
	start(s, 0);
	check_failure(s, FI_EPERM, s->cmds);
	CHECK_EQ(mark->runs, 0);
}

static int cancel_other(struct fi_context *cmd, void *arg)
{
	struct job *job = arg;

	(void)cmd;
	return fi_sched_cancel(job->other->fid);
}

static void call_cancels_its_own_run(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 3);
	struct mark *mark;

	add_call(s, cancel_other, 0)->other = s;
	mark = mark_add(s);
	test_sched_edge(s, s->cmds, mark->cmd, 0);
	test_sched_recv(s, NULL, 0, 0, 1);
	start(s, 0);
	check_failure(s, FI_ECANCELED, NULL);
	CHECK_EQ(mark->runs, 0);
}

static int fill_in_the_copy(struct fi_context *cmd, void *arg)
{
	struct job *job = arg;

	CHECK_EQ(fi_sched_call(job->t->fab.ep, return_status, job, 0, cmd), -FI_EBUSY);
	return fi_sched_copy(job->t->fab.ep, job->bytes, "new", 4, job->target);
}

static void call_updates_a_later_command(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	struct job *job = add_call(s, fill_in_the_copy, 0);

	job->target = test_sched_edge(s, s->cmds, test_sched_copy(s, NULL, NULL, 1), 0);
	run_once(s, 0);
	CHECK_BYTES(job->bytes, "new", 4);
}

static void *run_other(void *arg)
{
	struct job *job = arg;

	CHECK_OK(fi_sched_run(job->other->fid));
	return NULL;
}

/* A lock held around the function would stop the second thread, even a recursive one. */
static int wait_for_a_thread_in_the_provider(struct fi_context *cmd, void *arg)
{
	pthread_t thread;

	(void)cmd;
	CHECK_OK(pthread_create(&thread, NULL, run_other, arg));
	CHECK_OK(pthread_join(thread, NULL));
	return 0;
}

static void ask_for_thread_safe(struct test *t)
{
	t->attr.hints->domain_attr->threading = FI_THREAD_SAFE;
}

static void call_holds_no_lock(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 1);
	struct job *job = add_call(s, wait_for_a_thread_in_the_provider, 0);

	job->other = test_sched_open(t, 0);
	CHECK_OK(test_sched_setup(job->other, 0));
	run_once(s, 0);
	CHECK_OK(test_sched_wait(job->other));
}

static int finish_before_returning(struct fi_context *cmd, void *arg)
{
	struct job *job = arg;

	CHECK_OK(fi_sched_call_done(job->t->fab.ep, cmd, job->status));
	return -FI_EINPROGRESS;
}

static void call_done_before_the_function_returns(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 1);
	struct job *job = add_call(s, finish_before_returning, 0);

	run_once(s, 0);
	job->status = -FI_EIO;
	CHECK_OK(fi_sched_run(s->fid));
	check_failure(s, FI_EIO, s->cmds);
}

#define DEFERRED_RUNS 200

static void *finish_every_run(void *arg)
{
	struct gate *gate = arg;

	for (int run = 0; run < DEFERRED_RUNS; run++) {
		while (!atomic_exchange(&gate->reached, false))
			launch_sleep_ns(10000);

		/* Now and then, late enough for the waiter to have gone to sleep. */
		if (run % 100 == 0)
			test_sleep_ms(QUIET_MS);
		CHECK_OK(fi_sched_call_done(gate->t->fab.ep, gate->cmd, 0));
	}
	return NULL;
}

/* Under this model the application would have to serialise any other call. */
static void ask_for_thread_domain(struct test *t)
{
	t->attr.hints->domain_attr->threading = FI_THREAD_DOMAIN;
}

static void calls_finish_from_other_threads(struct test *t)
{
	pthread_t threads[3];
	struct test_sched *s = test_sched_open(t, TEST_COUNT(threads) + 1);
	struct mark *mark = mark_add(s);

	for (size_t i = 0; i < TEST_COUNT(threads); i++) {
		struct gate *gate = gate_add(s);

		test_sched_edge(s, gate->cmd, mark->cmd, 0);
		CHECK_OK(pthread_create(&threads[i], NULL, finish_every_run, gate));
	}
	CHECK_OK(test_sched_setup(s, 0));
	for (int run = 0; run < DEFERRED_RUNS; run++)
		CHECK_OK(test_sched_run(s));
	for (size_t i = 0; i < TEST_COUNT(threads); i++)
		CHECK_OK(pthread_join(threads[i], NULL));
	CHECK_EQ(mark->runs, DEFERRED_RUNS);
}

static void call_does_not_run_inside_run(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 1);
	struct job *job = add_call(s, return_status, 0);

	start(s, 0);
	while (!job->runs)
		test_sleep_ms(1);
	CHECK(!pthread_equal(job->thread, pthread_self()));
	CHECK_OK(test_sched_wait(s));
}

static void call_on_the_application_thread(struct test *t)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_UNSPEC };
	struct test_sched *s = test_sched_open(t, 2);
	struct job *job = add_call(s, return_status, FI_SCHED_CALL_APP_THREAD);
	struct mark *before = mark_add(s);
	struct fid_cntr *cntr;

	CHECK_OK(fi_cntr_open(t->fab.domain, &attr, &cntr, NULL));
	CHECK_OK(fi_sched_bind(s->fid, &cntr->fid, 0));
	test_sched_edge(s, before->cmd, s->cmds, 0);
	CHECK_OK(test_sched_setup(s, 0));

	/* The first run is driven by a CQ call, and the second by a counter call. */
	for (unsigned int run = 1; run <= 2; run++) {
		CHECK_OK(fi_sched_run(s->fid));
		while (before->runs < run)
			test_sleep_ms(1);
		test_sleep_ms(QUIET_MS);
		CHECK_EQ(job->runs, run - 1);

		if (run == 2)
			CHECK_OK(fi_cntr_wait(cntr, run, -1));
		CHECK_OK(test_sched_wait(s));
		CHECK_EQ(job->runs, run);
		CHECK(pthread_equal(job->thread, pthread_self()));
	}
	test_sched_close(s);
	CHECK_OK(fi_close(&cntr->fid));
}

/* The receive ends on whichever thread makes progress, while the application may be asleep. */
static void application_call_wakes_a_waiter(struct test *t)
{
	struct test_sched *s;
	struct job *job;

	if (t->rank) {
		test_sleep_ms(4 * QUIET_MS);
		test_send(t, NULL, 0, 0, 1);
		return;
	}
	s = test_sched_open(t, 2);
	job = add_call(s, return_status, FI_SCHED_CALL_APP_THREAD);
	test_sched_edge(s, test_sched_recv(s, NULL, 0, 1, 1), s->cmds, 0);
	run_once(s, 0);
	CHECK(job->runs == 1 && pthread_equal(job->thread, pthread_self()));
}

static const struct test_case cases[] = {
	TEST_CASE(call_fails_the_run, 1, TEST_QUICK),
	TEST_CASE(call_cancels_its_own_run, 1, TEST_QUICK),
	TEST_CASE(call_updates_a_later_command, 1, TEST_QUICK),
	TEST_CASE(call_holds_no_lock, 1, TEST_QUICK, .prepare = ask_for_thread_safe),
	TEST_CASE(call_done_before_the_function_returns, 1, TEST_QUICK),
	TEST_CASE(calls_finish_from_other_threads, 1, TEST_QUICK, .prepare = ask_for_thread_domain),
	TEST_CASE(call_does_not_run_inside_run, 1, 0),
	TEST_CASE(call_on_the_application_thread, 1, TEST_QUICK),
	TEST_CASE(application_call_wakes_a_waiter, 2, 0),
};

TEST_SUITE(calls_suite, cases);
