/*
 * The LogGOPS model of Hoefler, Schneider and Lumsdaine, "LogGOPSim - Simulating
 * Large-Scale Applications in the LogGOPS Model".
 *
 * A task is an operation or, once it has started, the message of a send.  Tasks
 * run by time and then by age.  Those that find their CPU or NIC busy line up in
 * a lane, and only its leader tries again: otherwise n sends would take n * n steps.
 */
#include <math.h>

#include "util/analysis/job/queues.h"
#include "util/analysis/simulate/simulate.h"
#include "util/lib/base/array.h"

/* What a task needs: a CPU alone, or with one direction of a NIC. */
enum need {
	COMPUTING,
	SENDING,
	RECEIVING,
	NUM_NEEDS
};

/* The CPU with some number on a rank, the NIC with that number, and their lanes. */
struct unit {
	double free_at[NUM_NEEDS];
	struct lane {
		uint32_t leader; /* tasks plus 1 */
		uint32_t others; /* a skew heap by age */
	} lanes[NUM_NEEDS];
};

struct task {
	double ready_at; /* when its predecessors allow it to start */
	uint32_t age;
	uint32_t pending;
	uint32_t children[2]; /* in its lane */
	bool is_message;
	bool is_on_wire; /* it has yet to pass the card of its receiver's host */
};

/* A host's network card.  It takes messages in the order that they come, each way. */
struct card {
	double free_at[NUM_NEEDS];
};

struct event {
	double time;
	uint32_t age, task;
};

struct simulator {
	const struct fisched_job *job;
	struct fisched_loggops model;
	struct host_model hosts; /* of no ranks, if there are none */
	struct card *cards;
	struct op_times *times;
	struct queues queues;
	struct task *tasks;
	struct unit *units;
	struct table other_units;
	struct event *heap;
	uint32_t *released;
	uint32_t heap_size, num_released, ages, num_done;
	double now, finish;
};

static double later(double a, double b)
{
	return a > b ? a : b;
}

static uint64_t rounded(double time)
{
	return time < 0x1p64 ? (uint64_t)(time + 0.5) : UINT64_MAX;
}

static bool is_sooner(const struct event *a, const struct event *b)
{
	return a->time < b->time || (a->time == b->time && a->age < b->age);
}

static void rise(struct simulator *s, uint32_t at, struct event event)
{
	for (; at > 1 && is_sooner(&event, &s->heap[at / 2]); at /= 2)
		s->heap[at] = s->heap[at / 2];
	s->heap[at] = event;
}

static void push(struct simulator *s, uint32_t task, double time)
{
	rise(s, ++s->heap_size, (struct event){ time, s->tasks[task].age, task });
}

static struct event pop(struct simulator *s)
{
	struct event first = s->heap[1], last = s->heap[s->heap_size--];
	uint32_t at = 1;

	for (uint32_t child; (child = 2 * at) <= s->heap_size; at = child) {
		child += child < s->heap_size && is_sooner(&s->heap[child + 1], &s->heap[child]);
		s->heap[at] = s->heap[child];
	}
	rise(s, at, last);
	return first;
}

static uint32_t merge(struct task *tasks, uint32_t a, uint32_t b)
{
	uint32_t root, *arc = &root;

	while (a && b) {
		uint32_t older = tasks[a - 1].age < tasks[b - 1].age ? a : b;
		uint32_t *children = tasks[older - 1].children;

		b = older == a ? b : a;
		a = children[1];
		children[1] = children[0];
		*arc = older;
		arc = &children[0];
	}
	*arc = a | b;
	return root;
}

/* Most jobs use only the first CPU and NIC, whose unit is found by rank. */
static struct unit *unit_of(const struct simulator *s, uint32_t rank, uint8_t cpu, uint8_t nic)
{
	uint32_t key[] = { rank, (uint32_t)cpu << 8 | nic };

	return &s->units[key[1] ?
				 s->job->num_ranks + table_find(&s->other_units, key, sizeof(key)) :
				 rank];
}

