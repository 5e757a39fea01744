/* fisched_tasks(3), on runtimes with no worker of their own, with one, and with several. */
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "fabtests/common/transfer.h"
#include "runtime.h"

#define MAX_EDGES_EACH 3

static const int worker_counts[] = { 0, 1, RUNTIME_MAX_WORKERS };

#define FOR_EACH_RUNTIME()                       \
	for (const int *workers = worker_counts; \
	     workers < worker_counts + TEST_COUNT(worker_counts); workers++)

struct node {
	struct fi_context command;
	struct flow *flow;
	struct node *parents[MAX_EDGES_EACH];
	unsigned int runs;
	unsigned int position; /* in the order of execution */
	int status;
	uint64_t value;
};

/* A graph under construction, with the runtime that executes it. */
struct flow {
	struct test *t;
	struct runtime runtime;
	struct fisched_tasks *tasks;
	struct node *nodes;
	struct fi_context **ops;
	struct fi_sched_edge *edges;
	uint32_t num_nodes;
	size_t num_edges;
	atomic_uint executed;
	sem_t signal;
};

static void thread_safe(struct test *t)
{
	t->attr.hints->domain_attr->threading = FI_THREAD_SAFE;
}

/* Only the workers are left to notice a message. */
static void no_progress_thread(struct test *t)
{
	thread_safe(t);
	setenv("FI_OFI_SCHED_PROGRESS_THREAD", "0", 1);
}

static struct flow *flow_open(struct test *t, int workers, size_t max_nodes)
{
	struct flow *flow = test_alloc(t, sizeof(*flow));
	struct fisched_tasks_attr attr = { .domain = t->fab.domain,
					   .ep = t->fab.ep,
					   .spawn = runtime_spawn,
					   .runtime = &flow->runtime };

	flow->t = t;
	flow->nodes = test_alloc(t, max_nodes * sizeof(*flow->nodes));
	flow->ops = test_alloc(t, max_nodes * sizeof(struct fi_context *));
	flow->edges = test_alloc(t, MAX_EDGES_EACH * max_nodes * sizeof(*flow->edges));
	sem_init(&flow->signal, 0, 0);
	runtime_init(&flow->runtime, workers);
	CHECK_OK(fisched_tasks_open(&attr, &flow->tasks));
	return flow;
}

static struct node *add_node(struct flow *flow)
{
	struct node *node = &flow->nodes[flow->num_nodes];

	node->flow = flow;
	flow->ops[flow->num_nodes++] = &node->command;
	return node;
}

static struct node *add_task(struct flow *flow, fisched_task_fn fn, int priority)
{
	struct node *node = add_node(flow);

	CHECK_OK(fisched_tasks_add(flow->tasks, fn, node, priority, &node->command));
	return node;
}

static struct node *add_recv(struct flow *flow, int peer, uint64_t tag)
{
	struct node *node = add_node(flow);

	CHECK_OK(test_post_recv(flow->t, &node->value, sizeof(node->value), peer, tag,
				&node->command, FI_SCHEDULE));
	return node;
}

static void add_edge(struct flow *flow, const struct node *before, const struct node *after)
{
	flow->edges[flow->num_edges++] =
		(struct fi_sched_edge){ before - flow->nodes, after - flow->nodes, 0 };
}

static void add_send_after(struct flow *flow, const struct node *task, int peer, uint64_t tag)
{
	struct node *node = add_node(flow);

	CHECK_OK(test_post_send(flow->t, &task->value, sizeof(task->value), peer, tag,
				&node->command, FI_SCHEDULE));
	add_edge(flow, task, node);
}

static void set_up(struct flow *flow)
{
	CHECK_OK(fi_sched_setup_graph(fisched_tasks_sched(flow->tasks), flow->ops, flow->num_nodes,
				      flow->edges, flow->num_edges, 0));
}

static int run(struct flow *flow, uint64_t tag_offset)
{
	return runtime_run(&flow->runtime, flow->tasks, tag_offset);
}

/* Its data are plain, so that ThreadSanitizer checks the order too. */
static int record(void *arg)
{
	struct node *node = arg;

	node->runs++;
	node->position = node->flow->executed++;
	for (int i = 0; i < MAX_EDGES_EACH; i++)
		if (node->parents[i])
			CHECK_EQ(node->parents[i]->runs, node->runs);
	return node->status;
}

static void random_graph_runs_in_order(struct test *t)
{
	const unsigned int count = 500;

	FOR_EACH_RUNTIME () {
		struct flow *flow = flow_open(t, *workers, count);

		for (unsigned int i = 0; i < count; i++) {
			struct node *node = add_task(flow, record, test_random(&t->seed) % 32);

			for (int k = i ? test_random(&t->seed) % 4 : 0; k-- > 0;) {
				node->parents[k] = &flow->nodes[test_random(&t->seed) % i];
				add_edge(flow, node->parents[k], node);
			}
		}
		set_up(flow);
		for (unsigned int runs = 1; runs <= 10; runs++) {
			CHECK_OK(run(flow, 0));
			for (unsigned int i = 0; i < count; i++)
				CHECK_EQ(flow->nodes[i].runs, runs);
		}
		CHECK_OK(fisched_tasks_close(flow->tasks));
	}
}

