/* How a user sees why a job hangs: fi_sched_dump, the stall report and the trace. */
#include <limits.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process.h"

#define DONE_TAG 0xd011e
#define STUCK_TAG 0xabc123
#define LATER_TAG 0xdef456

/* The lines that stand for the two unfinished commands of rank 0. */
#define STUCK_LINE "receive.*peer 1.*tag 0xabc123"
#define LATER_LINE "send.*peer 2.*tag 0xdef456"

static bool matches(const char *text, const char *pattern)
{
	regex_t regex;
	bool found;

	CHECK_OK(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB | REG_NEWLINE));
	found = !regexec(&regex, text, 0, NULL, 0);
	regfree(&regex);
	return found;
}

/* Rank 0 sends to rank 1, waits for its answer, and then sends to rank 2. */
static struct test_sched *start_relay(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 3);
	char *buf = test_alloc_filled(t, 8, 0);
	struct fi_context *last = test_sched_send(s, buf, 8, 1, DONE_TAG);

	last = test_sched_edge(s, last, test_sched_recv(s, buf, 8, 1, STUCK_TAG), 0);
	test_sched_edge(s, last, test_sched_send(s, buf, 8, 2, LATER_TAG), 0);
	CHECK_OK(test_sched_setup(s, 0));
	CHECK_OK(fi_sched_run(s->fid));
	op_await_marker(t, 1);
	return s;
}

static void finish_relay(struct test_sched *s)
{
	test_barrier(s->t);
	CHECK_OK(-test_sched_wait(s));
}

/* The other ranks' part.  Rank 1 holds its answer back until finish_relay. */
static void serve_relay(struct test *t)
{
	if (t->rank == 1) {
		op_received(RECV(t, 0, .len = 8, .tag = DONE_TAG), 8, 0);
		op_send_marker(t, 0);
	}
	test_barrier(t);
	if (t->rank == 1)
		op_sent(SEND(t, 0, .len = 8, .tag = STUCK_TAG, .key = 1));
	else
		op_received(RECV(t, 0, .len = 8, .tag = LATER_TAG), 8, 1);
}

static void dump_lists_unfinished_commands(struct test *t)
{
	struct test_sched *s;
	char text[4096];
	ssize_t len;

	if (t->rank) {
		serve_relay(t);
		return;
	}
	s = start_relay(t);
	len = fi_sched_dump(t->fab.ep, text, sizeof(text));
	CHECK_EQ(len, strlen(text));
	if (!matches(text, STUCK_LINE) || !matches(text, LATER_LINE) || matches(text, "0xd011e"))
		FAIL("the dump is:\n%s", text);

	/* Like snprintf.  The text has times in it, so its length may change. */
	CHECK(fi_sched_dump(t->fab.ep, NULL, 0) > 10);
	memset(text, 'x', sizeof(text));
	CHECK(fi_sched_dump(t->fab.ep, text, 10) > 10);
	CHECK(strlen(text) == 9 && text[10] == 'x');

	finish_relay(s);
	CHECK(fi_sched_dump(t->fab.ep, text, sizeof(text)) >= 0);
	CHECK(!matches(text, STUCK_LINE) && !matches(text, LATER_LINE));
}

static void report_stalls(struct test *t)
{
	(void)t;
	test_log_capture(FI_LOG_WARN);
	setting("STALL_REPORT", "1");
}

static void await_report(struct test *t, bool drive)
{
	uint64_t start = launch_now_ns();
	struct test_sched *s;

	if (t->rank) {
		serve_relay(t);
		CHECK_EQ(test_log_count("tag 0x"), 0);
		return;
	}
	s = start_relay(t);
	while (!test_log_count(LATER_LINE)) {
		if (drive)
			CHECK(test_cq_quiet(s->cq, 100));
		else
			test_sleep_ms(10);
	}
	CHECK(elapsed_ms(start) >= 1000);
	CHECK(test_log_count(STUCK_LINE));
	CHECK_EQ(test_log_count("0xd011e"), 0);
	finish_relay(s);
}

static void stall_is_reported(struct test *t)
{
	await_report(t, false);
}

static void stall_is_reported_without_thread(struct test *t)
{
	if (t->rank == 0)
		setting("PROGRESS_THREAD", "0");
	test_open(t);
	await_report(t, true);
}

