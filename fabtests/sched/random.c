/*
 * fi_sched_test_random: runs random programs as schedules, and compares with the model.
 *
 * A rank's schedule has just the edges that its steps' buffers and tags call for.  Every edge
 * follows the program's order, on which all ranks agree, so no schedule can deadlock.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "model.h"
#include "support.h"

#define MAX_COMMANDS (2 * MODEL_MAX_STEPS)
#define RUNS 3

/* This rank's part in a step.  A transfer to oneself has two. */
struct command {
	struct fi_context *context;
	const struct step *step;
	bool sends;
	unsigned int reads, writes; /* sets of slots */
	uint32_t *out;
};

struct trial {
	struct test *t;
	struct program program;
	uint64_t state; /* for this rank's own choices */
	uint32_t *slots;
	struct test_sched *s;
	struct command commands[MAX_COMMANDS];
	size_t count;
};

static uint32_t *slot(const struct trial *trial, size_t index)
{
	return trial->slots + index * trial->program.slot_words;
}

static void list_commands(struct trial *trial)
{
	for (size_t n = 0; n < trial->program.num_steps; n++) {
		const struct step *step = &trial->program.steps[n];
		bool reads_right = step->kind == STEP_COPY || step->kind == STEP_REDUCE;

		if (step_is_transfer(step) && step->from == trial->t->rank)
			trial->commands[trial->count++] = (struct command){
				.step = step, .sends = true, .reads = 1U << step->right
			};
		if (step->to == trial->t->rank)
			trial->commands[trial->count++] = (struct command){
				.step = step,
				.reads = 1U << step->left | (unsigned int)reads_right
								    << step->right,
				.writes = 1U << step->out,
				.out = slot(trial, step->out),
			};
	}
}

static ssize_t prepare_transfer(struct trial *trial, const struct command *command)
{
	static const uint64_t levels[] = { 0, 0, FI_MATCH_COMPLETE, FI_DELIVERY_COMPLETE };
	const struct step *step = command->step;
	struct fid_ep *ep = trial->t->fab.ep;
	char *buf = (char *)slot(trial, command->sends ? step->right : step->out);
	size_t len = step->words * sizeof(uint32_t);
	size_t cut = model_pick(&trial->state, 3) ? len : model_pick(&trial->state, len + 1);
	uint64_t level = levels[model_pick(&trial->state, TEST_COUNT(levels))];
	struct iovec iov[] = { { buf, cut }, { buf + cut, len - cut } };
	struct fi_msg_tagged msg = {
		.msg_iov = iov,
		.iov_count = cut < len ? 2 : 1,
		.addr = test_addr(trial->t, command->sends ? step->to : step->from),
		.tag = step->shared_tag ? 0 : 1 + (uint64_t)(step - trial->program.steps),
		.context = command->context,
	};

	if (command->sends && step->kind == STEP_SEND)
		return fi_tsendmsg(ep, &msg, FI_SCHEDULE | level);
	if (command->sends)
		return fi_atomic_send(ep, &msg, FI_UINT32, step->op, FI_SCHEDULE | level);
	if (step->kind == STEP_SEND_OPERAND)
		return fi_atomic_recv(ep, &msg, slot(trial, step->left), FI_SCHEDULE);
	return fi_trecvmsg(ep, &msg, FI_SCHEDULE);
}

static int scramble(struct fi_context *context, void *arg)
{
	const struct command *command = arg;

	(void)context;
	model_scramble(command->out, command->step->words);
	return 0;
}

/* Prepares it, or updates it with other iovecs and flags that come to the same. */
static ssize_t prepare(struct trial *trial, struct command *command)
{
	const struct step *step = command->step;
	struct fid_ep *ep = trial->t->fab.ep;
	size_t len = step->words * sizeof(uint32_t);

	switch (step->kind) {
	case STEP_COPY:
		return fi_sched_copy(ep, command->out, slot(trial, step->right), len,
				     command->context);
	case STEP_REDUCE:
		return fi_sched_reduce(ep, command->out, slot(trial, step->left),
				       slot(trial, step->right), len, FI_UINT32, step->op,
				       command->context);
	case STEP_CALL:
		return fi_sched_call(ep, scramble, command,
				     model_pick(&trial->state, 2) ? FI_SCHED_CALL_APP_THREAD : 0,
				     command->context);
	default:
		return prepare_transfer(trial, command);
	}
}

static bool must_finish_first(const struct command *a, const struct command *b)
{
	/* Receives that reduce may share a buffer, and with one op their order does not show. */
	if (!a->sends && !b->sends && a->step->kind == STEP_SEND_REDUCE &&
	    b->step->kind == STEP_SEND_REDUCE && a->step->op == b->step->op)
		return false;
	return (a->writes & (b->reads | b->writes)) || (a->reads & b->writes);
}

static bool must_start_first(const struct command *a, const struct command *b)
{
	return step_is_transfer(a->step) && step_is_transfer(b->step) && a->sends == b->sends &&
	       a->step->shared_tag && b->step->shared_tag && a->step->from == b->step->from &&
	       a->step->to == b->step->to;
}