/* As in LogGOPSim, a message takes the CPU and NIC with the numbers that its send names. */
static int add_units(struct simulator *s)
{
	for (uint32_t index = 0; index < s->job->num_ops; index++) {
		const struct job_op *op = &s->job->ops[index];
		const uint32_t ranks[] = { op->rank,
					   op->op.kind == FISCHED_SEND ? op->op.peer : op->rank };
		const uint32_t numbers[] = { op->cpu << 8, op->nic, op->cpu << 8 | op->nic };

		for (size_t i = 0; i < countof(ranks) * countof(numbers) && numbers[2]; i++) {
			uint32_t key[] = { ranks[i % 2], numbers[i / 2] };
			int ret = table_add(&s->other_units, key, sizeof(key));

			if (ret < 0)
				return ret;
		}
	}
	return array_new(s->units, s->job->num_ranks + s->other_units.count) ? 0 : -FI_ENOMEM;
}

/* Where a task runs.  Without a NIC, nic_free_at is cpu_free_at. */
struct site {
	double *cpu_free_at, *nic_free_at;
	struct lane *lane;
};

static struct site site_of(const struct simulator *s, uint32_t i, bool message)
{
	const struct job_op *op = &s->job->ops[i];
	enum need need = message ? RECEIVING : op->op.kind == FISCHED_SEND ? SENDING : COMPUTING;
	uint32_t rank = message ? op->op.peer : op->rank;
	double *cpu = &unit_of(s, rank, op->cpu, 0)->free_at[COMPUTING];

	return (struct site){
		.cpu_free_at = cpu,
		.nic_free_at = need ? &unit_of(s, rank, 0, op->nic)->free_at[need] : cpu,
		.lane = &unit_of(s, rank, op->cpu, op->nic)->lanes[need],
	};
}

static double free_at(struct site site)
{
	return later(*site.cpu_free_at, *site.nic_free_at);
}

static void release(struct simulator *s, uint32_t op, bool started, double time)
{
	job_foreach (arc, &s->job->succs, op) {
		struct task *task = &s->tasks[arc->op];

		if (arc->started != started)
			continue;
		task->ready_at = later(task->ready_at, time);
		if (!--task->pending)
			s->released[s->num_released++] = arc->op;
	}
}

static void finish(struct simulator *s, uint32_t op, double time)
{
	if (s->times)
		s->times[op].done = rounded(time);
	s->finish = later(s->finish, time);
	s->num_done++;
	release(s, op, false, time);
}

/* Of the operations that one step releases, sends go first, then receives, then the rest. */
static void enqueue_released(struct simulator *s)
{
	static const enum fisched_op_kind turns[] = { FISCHED_SEND, FISCHED_RECV, FISCHED_NOOP };

	for (size_t turn = 0; turn < countof(turns); turn++) {
		for (uint32_t *i = s->released; i < s->released + s->num_released; i++) {
			const struct fisched_op *op = &s->job->ops[*i].op;

			if ((is_transfer(op) ? op->kind : FISCHED_NOOP) != turns[turn])
				continue;
			s->tasks[*i].age = s->ages++;
			push(s, *i, later(s->tasks[*i].ready_at, free_at(site_of(s, *i, false))));
		}
	}
	s->num_released = 0;
}

static bool crosses_hosts(const struct simulator *s, uint32_t send)
{
	const struct job_op *op = &s->job->ops[send];

	return s->hosts.ranks && op->rank / s->hosts.ranks != op->op.peer / s->hosts.ranks;
}

static const struct fisched_loggops *model_of(const struct simulator *s, uint32_t send)
{
	return s->hosts.ranks && !crosses_hosts(s, send) ? &s->hosts.local : &s->model;
}

static bool is_eager(const struct simulator *s, uint32_t send)
{
	const struct job_op *op = &s->job->ops[send];

	return op->mode == SEND_STANDARD ? op->op.len <= model_of(s, send)->eager_limit :
					   op->mode == SEND_BUFFERED;
}

