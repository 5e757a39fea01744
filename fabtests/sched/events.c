/* How a run ends: its one event on a counter and a CQ, and cancelling. */
#include "suites.h"
#include "support.h"

static void close_counter(void *counter)
{
	struct fid_cntr **cntr = counter;

	CHECK_OK(fi_close(&(*cntr)->fid));
}

/* Open it before the schedules that use it, which are then closed first. */
static struct fid_cntr *open_counter(struct test *t)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP, .wait_obj = FI_WAIT_UNSPEC };
	struct fid_cntr **cntr = test_alloc(t, sizeof(struct fid_cntr *));

	CHECK_OK(fi_cntr_open(t->fab.domain, &attr, cntr, NULL));
	test_defer(t, close_counter, (void *)cntr);
	return *cntr;
}

static void check_counts(struct fid_cntr *cntr, uint64_t done, uint64_t failed)
{
	CHECK_EQ(fi_cntr_read(cntr), done);
	CHECK_EQ(fi_cntr_readerr(cntr), failed);
}

static void one_event_on_each_bound_object(struct test *t)
{
	struct fid_cntr *cntr = open_counter(t);
	struct test_sched *s = test_sched_open(t, 3);
	struct fi_sched_error error;

	for (int i = 0; i < 3; i++)
		test_sched_noop(s);
	CHECK_OK(fi_sched_bind(s->fid, &cntr->fid, FI_SEND | FI_RECV));
	CHECK_OK(test_sched_setup(s, 0));
	CHECK(s->fid->fid.fclass == FI_CLASS_SCHED && s->fid->fid.context == s);
	check_counts(cntr, 0, 0);

	for (uint64_t run = 1; run <= 1000; run++) {
		CHECK_OK(test_sched_run(s));
		check_counts(cntr, run, 0);
		CHECK(test_cq_quiet(s->cq, 0));
	}
	CHECK_EQ(fi_sched_query_error(s->fid, &error), -FI_ENOMSG);
}

static int succeed(struct fi_context *cmd, void *arg)
{
	(void)cmd, (void)arg;
	return 0;
}

/* Only a run that succeeds within the call goes without its event. */
static void tried_run_has_a_result_or_an_event(struct test *t)
{
	struct fid_cntr *cntr = open_counter(t);
	struct test_sched *s = test_sched_open(t, 1);
	struct fi_context *cmd = test_sched_call(s, succeed, NULL);
	struct gate *gate;
	uint64_t events = 0;
	int ret;

	CHECK_OK(fi_sched_bind(s->fid, &cntr->fid, 0));
	CHECK_OK(test_sched_setup(s, 0));
	/* A try gives way to another thread that wants the domain. */
	while (!(ret = fi_sched_run_flags(s->fid, 0, FI_SCHED_RUN_TRY | FI_SCHED_RUN_ATTENDED))) {
		CHECK_OK(test_sched_wait(s));
		CHECK(++events < 100);
	}
	CHECK_EQ(ret, 1);
	check_counts(cntr, events, 0);
	CHECK(test_cq_quiet(s->cq, 0));

	gate = gate_prepare(t, cmd);
	CHECK_OK(fi_sched_run_flags(s->fid, 0, FI_SCHED_RUN_TRY));
	gate_open(gate, 0);
	CHECK_OK(test_sched_wait(s));
	check_counts(cntr, events + 1, 0);

	CHECK_OK(fi_sched_run_flags(s->fid, 0, FI_SCHED_RUN_TRY | FI_SCHED_RUN_FAIL));
	check_failure(s, FI_ECANCELED, NULL);
	check_counts(cntr, events + 1, 1);
}

static void schedules_share_a_counter(struct test *t)
{
	struct fid_cntr *cntr = open_counter(t);
	struct fid_sched *scheds[3];
	struct fi_context cmds[3];
	struct gate *gates[3];

	for (int i = 0; i < 3; i++) {
		gates[i] = gate_prepare(t, &cmds[i]);
		CHECK_OK(fi_sched_open(t->fab.ep, &scheds[i], NULL));
		CHECK_OK(fi_sched_setup(scheds[i], &(struct fi_sched_ops){ &cmds[i], 1, NULL, 0 },
					0));
		CHECK_OK(fi_sched_bind(scheds[i], &cntr->fid, 0));
		CHECK_OK(fi_sched_run(scheds[i]));
	}
	CHECK_EQ(fi_cntr_wait(cntr, 1, QUIET_MS), -FI_ETIMEDOUT);
	for (uint64_t done = 1; done <= 3; done++) {
		gate_open(gates[3 - done], 0);
		CHECK_OK(fi_cntr_wait(cntr, done, -1));
		check_counts(cntr, done, 0);
		CHECK_OK(fi_close(&scheds[3 - done]->fid));
	}
}

static void commands_raise_no_event(struct test *t)
{
	struct fi_cntr_attr attr = { .events = FI_CNTR_EVENTS_COMP };
	struct fid_cntr *cntr;
	struct test_sched *s;
	char in = 0;

	CHECK_OK(launch_fabric_create(t->job, &t->attr, &t->fab));
	CHECK_OK(fi_cntr_open(t->fab.domain, &attr, &cntr, NULL));
	CHECK_OK(fi_ep_bind(t->fab.ep, &cntr->fid, FI_SEND | FI_RECV));
	CHECK_OK(launch_fabric_connect(&t->fab));

	s = test_sched_open(t, 2);
	CHECK_OK(test_post_recv(t, &in, 1, 0, 1, test_sched_add(s), FI_SCHEDULE | FI_COMPLETION));
	CHECK_OK(test_post_send(t, "x", 1, 0, 1, test_sched_add(s), FI_SCHEDULE | FI_COMPLETION));
	run_once(s, 0);
	CHECK_EQ(in, 'x');
	CHECK(test_cq_quiet(t->fab.cq, QUIET_MS));
	check_counts(cntr, 0, 0);

	test_sched_close(s);
	CHECK_OK(fi_close(&t->fab.ep->fid));
	t->fab.ep = NULL;
	CHECK_OK(fi_close(&cntr->fid));
}