static void set_up_graph(struct trial *trial)
{
	for (struct command *b = trial->commands; b < trial->commands + trial->count; b++) {
		for (struct command *a = trial->commands; a < b && a->step != b->step; a++) {
			if (must_finish_first(a, b) || !model_pick(&trial->state, 40))
				test_sched_edge(trial->s, a->context, b->context, 0);
			else if (must_start_first(a, b))
				test_sched_edge(trial->s, a->context, b->context,
						FI_SCHED_EDGE_STARTED);
		}
	}
	CHECK_OK(test_sched_setup(trial->s, trial->program.flags));
}

/* Whether the step whose commands begin at first must wait for one from node on. */
static bool needs_new_node(const struct trial *trial, size_t node, size_t first)
{
	const struct command *commands = trial->commands;

	for (size_t b = first; b < trial->count && commands[b].step == commands[first].step; b++) {
		for (size_t a = node; a < first; a++) {
			if (commands[a].step != commands[b].step &&
			    must_finish_first(&commands[a], &commands[b]))
				return true;
		}
	}
	return false;
}

/* A chain of nodes, each as long as it can be.  Within one, array order keeps tags in order. */
static void set_up_tree(struct trial *trial)
{
	struct fi_sched_ops *nodes = test_alloc(trial->t, (trial->count + 1) * sizeof(*nodes));
	struct fi_sched_ops *node = nodes;

	node->ops = trial->s->cmds;
	for (size_t i = 0; i < trial->count; i++) {
		if (needs_new_node(trial, i - node->num_ops, i)) {
			node->edges = node + 1;
			node->num_edges = 1;
			(++node)->ops = &trial->s->cmds[i];
		}
		node->num_ops++;
	}
	CHECK_OK(fi_sched_setup(trial->s->fid, nodes, trial->program.flags));
}

static void build_schedule(struct trial *trial)
{
	bool tree = !model_pick(&trial->state, 3);

	list_commands(trial);
	trial->s = test_sched_open(trial->t, trial->count);

	/* A graph's commands stand in any order. */
	for (size_t i = 0; i < trial->count; i++) {
		struct command *other =
			&trial->commands[tree ? i : model_pick(&trial->state, i + 1)];

		trial->commands[i].context = other->context;
		other->context = test_sched_add(trial->s);
	}
	for (size_t i = 0; i < trial->count; i++)
		CHECK_OK(prepare(trial, &trial->commands[i]));
	if (tree)
		set_up_tree(trial);
	else
		set_up_graph(trial);
}

static void run_trial(struct test *t, int number, size_t max_slot_words, uint64_t *shared_state)
{
	struct trial trial = { .t = t, .state = test_random(shared_state) + (uint64_t)t->rank };
	size_t words, len;
	uint32_t *model;

	model_generate(&trial.program, t->size, max_slot_words, shared_state);
	words = MODEL_SLOTS * trial.program.slot_words;
	len = words * sizeof(uint32_t);
	model = malloc(t->size * len);
	trial.slots = malloc(len);
	CHECK(model && trial.slots);
	test_fill(model, t->size * len, test_random(shared_state));
	memcpy(trial.slots, model + t->rank * words, len);

	build_schedule(&trial);
	CHECK_OK(fi_sched_set_space(trial.s->fid, (uint32_t)model_pick(shared_state, 3)));
	for (int run = 0; run < RUNS; run++) {
		if (trial.count && run)
			CHECK_OK(prepare(&trial,
					 &trial.commands[model_pick(&trial.state, trial.count)]));
		if (!model_pick(&trial.state, 8))
			test_sleep_ms(1);
		CHECK_OK(fi_sched_run_offset(trial.s->fid, model_pick(shared_state, 2) << 63));
		model_run(&trial.program, model);
		if (test_sched_wait(trial.s))
			FAIL("trial %d, run %d: %s", number, run, trial.s->error.text);
		if (memcmp(trial.slots, model + t->rank * words, len) != 0)
			FAIL("trial %d, run %d, with flags %#" PRIx64
			     ": the result is not the model's",
			     number, run, trial.program.flags);
	}
	test_sched_close(trial.s);
	free(trial.slots);
	free(model);
}

struct workload {
	int trials;
	size_t max_slot_len;
};

static void run_trials(struct test *t)
{
	const struct workload *load = t->arg;
	int trials = t->quick ? load->trials / 4 : load->trials;
	uint64_t state = t->seed * MODEL_MAX_RANKS + (uint64_t)t->size;

	for (int number = 0; number < trials; number++)
		run_trial(t, number, load->max_slot_len / sizeof(uint32_t), &state);
}

#define RANDOM_CASE(case_name, rank_count, case_flags, trials, max_slot_len)           \
	{                                                                              \
		.name = (case_name), .run = run_trials, .ranks = (rank_count),         \
		.flags = (case_flags), .timeout = 120, .arg = &(const struct workload) \
		{                                                                      \
			trials, max_slot_len                                           \
		}                                                                      \
	}

static const struct test_case cases[] = {
	RANDOM_CASE("random_short_messages", MODEL_MAX_RANKS, 0, 100, 200),
	RANDOM_CASE("random_medium_messages", 3, TEST_QUICK, 40, 80 * TEST_KIB),
	RANDOM_CASE("random_long_messages", 2, 0, 6, TEST_MIB),
};

TEST_MAIN(cases)
