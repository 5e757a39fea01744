/* Builds a schedule from a graph, command by command, and runs it. */
#include <stdlib.h>
#include <string.h>

#include "transfer.h"

static void close_at_end(void *s)
{
	test_sched_close(s);
}

struct test_sched *test_sched_open(struct test *t, size_t max_cmds)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC };
	struct test_sched *s = test_alloc(t, sizeof(*s));

	s->t = t;
	s->max_cmds = max_cmds;
	s->cmds = test_alloc_filled(t, max_cmds * sizeof(*s->cmds), t->seed);
	CHECK_OK(fi_cq_open(t->fab.domain, &attr, &s->cq, NULL));
	CHECK_OK(fi_sched_open(t->fab.ep, &s->fid, s));
	CHECK_OK(fi_sched_bind(s->fid, &s->cq->fid, 0));
	test_defer(t, close_at_end, s);
	return s;
}

void test_sched_close(struct test_sched *s)
{
	if (!s->fid)
		return;

	/* A run has one event, and the case has read it. */
	CHECK(test_cq_quiet(s->cq, 0));
	CHECK_OK(fi_close(&s->fid->fid));
	CHECK_OK(fi_close(&s->cq->fid));
	free(s->edges.items);
	s->fid = NULL;
}

struct fi_context *test_sched_add(struct test_sched *s)
{
	CHECK(s->num_cmds < s->max_cmds);
	return &s->cmds[s->num_cmds++];
}

struct fi_context *test_sched_send(struct test_sched *s, const void *buf, size_t len, int peer,
				   uint64_t tag)
{
	struct fi_context *cmd = test_sched_add(s);

	CHECK_OK(test_post_send(s->t, buf, len, peer, tag, cmd, FI_SCHEDULE));
	return cmd;
}

struct fi_context *test_sched_recv(struct test_sched *s, void *buf, size_t len, int peer,
				   uint64_t tag)
{
	struct fi_context *cmd = test_sched_add(s);

	CHECK_OK(test_post_recv(s->t, buf, len, peer, tag, cmd, FI_SCHEDULE));
	return cmd;
}

struct fi_context *test_sched_send_reduce(struct test_sched *s, const void *buf, size_t len,
					  int peer, uint64_t tag, enum fi_datatype datatype,
					  enum fi_op op)
{
	struct fi_context *cmd = test_sched_add(s);

	CHECK_OK(test_post_send_reduce(s->t, buf, len, peer, tag, datatype, op, cmd, FI_SCHEDULE));
	return cmd;
}

struct fi_context *test_sched_copy(struct test_sched *s, void *dst, const void *src, size_t len)
{
	struct fi_context *cmd = test_sched_add(s);

	CHECK_OK(fi_sched_copy(s->t->fab.ep, dst, src, len, cmd));
	return cmd;
}

struct fi_context *test_sched_call(struct test_sched *s, fi_sched_call_fn fn, void *arg)
{
	struct fi_context *cmd = test_sched_add(s);

	CHECK_OK(fi_sched_call(s->t->fab.ep, fn, arg, 0, cmd));
	return cmd;
}

struct fi_context *test_sched_noop(struct test_sched *s)
{
	struct fi_context *cmd = test_sched_add(s);

	CHECK_OK(fi_sched_noop(s->t->fab.ep, cmd));
	return cmd;
}

struct fi_context *test_sched_edge(struct test_sched *s, struct fi_context *before,
				   struct fi_context *after, uint32_t flags)
{
	struct fi_sched_edge edge = { (uint32_t)(before - s->cmds), (uint32_t)(after - s->cmds),
				      flags };

	CHECK(array_append(&s->edges, edge));
	return after;
}

int test_sched_setup(struct test_sched *s, uint64_t flags)
{
	struct fi_context **ops = calloc(s->num_cmds + 1, sizeof(struct fi_context *));
	int ret;

	CHECK(ops);
	for (size_t i = 0; i < s->num_cmds; i++)
		ops[i] = &s->cmds[i];
	ret = fi_sched_setup_graph(s->fid, ops, s->num_cmds, s->edges.items, s->edges.count, flags);
	free(ops);
	return ret;
}

int test_sched_wait(struct test_sched *s)
{
	struct fi_cq_err_entry entry;
	int err = test_cq_next(s->cq, &entry);

	CHECK(entry.op_context == s);
	CHECK(entry.flags & FI_SCHEDULE);
	if (err) {
		CHECK(entry.err_data);
		CHECK_EQ(entry.err_data_size, sizeof(s->error));
		memcpy(&s->error, entry.err_data, sizeof(s->error));
		CHECK_EQ(s->error.err, err);
	}
	return err;
}

int test_sched_run(struct test_sched *s)
{
	CHECK_OK(fi_sched_run(s->fid));
	return test_sched_wait(s);
}