/* The run lasts longer than the setting, but something finishes all the time. */
static void slow_run_is_no_stall(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 15);

	for (size_t i = 0; i < s->max_cmds; i++)
		test_sched_recv(s, NULL, 0, 0, i);
	CHECK_OK(test_sched_setup(s, 0));
	CHECK_OK(fi_sched_run(s->fid));
	for (size_t i = 0; i < s->max_cmds; i++) {
		test_sleep_ms(100);
		op_sent(SEND(t, 0, .tag = i));
	}
	CHECK_OK(-test_sched_wait(s));
	CHECK_EQ(test_log_count("tag 0x"), 0);
}

/* Perl's parser turns the trace into a line for each event: phase, name, peer, tag, error. */
#define LIST_EVENTS                                                                                \
	"perl -MJSON::PP -0777 -ne 'for (@{decode_json($_)}) { next if $$_{ph} eq q(M); "          \
	"die q(bad time or track) if $$_{ts} < $time || !$$_{pid} || !$$_{id2}; $time = $$_{ts}; " \
	"$open{$$_{id2}{local}} += $$_{ph} eq q(b) ? 1 : -1; "                                     \
	"print join(q( ), grep defined, @$_{qw(ph name)}, @{$$_{args}}{qw(peer tag error)}), "     \
	"qq(;\\n) } die q(a span is open) if grep $_, values %%open'"

/* A whole run, and then one with other tags that is cancelled before its last send. */
static void check_trace(const char *folder)
{
	static const struct {
		const char *event;
		int count;
	} expected[] = {
		{ "b run;", 2 },      { "e run 0;", 1 },     { "e run 125;", 1 },
		{ " 1 0xd011e;", 1 }, { " 1 0xabc123;", 1 }, { " 2 0xdef456;", 1 },
		{ " 1 0xd011f;", 1 }, { " 2 0xdef457;", 0 },
	};
	char list[PATH_MAX];

	snprintf(list, sizeof(list), "%s/events", folder);
	CHECK_OK(shell(LIST_EVENTS " %s/trace.%d.0.json >%s", folder, getpid(), list));
	for (size_t i = 0; i < TEST_COUNT(expected); i++) {
		if (count_lines(list, expected[i].event) != expected[i].count)
			FAIL("'%s' is not in %s %d times", expected[i].event, list,
			     expected[i].count);
	}
}

static void trace_is_chrome_json(struct test *t)
{
	char folder[128];
	char prefix[sizeof(folder) + 8];
	struct test_sched *s;

	if (t->rank) {
		test_open(t);
		serve_relay(t);
		return;
	}
	if (shell("perl -MJSON::PP -e 0"))
		test_skip("perl or its JSON::PP is missing");
	snprintf(folder, sizeof(folder), "%s/fi_sched_trace.XXXXXX", getenv("TMPDIR") ?: "/tmp");
	CHECK(mkdtemp(folder));
	snprintf(prefix, sizeof(prefix), "%s/trace", folder);
	setting("TRACE", prefix);
	test_open(t);

	s = start_relay(t);
	finish_relay(s);
	CHECK_OK(fi_sched_run_offset(s->fid, 1));
	CHECK_OK(fi_sched_cancel(s->fid));
	CHECK_EQ(test_sched_wait(s), FI_ECANCELED);
	test_sched_close(s);
	CHECK_OK(launch_fabric_close(&t->fab));

	check_trace(folder);
	CHECK_OK(shell("rm -r %s", folder));
}

static const struct test_case cases[] = {
	TEST_CASE(dump_lists_unfinished_commands, 3, TEST_OFI_SCHED | TEST_QUICK),
	TEST_CASE(stall_is_reported, 3, TEST_OFI_SCHED, .prepare = report_stalls),
	TEST_CASE(stall_is_reported_without_thread, 3, TEST_OFI_SCHED | TEST_NO_ENDPOINT,
		  .prepare = report_stalls),
	TEST_CASE(slow_run_is_no_stall, 1, TEST_OFI_SCHED, .prepare = report_stalls),
	TEST_CASE(trace_is_chrome_json, 3, TEST_OFI_SCHED | TEST_NO_ENDPOINT | TEST_QUICK),
};

TEST_SUITE(diagnostics_suite, cases);