static void long_chain_needs_no_stack(struct test *t)
{
	const unsigned int count = 100000;
	struct flow *flow = flow_open(t, 0, count);

	for (unsigned int i = 0; i < count; i++) {
		struct node *node = add_task(flow, record, 0);

		if (i)
			add_edge(flow, node - 1, node);
	}
	set_up(flow);
	CHECK_OK(run(flow, 0));
	CHECK_EQ(flow->executed, count);
	CHECK_OK(fisched_tasks_close(flow->tasks));
}

static void highest_priority_goes_first(struct test *t)
{
	const int count = FISCHED_TASK_MAX_PRIORITY + 1;

	for (int workers = 0; workers <= 1; workers++) {
		struct flow *flow = flow_open(t, workers, count);

		for (int i = 0; i < count; i++)
			add_task(flow, record, i * 7 % count);
		set_up(flow);
		CHECK_OK(run(flow, 0));
		for (int i = 0; i < count; i++)
			CHECK_EQ(flow->nodes[i].position, count - 1 - i * 7 % count);
		CHECK_EQ(flow->runtime.priorities, UINT32_MAX);
		CHECK_OK(fisched_tasks_close(flow->tasks));
	}
}

/* Adds 1 to what the receive just before it got. */
static int increment(void *arg)
{
	struct node *node = arg;

	node->value = node[-1].value + 1;
	return 0;
}

static void messages_make_tasks_ready(struct test *t)
{
	const int laps = 20, next = (t->rank + 1) % t->size;
	const int previous = (t->rank + t->size - 1) % t->size;

	FOR_EACH_RUNTIME () {
		struct flow *flow = flow_open(t, *workers, 3 * laps + 2);
		struct node *task = NULL;

		if (t->rank == 0)
			add_send_after(flow, add_task(flow, record, 0), next, 0);
		for (int lap = 0; lap < laps; lap++) {
			int onward = lap + (t->rank == 0);
			struct node *recv = add_recv(flow, previous, lap);

			task = add_task(flow, increment, lap);
			add_edge(flow, recv, task);
			if (onward < laps)
				add_send_after(flow, task, next, onward);
		}
		set_up(flow);
		for (int step = 0; step < 3; step++) {
			flow->nodes[0].value = 1000 * step;
			CHECK_OK(run(flow, step * laps));
			CHECK_EQ(task->value,
				 1000 * step + laps * t->size - (t->size - t->rank) % t->size);
		}
		CHECK_OK(fisched_tasks_close(flow->tasks));
	}
}

static int ask_and_block(void *arg)
{
	struct flow *flow = ((struct node *)arg)->flow;

	CHECK_POSTED(flow->t, fi_tinject(flow->t->fab.ep, "", 1, test_addr(flow->t, 1), 1));
	return sem_wait(&flow->signal);
}

static int unblock(void *arg)
{
	return sem_post(&((struct node *)arg)->flow->signal);
}

/* A task sends for the message that the other needs, and cannot end until that one has run. */
static void message_reaches_an_idle_worker(struct test *t)
{
	struct flow *flow;
	struct node *recv;
	uint64_t answer = 42;
	char question;

	if (t->rank == 1) {
		test_recv(t, &question, 1, 0, 1);
		test_send(t, &answer, sizeof(answer), 0, 2);
		return;
	}
	flow = flow_open(t, 2, 3);
	add_task(flow, ask_and_block, 0);
	recv = add_recv(flow, 1, 2);
	add_edge(flow, recv, add_task(flow, unblock, 0));
	set_up(flow);
	CHECK_OK(run(flow, 0));
	CHECK_EQ(recv->value, answer);
	CHECK_OK(fisched_tasks_close(flow->tasks));
}

static void failure_reaches_the_peer(struct test *t)
{
	uint64_t tag = 0;

	FOR_EACH_RUNTIME () {
		struct flow *flow = flow_open(t, *workers, 2);
		struct node *task = add_task(flow, record, 0);

		if (t->rank == 0)
			add_send_after(flow, task, 1, 0);
		else
			add_edge(flow, add_recv(flow, 0, 0), task);
		set_up(flow);

		task->status = -FI_ENOSPC;
		CHECK_EQ(run(flow, tag++), t->rank ? -FI_EREMOTEIO : -FI_ENOSPC);
		task->status = 1;
		CHECK_EQ(run(flow, tag++), t->rank ? -FI_EREMOTEIO : -FI_EINVAL);
		task->status = 0;
		CHECK_OK(run(flow, tag++));
		CHECK_EQ(task->runs, t->rank ? 1 : 3);
		CHECK_OK(fisched_tasks_close(flow->tasks));
	}
}