static void event_on_the_endpoint_cq(struct test *t)
{
	struct fid_sched *sched;
	int context;

	CHECK_OK(fi_sched_open(t->fab.ep, &sched, &context));
	CHECK_OK(fi_sched_bind(sched, &t->fab.cq->fid, 0));
	CHECK_OK(fi_sched_setup_graph(sched, NULL, 0, NULL, 0, 0));
	CHECK_OK(fi_sched_run(sched));
	test_wait(t, &context);
	CHECK_OK(fi_close(&sched->fid));
}

static void error_event(struct test *t)
{
	struct fid_cntr *cntr = open_counter(t);
	struct test_sched *s = test_sched_open(t, 2);
	struct gate *gate = gate_add(s);
	struct mark *mark = mark_add(s);
	struct fi_sched_error error;
	struct fi_cq_err_entry entry;
	char text[sizeof(error.text)];

	test_sched_edge(s, gate->cmd, mark->cmd, 0);
	CHECK_OK(fi_sched_bind(s->fid, &cntr->fid, 0));
	start(s, 0);
	gate_open(gate, -FI_ENOSPC);

	CHECK_EQ(test_cq_next(s->cq, &entry), FI_ENOSPC);
	CHECK(entry.op_context == s && entry.err_data);
	memcpy(&error, entry.err_data, sizeof(error));
	CHECK(error.command == gate->cmd && error.peer == FI_ADDR_NOTAVAIL);
	CHECK(error.text[0]);
	CHECK(strstr(fi_cq_strerror(s->cq, entry.prov_errno, entry.err_data, text, sizeof(text)),
		     error.text));
	check_counts(cntr, 0, 1);
	CHECK_EQ(mark->runs, 0);

	/* The next run starts afresh. */
	CHECK_OK(fi_sched_run(s->fid));
	gate_open(gate, 0);
	CHECK_OK(test_sched_wait(s));
	check_counts(cntr, 1, 1);
	CHECK_EQ(mark->runs, 1);
	CHECK_EQ(fi_sched_query_error(s->fid, &error), -FI_ENOMSG);
}

static void first_failure_is_reported_after_started_calls(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	struct gate *gates[] = { gate_add(s), gate_add(s) };

	start(s, 0);
	AWAIT(t, gates[0]->reached);
	gate_open(gates[1], -FI_EIO);
	CHECK(test_cq_quiet(s->cq, QUIET_MS));
	gate_open(gates[0], -FI_ENOSPC);
	check_failure(s, FI_EIO, gates[1]->cmd);
}

static void cancel_ends_the_run(struct test *t)
{
	struct fid_cntr *cntr = open_counter(t);
	struct test_sched *s = test_sched_open(t, 2);
	struct fi_context *recv = test_sched_recv(s, NULL, 0, 0, 1);
	struct mark *mark = mark_add(s);

	test_sched_edge(s, recv, mark->cmd, 0);
	CHECK_OK(fi_sched_bind(s->fid, &cntr->fid, 0));
	start(s, 0);
	CHECK_OK(fi_sched_cancel(s->fid));
	check_failure(s, FI_ECANCELED, NULL);
	CHECK_EQ(mark->runs, 0);

	/* Cancelling an idle schedule does nothing, to the next run either. */
	CHECK_OK(fi_sched_cancel(s->fid));
	check_counts(cntr, 0, 1);
	CHECK_OK(fi_sched_run_offset(s->fid, 1));
	test_send(t, NULL, 0, 0, 2);
	CHECK_OK(test_sched_wait(s));
	check_counts(cntr, 1, 1);
}

static void cancel_waits_for_started_calls(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	struct gate *gate = gate_add(s);
	struct mark *mark = mark_add(s);

	test_sched_edge(s, gate->cmd, mark->cmd, 0);
	start(s, 0);
	AWAIT(t, gate->reached);
	CHECK_OK(fi_sched_cancel(s->fid));
	CHECK_OK(fi_sched_cancel(s->fid));
	CHECK(test_cq_quiet(s->cq, QUIET_MS));
	CHECK_EQ(fi_close(&s->fid->fid), -FI_EBUSY);

	gate_open(gate, 0);
	check_failure(s, FI_ECANCELED, NULL);
	CHECK_EQ(mark->runs, 0);
}

static const struct test_case cases[] = {
	TEST_CASE(one_event_on_each_bound_object, 1, TEST_QUICK),
	TEST_CASE(tried_run_has_a_result_or_an_event, 1, TEST_QUICK | TEST_OFI_SCHED),
	TEST_CASE(schedules_share_a_counter, 1, TEST_QUICK),
	TEST_CASE(commands_raise_no_event, 1, TEST_NO_ENDPOINT),
	TEST_CASE(event_on_the_endpoint_cq, 1, 0),
	TEST_CASE(error_event, 1, TEST_QUICK),
	TEST_CASE(first_failure_is_reported_after_started_calls, 1, TEST_QUICK),
	TEST_CASE(cancel_ends_the_run, 1, TEST_QUICK),
	TEST_CASE(cancel_waits_for_started_calls, 1, TEST_QUICK),
};

TEST_SUITE(events_suite, cases);