static double bytes_after_first(const struct simulator *s, uint32_t send)
{
	uint64_t len = s->job->ops[send].op.len;

	return len ? (double)(len - 1) : 0;
}

static double gap_after(const struct simulator *s, uint32_t send)
{
	const struct fisched_loggops *model = model_of(s, send);

	return model->gap + bytes_after_first(s, send) * model->gap_per_byte;
}

/* Returns when the card of that rank's host starts on the message. */
static double pass_card(struct simulator *s, uint32_t send, uint32_t rank, enum need need)
{
	double *free_at = &s->cards[rank / s->hosts.ranks].free_at[need];
	double begin = later(s->now, *free_at);

	*free_at = begin + gap_after(s, send);
	return begin;
}

static void matched(struct simulator *s, uint32_t send, uint32_t recv)
{
	if (send == JOB_NONE || recv == JOB_NONE)
		return;
	if (!is_eager(s, send)) {
		struct site sender = site_of(s, send, false);

		*sender.cpu_free_at = later(*sender.cpu_free_at, s->now);
		*sender.nic_free_at = later(*sender.nic_free_at, s->now);
		finish(s, send, s->now);
	}
	if (s->times) {
		s->times[recv].cpu_begin = s->times[send].landing;
		s->times[recv].cpu_end = rounded(s->tasks[send].ready_at);
	}
	finish(s, recv, later(s->now, s->tasks[send].ready_at));
}

/* Charges one end of a message. */
static void transfer(struct simulator *s, uint32_t i, struct site site, double cpu_per_byte)
{
	*site.cpu_free_at =
		s->now + model_of(s, i)->overhead + bytes_after_first(s, i) * cpu_per_byte;
	if (!crosses_hosts(s, i))
		*site.nic_free_at = s->now + gap_after(s, i);
	s->finish = later(s->finish, *site.cpu_free_at);
}

static void land(struct simulator *s, uint32_t send, struct site site)
{
	const struct fisched_loggops *model = model_of(s, send);

	transfer(s, send, site, later(model->overhead_per_byte, model->gap_per_byte));
	s->tasks[send].ready_at = *site.cpu_free_at;
	if (s->times)
		s->times[send].landing = rounded(s->now);
	matched(s, send, queues_arrive(&s->queues, send));
}

static double local_time(const struct simulator *s, const struct fisched_op *op)
{
	if (op->kind == FISCHED_CALC)
		return (double)op->len;
	if (!s->hosts.ranks || op->kind == FISCHED_NOOP || is_write(op))
		return 0;
	return s->hosts.local.gap + (double)op->len * s->hosts.local.overhead_per_byte;
}

static void send_off(struct simulator *s, uint32_t i)
{
	const struct fisched_loggops *model = model_of(s, i);
	struct task *task = &s->tasks[i];
	double leaves = s->now;

	task->is_message = true;
	task->is_on_wire = crosses_hosts(s, i);
	task->age = s->ages++;
	if (task->is_on_wire)
		leaves = pass_card(s, i, s->job->ops[i].rank, SENDING);
	push(s, i, leaves + model->overhead + model->latency);
}

static void start(struct simulator *s, uint32_t i, struct site site)
{
	const struct fisched_op *op = &s->job->ops[i].op;

	if (op->kind == FISCHED_SEND)
		transfer(s, i, site, model_of(s, i)->overhead_per_byte);
	else if (op->kind != FISCHED_RECV)
		*site.cpu_free_at = s->now + local_time(s, op);
	if (s->times) {
		s->times[i].start = s->times[i].cpu_begin = rounded(s->now);
		s->times[i].cpu_end = rounded(*site.cpu_free_at);
	}
	release(s, i, true, s->now);

	if (op->kind == FISCHED_RECV) {
		matched(s, queues_post(&s->queues, i), i);
		return;
	}
	if (op->kind == FISCHED_SEND)
		send_off(s, i);
	if (op->kind != FISCHED_SEND || is_eager(s, i))
		finish(s, i, *site.cpu_free_at);
}