static int misuse_then_cancel(void *arg)
{
	struct fisched_tasks *tasks = ((struct node *)arg)->flow->tasks;

	CHECK_EQ(fisched_tasks_run(tasks, 0), -FI_EBUSY);
	CHECK_EQ(fisched_tasks_result(tasks), -FI_EBUSY);
	CHECK_EQ(fisched_tasks_close(tasks), -FI_EBUSY);
	return fi_sched_cancel(fisched_tasks_sched(tasks));
}

static void cancel_wakes_the_listener(struct test *t)
{
	FOR_EACH_RUNTIME () {
		struct flow *flow = flow_open(t, *workers, 2);

		add_recv(flow, 0, 0);
		add_task(flow, misuse_then_cancel, 0);
		set_up(flow);
		CHECK_EQ(run(flow, 0), -FI_ECANCELED);
		CHECK_OK(fisched_tasks_close(flow->tasks));
	}
}

static int finish_the_first(void *arg)
{
	struct flow *flow = ((struct node *)arg)->flow;

	CHECK_EQ(flow->executed, 1);
	return fi_sched_call_done(flow->t->fab.ep, flow->ops[0], 0);
}

static void task_may_finish_later(struct test *t)
{
	struct flow *flow = flow_open(t, 1, 3);
	struct node *first = add_task(flow, record, 2);

	first->status = -FI_EINPROGRESS;
	add_edge(flow, first, add_task(flow, record, 2));
	add_task(flow, finish_the_first, 1);
	set_up(flow);
	CHECK_OK(run(flow, 0));
	CHECK_EQ(flow->executed, 2);
	CHECK_OK(fisched_tasks_close(flow->tasks));
}

static void capture_log(struct test *t)
{
	(void)t;
	test_log_capture(FI_LOG_WARN);
}

static void bad_input_is_named(struct test *t)
{
	struct fisched_tasks_attr no_spawn = { .domain = t->fab.domain, .ep = t->fab.ep };
	struct flow *flow = flow_open(t, 0, 1);
	struct fisched_tasks *tasks = flow->tasks;
	struct fi_cq_err_entry entry;
	struct fi_context spare;

	CHECK_EQ(fisched_tasks_open(&no_spawn, &tasks), -FI_EINVAL);
	CHECK_EQ(fisched_tasks_add(tasks, NULL, NULL, 0, &spare), -FI_EINVAL);
	CHECK_EQ(fisched_tasks_add(tasks, record, NULL, -1, &spare), -FI_EINVAL);
	CHECK_EQ(fisched_tasks_add(tasks, record, NULL, 32, &spare), -FI_EINVAL);
	CHECK_EQ(fisched_tasks_add(tasks, record, NULL, 0, NULL), -FI_EINVAL);
	CHECK_EQ(test_log_count("need a domain|needs a function|from 0 to 31, not (-1|32)"), 4);
	CHECK_EQ(fisched_tasks_run(tasks, 0), -FI_EINVAL);
	CHECK_EQ(fisched_tasks_result(tasks), -FI_EINVAL);

	/* No worker would ever come for the task. */
	add_task(flow, record, 0);
	set_up(flow);
	CHECK_OK(fi_sched_bind(fisched_tasks_sched(tasks), &t->fab.cq->fid, 0));
	CHECK_OK(fi_sched_run(fisched_tasks_sched(tasks)));
	CHECK_EQ(test_cq_next(t->fab.cq, &entry), FI_EOPBADSTATE);
	CHECK_OK(run(flow, 0));
	CHECK_EQ(flow->executed, 1);
	CHECK_OK(fisched_tasks_close(tasks));
}

static const struct test_case cases[] = {
	TEST_CASE(random_graph_runs_in_order, 1, TEST_QUICK, .prepare = thread_safe),
	TEST_CASE(long_chain_needs_no_stack, 1, 0),
	TEST_CASE(highest_priority_goes_first, 1, TEST_QUICK, .prepare = no_progress_thread),
	TEST_CASE(messages_make_tasks_ready, 3, TEST_QUICK, .prepare = thread_safe),
	TEST_CASE(message_reaches_an_idle_worker, 2, TEST_QUICK, .prepare = no_progress_thread),
	TEST_CASE(failure_reaches_the_peer, 2, TEST_QUICK, .prepare = thread_safe),
	TEST_CASE(cancel_wakes_the_listener, 1, TEST_QUICK, .prepare = thread_safe),
	TEST_CASE(task_may_finish_later, 1, TEST_QUICK, .prepare = no_progress_thread),
	TEST_CASE(bad_input_is_named, 1, TEST_QUICK, .prepare = capture_log),
};

TEST_MAIN(cases)
