#include "support.h"

#include <stdlib.h>

#define FLUSH_TAG 0xf1f1f1f1U

void make_progress(struct test *t)
{
	fi_cq_read(t->fab.cq, NULL, 0);
	launch_sleep_ns(50000);
}

int partner(const struct test *t)
{
	return 1 - t->rank;
}

void flush_pair(struct test *t)
{
	/* A schedule has its own CQ, so the case may have ordinary transfers under way. */
	struct test_sched *s = test_sched_open(t, 2);

	test_sched_recv(s, NULL, 0, partner(t), FLUSH_TAG);
	test_sched_send(s, NULL, 0, partner(t), FLUSH_TAG);
	run_once(s, 0);
	test_sched_close(s);
}

static int reach_gate(struct fi_context *cmd, void *arg)
{
	struct gate *gate = arg;

	CHECK(cmd == gate->cmd);
	gate->reached = true;
	return -FI_EINPROGRESS;
}

struct gate *gate_prepare(struct test *t, struct fi_context *cmd)
{
	struct gate *gate = test_alloc(t, sizeof(*gate));

	gate->t = t;
	gate->cmd = cmd;
	CHECK_OK(fi_sched_call(t->fab.ep, reach_gate, gate, 0, cmd));
	return gate;
}

struct gate *gate_add(struct test_sched *s)
{
	return gate_prepare(s->t, test_sched_add(s));
}

void gate_open(struct gate *gate, int status)
{
	AWAIT(gate->t, gate->reached);
	gate->reached = false;
	CHECK_OK(fi_sched_call_done(gate->t->fab.ep, gate->cmd, status));
}

static int reach_mark(struct fi_context *cmd, void *arg)
{
	static atomic_uint now;
	struct mark *mark = arg;

	CHECK(cmd == mark->cmd);
	mark->time = ++now;
	mark->runs++;
	return 0;
}

struct mark *mark_prepare(struct test *t, struct fi_context *cmd)
{
	struct mark *mark = test_alloc(t, sizeof(*mark));

	mark->cmd = cmd;
	CHECK_OK(fi_sched_call(t->fab.ep, reach_mark, mark, 0, cmd));
	return mark;
}

struct mark *mark_add(struct test_sched *s)
{
	return mark_prepare(s->t, test_sched_add(s));
}

struct test_sched *lone_send(struct test *t, const void *buf, size_t len, int peer, uint64_t tag,
			     uint64_t flags)
{
	struct test_sched *s = test_sched_open(t, 1);

	CHECK_OK(test_post_send(t, buf, len, peer, tag, test_sched_add(s), FI_SCHEDULE | flags));
	CHECK_OK(test_sched_setup(s, 0));
	return s;
}

struct test_sched *lone_recv(struct test *t, void *buf, size_t len, int peer, uint64_t tag)
{
	struct test_sched *s = test_sched_open(t, 1);

	test_sched_recv(s, buf, len, peer, tag);
	CHECK_OK(test_sched_setup(s, 0));
	return s;
}

void start(struct test_sched *s, uint64_t flags)
{
	CHECK_OK(test_sched_setup(s, flags));
	CHECK_OK(fi_sched_run(s->fid));
}

void run_once(struct test_sched *s, uint64_t flags)
{
	start(s, flags);
	CHECK_OK(-test_sched_wait(s));
}

void check_failure(struct test_sched *s, int err, const struct fi_context *cmd)
{
	struct fi_sched_error error;

	CHECK_EQ(-test_sched_wait(s), -err);
	CHECK(s->error.command == cmd);
	CHECK(s->error.text[0]);

	CHECK_OK(fi_sched_query_error(s->fid, &error));
	CHECK_EQ(error.err, err);
	CHECK(error.command == cmd);
}

void check_sum(const void *buf, size_t len, uint64_t first, uint64_t last)
{
	uint32_t *sum = calloc(1, len + 1);
	uint32_t *term = malloc(len + 1);

	CHECK(sum && term);
	for (uint64_t key = first; key <= last; key++) {
		test_fill(term, len, key);
		for (size_t i = 0; i < len / sizeof(*sum); i++)
			sum[i] += term[i];
	}
	CHECK_BYTES(buf, sum, len);
	free(term);
	free(sum);
}

void capture_warnings(struct test *t)
{
	(void)t;
	test_log_capture(FI_LOG_WARN);
}

void capture_frames(struct test *t)
{
	(void)t;
	test_log_capture(FI_LOG_DEBUG);
}