static void step(struct simulator *s, uint32_t i)
{
	struct task *task = &s->tasks[i];
	struct site site = site_of(s, i, task->is_message);
	struct lane *lane = site.lane;
	bool leads = lane->leader == i + 1;

	if (task->is_on_wire) {
		task->is_on_wire = false;
		push(s, i, pass_card(s, i, s->job->ops[i].op.peer, RECEIVING));
		return;
	}
	/* Posting a receive costs nothing. */
	if (free_at(site) > s->now && s->job->ops[i].op.kind != FISCHED_RECV) {
		if (leads || !lane->leader || task->age < s->tasks[lane->leader - 1].age) {
			lane->leader = i + 1;
			push(s, i, free_at(site));
		} else {
			task->children[0] = task->children[1] = 0;
			lane->others = merge(s->tasks, lane->others, i + 1);
		}
		return;
	}

	if (task->is_message)
		land(s, i, site);
	else
		start(s, i, site);
	enqueue_released(s);
	if (leads && (lane->leader = lane->others)) {
		const uint32_t *children = s->tasks[lane->leader - 1].children;

		lane->others = merge(s->tasks, children[0], children[1]);
		push(s, lane->leader - 1, s->now);
	}
}

static int run(struct simulator *s)
{
	const struct fisched_job *job = s->job;

	for (uint32_t rank = 0; rank < job->num_ranks; rank++) {
		for (uint32_t i = job->first_op[rank]; i < job->first_op[rank + 1]; i++) {
			s->tasks[i].pending = job->preds.first[i + 1] - job->preds.first[i];
			if (!s->tasks[i].pending)
				s->released[s->num_released++] = i;
		}
		enqueue_released(s);
	}
	while (s->heap_size) {
		struct event event = pop(s);

		s->now = event.time;
		step(s, event.task);
	}

	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (job->ops[i].op.kind == FISCHED_SEND && s->queues.partner[i] == JOB_NONE)
			return -FI_EINVAL;
		if (s->times)
			s->times[i].partner = s->queues.partner[i];
	}
	return s->num_done < job->num_ops ? -FI_EINVAL : s->finish < 0x1p64 ? 0 : -FI_EOVERFLOW;
}

static bool is_valid(const struct fisched_loggops *model)
{
	const double values[] = { model->latency, model->overhead, model->gap, model->gap_per_byte,
				  model->overhead_per_byte };

	for (size_t i = 0; i < countof(values); i++) {
		if (!isfinite(values[i]) || values[i] < 0)
			return false;
	}
	return true;
}

int job_simulate(const struct fisched_job *job, const struct fisched_loggops *model,
		 const struct host_model *hosts, struct op_times *times, uint64_t *nanoseconds)
{
	struct simulator s = { .job = job, .model = FISCHED_LOGGOPS_DEFAULT, .times = times };
	int ret;

	if ((model && !is_valid(model)) || (hosts && !is_valid(&hosts->local)))
		return -FI_EINVAL;
	if (model)
		s.model = *model;
	if (hosts)
		s.hosts = *hosts;
	if (s.hosts.ranks && !array_new(s.cards, job->num_ranks / s.hosts.ranks))
		return -FI_ENOMEM;
	ret = queues_init(&s.queues, job);
	if (!ret)
		ret = add_units(&s);
	if (!ret)
		ret = array_new(s.tasks, job->num_ops) && array_new(s.heap, job->num_ops + 1) &&
				      array_new(s.released, job->num_ops) ?
			      run(&s) :
			      -FI_ENOMEM;
	if (!ret)
		*nanoseconds = rounded(s.finish);
	queues_free(&s.queues);
	table_free(&s.other_units);
	free(s.cards);
	free(s.units);
	free(s.tasks);
	free(s.heap);
	free(s.released);
	return ret;
}

int fisched_job_simulate(const struct fisched_job *job, const struct fisched_loggops *model,
			 uint64_t *nanoseconds)
{
	return job_simulate(job, model, NULL, NULL, nanoseconds);
}
