/*
 * Each batch of items is a task of its owner.  Where another rank needs some of those items, the
 * owner packs them into one message, and the other rank unpacks it:
 *
 *     compute -> pack -> send        receive -> unpack -> each task that needs one of them
 */
#include <stdlib.h>
#include <string.h>
#include <utarray.h>
#include <utlist.h>

#include <fisched/task.h>

#include "fmm.h"

/* A tag is step, kind, level and the first box of the batch, from its high bits to its low. */
#define TAG_LEVEL 16
#define TAG_KIND 20
#define TAG_STEP 24

/* What other ranks wait for goes first.  The near field, which nothing waits for, fills gaps. */
#define MESSAGE_PRIORITY 6
static const int priorities[KINDS] = { [MOVED] = 5, [PARTICLES] = 5, [MULTIPOLE] = 4, [LOCAL] = 3,
				       [FAR] = 2,   [NEAR] = 1,	     [FIELD] = 0 };

struct node {
	struct fi_context command;
	uint32_t index;
};

struct batch {
	struct flow *flow;
	struct item first;
	struct node task;	  /* computes it, on its owner */
	struct message *messages; /* to others if it is ours, or else the one from its owner */
	struct batch *last_user;
};

struct message {
	struct batch *batch;
	int peer;
	unsigned int boxes; /* a bit for each box of the batch */
	struct node task;   /* packs or unpacks */
	struct node transfer;
	char *buffer;
	struct message *next;
};

struct flow {
	struct launch_fabric *fab;
	const struct tree *tree;
	struct fisched_tasks *tasks;
	struct batch *batches; /* of all ranks */
	struct batch *end;
	struct batch *level_start[KINDS][MAX_LEVEL + 1]; /* NULL for a kind of another flow */
	UT_array ops;
	UT_array edges;
	struct flow_counts counts;
};

static struct item item_in(const struct batch *batch, unsigned int i)
{
	return (struct item){ batch->first.kind, batch->first.level, batch->first.box + i };
}

static bool is_ours(const struct batch *batch)
{
	return owner_of(batch->flow->tree, batch->first) == launch_rank(batch->flow->fab->job);
}

static int compute_batch(void *arg)
{
	const struct batch *batch = arg;
	int ret = 0;

	for (unsigned int i = 0; !ret && i < BATCH; i++)
		ret = compute(batch->flow->tree, item_in(batch, i));
	return ret;
}

static int prepare_transfer(struct message *message, size_t len)
{
	const struct launch_fabric *fab = message->batch->flow->fab;
	struct item first = message->batch->first;
	struct fi_msg_tagged msg = {
		.msg_iov = &(struct iovec){ message->buffer, len },
		.iov_count = 1,
		.addr = fab->addr[message->peer],
		.tag = first.kind << TAG_KIND | first.level << TAG_LEVEL | first.box,
		.context = &message->transfer.command,
	};

	return is_ours(message->batch) ? fi_tsendmsg(fab->ep, &msg, FI_SCHEDULE) :
					 fi_trecvmsg(fab->ep, &msg, FI_SCHEDULE);
}

/* Returns the length of the message. */
static size_t copy_values(const struct message *message, bool packing)
{
	size_t len = 0;

	for (unsigned int i = 0; i < BATCH; i++) {
		struct value *kept =
			value_of(message->batch->flow->tree, item_in(message->batch, i));
		struct value *packed = (void *)(message->buffer + len);
		const struct value *from = packing ? kept : packed;

		if (message->boxes >> i & 1) {
			memcpy(packing ? packed : kept, from, sizeof(*from) + from->len);
			len += sizeof(*from) + from->len;
		}
	}
	return len;
}

/* Leaves gain and lose particles, so each step updates the length of the send. */
static int pack(void *message)
{
	return prepare_transfer(message, copy_values(message, true));
}

static int unpack(void *message)
{
	copy_values(message, false);
	return 0;
}

static void add_node(struct flow *flow, struct node *node)
{
	struct fi_context *command = &node->command;

	node->index = utarray_len(&flow->ops);
	utarray_push_back(&flow->ops, &command);
}

static void add_task(struct flow *flow, struct node *node, fisched_task_fn fn, void *arg,
		     int priority)
{
	LAUNCH_MUST(flow->fab->job,
		    fisched_tasks_add(flow->tasks, fn, arg, priority, &node->command));
	add_node(flow, node);
	flow->counts.tasks++;
}

static void add_edge(struct flow *flow, const struct node *before, const struct node *after)
{
	struct fi_sched_edge edge = { before->index, after->index, 0 };

	utarray_push_back(&flow->edges, &edge);
}

static void for_each_input(struct batch *user,
			   void (*visit)(struct batch *user, struct batch *source, unsigned int i))
{
	for (unsigned int i = 0; i < BATCH; i++) {
		struct item inputs[MAX_INPUTS];

		for (int k = inputs_of(user->flow->tree, item_in(user, i), inputs); k-- > 0;) {
			struct batch *level =
				user->flow->level_start[inputs[k].kind][inputs[k].level];

			visit(user, level ? level + inputs[k].box / BATCH : NULL,
			      inputs[k].box % BATCH);
		}
	}
}

/* If just one of the two batches is ours, box i of the source must travel. */
static void note_need(struct batch *user, struct batch *source, unsigned int i)
{
	struct message *message;
	int peer;

	if (!source || is_ours(user) == is_ours(source))
		return;
	peer = owner_of(user->flow->tree, is_ours(user) ? source->first : user->first);
	LL_SEARCH_SCALAR(source->messages, message, peer, peer);
	if (!message) {
		message = launch_calloc(user->flow->fab->job, 1, sizeof(*message));
		*message = (struct message){ .batch = source, .peer = peer };
		LL_PREPEND(source->messages, message);
	}
	message->boxes |= 1U << i;
}

static void add_dependency(struct batch *user, struct batch *source, unsigned int i)
{
	(void)i;
	if (!source || source->last_user == user)
		return;
	source->last_user = user;
	add_edge(user->flow, is_ours(source) ? &source->task : &source->messages->task,
		 &user->task);
}

static void add_message(struct flow *flow, struct message *message)
{
	struct batch *batch = message->batch;
	size_t boxes = __builtin_popcount(message->boxes);
	size_t size = flow->tree->value_size[batch->first.kind];

	message->buffer = launch_calloc(flow->fab->job, boxes, size);
	LAUNCH_MUST(flow->fab->job, prepare_transfer(message, boxes * size));
	add_node(flow, &message->transfer);
	add_task(flow, &message->task, is_ours(batch) ? pack : unpack, message, MESSAGE_PRIORITY);
	if (is_ours(batch)) {
		add_edge(flow, &batch->task, &message->task);
		add_edge(flow, &message->task, &message->transfer);
		flow->counts.messages++;
		flow->counts.boxes += boxes;
	} else {
		add_edge(flow, &message->transfer, &message->task);
	}
}

static void add_batch(struct flow *flow, struct batch *batch)
{
	struct message *message;

	if (is_ours(batch)) {
		add_task(flow, &batch->task, compute_batch, batch, priorities[batch->first.kind]);
		for_each_input(batch, add_dependency);
	}
	LL_FOREACH (batch->messages, message)
		add_message(flow, message);
}

/* Lists the batches of every kind, each after its inputs: multipoles go from the leaves up. */
static void list_batches(struct flow *flow, enum kind first, enum kind last)
{
	const struct tree *tree = flow->tree;

	flow->batches = flow->end = launch_calloc(
		flow->fab->job, 2 * KINDS * boxes_at(tree->depth) / BATCH, sizeof(struct batch));
	for (enum kind kind = 0; kind < KINDS; kind++) {
		for (unsigned int i = first_level(tree, kind); i <= tree->depth; i++) {
			unsigned int level = kind == MULTIPOLE ? tree->depth + TOP_LEVEL - i : i;

			if (kind >= first && kind <= last)
				flow->level_start[kind][level] = flow->end;
			for (unsigned int box = 0; box < boxes_at(level); box += BATCH)
				*flow->end++ = (struct batch){ .flow = flow,
							       .first = { kind, level, box } };
		}
	}
}

static void spawn(void *runtime, struct fisched_tasks *tasks, int urgency)
{
	(void)runtime;
#pragma omp task priority(urgency)
	fisched_tasks_work(tasks);
}

struct flow *flow_open(struct launch_fabric *fab, const struct tree *tree, enum kind first,
		       enum kind last)
{
	static const UT_icd edge_icd = { .sz = sizeof(struct fi_sched_edge) };
	struct fisched_tasks_attr attr = { .domain = fab->domain, .ep = fab->ep, .spawn = spawn };
	struct flow *flow = launch_calloc(fab->job, 1, sizeof(*flow));

	flow->fab = fab;
	flow->tree = tree;
	utarray_init(&flow->ops, &ut_ptr_icd);
	utarray_init(&flow->edges, &edge_icd);
	LAUNCH_MUST(fab->job, fisched_tasks_open(&attr, &flow->tasks));

	list_batches(flow, first, last);
	for (struct batch *batch = flow->batches; batch < flow->end; batch++)
		for_each_input(batch, note_need);
	for (struct batch *batch = flow->batches; batch < flow->end; batch++)
		if (flow->level_start[batch->first.kind][batch->first.level])
			add_batch(flow, batch);

	LAUNCH_MUST(fab->job, fi_sched_setup_graph(
				      fisched_tasks_sched(flow->tasks), utarray_front(&flow->ops),
				      utarray_len(&flow->ops), utarray_front(&flow->edges),
				      utarray_len(&flow->edges), 0));
	utarray_done(&flow->ops);
	utarray_done(&flow->edges);
	return flow;
}

void flow_run(struct flow *flow, unsigned int step, int threads)
{
	struct launch_job *job = flow->fab->job;
	struct fi_sched_error error;

	/* The end of the region waits for every task, and so for the run. */
#pragma omp parallel num_threads(threads)
#pragma omp single
	fisched_tasks_run(flow->tasks, (uint64_t)step << TAG_STEP);

	if (!fi_sched_query_error(fisched_tasks_sched(flow->tasks), &error))
		launch_warn(job, "step %u failed: %s", step, error.text);
	LAUNCH_MUST(job, fisched_tasks_result(flow->tasks));
}

struct flow_counts flow_counts(const struct flow *flow)
{
	return flow->counts;
}

void flow_close(struct flow *flow)
{
	struct message *message, *next;

	LAUNCH_MUST(flow->fab->job, fisched_tasks_close(flow->tasks));
	for (struct batch *batch = flow->batches; batch < flow->end; batch++) {
		LL_FOREACH_SAFE (batch->messages, message, next) {
			free(message->buffer);
			free(message);
		}
	}
	free(flow->batches);
	free(flow);
}
