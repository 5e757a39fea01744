#include "util/lib/coll/test/machine.h"

#include <stdlib.h>
#include <string.h>

#include "util/lib/graph/graph.h"

#define MAX_BUFFERS 64

struct task {
	const struct fisched_op *op;
	uint32_t rank, index;
	uint32_t waits_for;
	bool unmatched;
};

struct run {
	const struct machine *machine;
	uint8_t *bases[MODEL_MAX_RANKS][MAX_BUFFERS];
	struct task *tasks[MODEL_MAX_RANKS];
	struct task **ready;
	uint32_t num_ready;
	uint32_t left[MODEL_MAX_RANKS];
};

static void *must(void *memory)
{
	if (!memory)
		abort();
	return memory;
}

static uint8_t *at(const struct run *run, const struct task *task, struct fisched_place place)
{
	if (!place.buffer || !run->machine->reduce)
		return NULL;
	return run->bases[task->rank][place.buffer - 1] + place.offset;
}

static void finish(struct run *run, const struct task *task)
{
	const struct fisched_graph *graph = run->machine->graphs[task->rank];

	run->left[task->rank]--;
	for (uint32_t i = 0; i < graph->num_edges; i++) {
		struct task *after = &run->tasks[task->rank][graph->edges[i].after];

		if (graph->edges[i].before == task->index && !--after->waits_for)
			run->ready[run->num_ready++] = after;
	}
}

/* Does what the task does with src, and finishes it unless that fails. */
static void apply(struct run *run, const struct task *task, const uint8_t *src, bool reduces)
{
	const struct fisched_op *op = task->op;
	uint8_t *dst = at(run, task, op->dst);
	const uint8_t *left = op->left.buffer ? at(run, task, op->left) : dst;

	if (reduces && dst &&
	    run->machine->reduce(run->machine->reduce_arg, dst, left, src, op->len))
		return;
	if (!reduces && dst && src)
		memcpy(dst, src, op->len);
	finish(run, task);
}

static void start_transfer(struct run *run, struct task *task)
{
	const struct fisched_op *op = task->op;

	for (uint32_t i = 0; i < run->machine->graphs[op->peer]->num_ops; i++) {
		struct task *other = &run->tasks[op->peer][i];
		const struct task *send = op->kind == FISCHED_SEND ? task : other;

		if (!other->unmatched || other->op->kind == op->kind ||
		    other->op->peer != task->rank || other->op->tag != op->tag ||
		    other->op->len != op->len)
			continue;
		other->unmatched = false;
		apply(run, send == task ? other : task, at(run, send, send->op->src),
		      send->op->flags & FISCHED_OP_REDUCING);
		finish(run, send);
		return;
	}
	task->unmatched = true;
}

static void load(struct run *run, uint32_t rank)
{
	const struct fisched_graph *graph = run->machine->graphs[rank];
	struct task *tasks = run->tasks[rank] = must(calloc(graph->num_ops + 1, sizeof(*tasks)));

	if (graph->num_buffers > MAX_BUFFERS)
		abort();
	memcpy(run->bases[rank], run->machine->buffers[rank], sizeof(*run->machine->buffers));
	for (uint32_t i = FISCHED_OUTPUT; run->machine->reduce && i < graph->num_buffers; i++) {
		size_t len = graph->buffers[i].end;

		run->bases[rank][i] = memset(must(malloc(len)), 0xa5, len);
	}
	run->left[rank] = graph->num_ops;
	for (uint32_t i = 0; i < graph->num_ops; i++)
		tasks[i] = (struct task){ .op = &graph->ops[i], .rank = rank, .index = i };
	for (uint32_t i = 0; i < graph->num_edges; i++)
		tasks[graph->edges[i].after].waits_for++;
	for (uint32_t i = 0; i < graph->num_ops; i++)
		if (!tasks[i].waits_for && !(run->machine->absent >> rank & 1))
			run->ready[run->num_ready++] = &tasks[i];
}

uint32_t machine_run(const struct machine *machine, uint64_t seed)
{
	struct run run = { .machine = machine };
	uint32_t total = 1, unfinished = 0;

	for (uint32_t rank = 0; rank < machine->size; rank++)
		total += machine->graphs[rank]->num_ops;
	run.ready = must(calloc(total, sizeof(struct task *)));
	for (uint32_t rank = 0; rank < machine->size; rank++)
		load(&run, rank);

	for (uint64_t step = 0; run.num_ready; step++) {
		struct task **picked = &run.ready[model_hash(seed, step) % run.num_ready];
		struct task *task = *picked;

		*picked = run.ready[--run.num_ready];
		if (task->op->kind == FISCHED_SEND || task->op->kind == FISCHED_RECV)
			start_transfer(&run, task);
		else
			apply(&run, task, at(&run, task, task->op->src),
			      task->op->kind == FISCHED_REDUCE);
	}

	for (uint32_t rank = 0; rank < machine->size; rank++) {
		unfinished |= (uint32_t)(run.left[rank] != 0) << rank;
		for (uint32_t i = FISCHED_OUTPUT; i < MAX_BUFFERS; i++)
			free(run.bases[rank][i]);
		free(run.tasks[rank]);
	}
	free(run.ready);
	return unfinished;
}

static bool overlap(struct fisched_place a, uint64_t a_len, struct fisched_place b, uint64_t b_len)
{
	return a.buffer && a.buffer == b.buffer && a.offset < b.offset + (int64_t)b_len &&
	       b.offset < a.offset + (int64_t)a_len;
}

static bool disturbs(const struct fisched_op *a, const struct fisched_op *b)
{
	return overlap(a->dst, a->len, b->dst, b->len) || overlap(a->dst, a->len, b->src, b->len) ||
	       overlap(a->dst, a->len, b->left, b->len);
}

static bool overlaps_in_part(const struct fisched_op *op, struct fisched_place operand)
{
	return overlap(op->dst, op->len, operand, op->len) &&
	       (op->kind == FISCHED_COPY || op->dst.offset != operand.offset);
}

/* Entry a * num_ops + b is true if a path leads from a to b. */
static bool *find_paths(const struct fisched_graph *graph)
{
	size_t count = graph->num_ops;
	bool *paths = must(calloc(count * count + 1, sizeof(*paths)));

	for (uint32_t i = 0; i < graph->num_edges; i++)
		paths[graph->edges[i].before * count + graph->edges[i].after] = true;
	for (size_t via = 0; via < count; via++)
		for (size_t a = 0; a < count; a++)
			for (size_t b = 0; paths[a * count + via] && b < count; b++)
				paths[a * count + b] |= paths[via * count + b];
	return paths;
}

static const char *inspect_order(const struct fisched_graph *graph, const bool *paths)
{
	size_t count = graph->num_ops;

	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; j < count; j++) {
			const struct fisched_op *a = &graph->ops[i], *b = &graph->ops[j];

			if (i != j && disturbs(a, b) && !paths[i * count + j] &&
			    !paths[j * count + i])
				return "two operations race";
			if (i < j && (a->kind == FISCHED_SEND || a->kind == FISCHED_RECV) &&
			    a->kind == b->kind && a->peer == b->peer && a->tag == b->tag)
				return "two messages share a tag";
			if (i < j && b->kind == FISCHED_SEND && a->kind > FISCHED_SEND)
				return "a send comes late in the array";
		}
	}
	for (uint32_t i = 0; i < graph->num_edges; i++)
		for (size_t via = 0; via < count; via++)
			if (paths[graph->edges[i].before * count + via] &&
			    paths[via * count + graph->edges[i].after])
				return "an edge is implied by others";
	return NULL;
}

const char *machine_inspect(const struct fisched_graph *graph)
{
	const char *wrong;
	bool *paths;

	for (uint32_t i = FISCHED_OUTPUT; i < graph->num_buffers; i++)
		if (graph->buffers[i].begin || !graph->buffers[i].end ||
		    graph->buffers[i].flags != FISCHED_BUFFER_SCRATCH)
			return "a further buffer is not scratch that is used from its start";
	for (const struct fisched_op *op = graph->ops; op < graph->ops + graph->num_ops; op++) {
		if (op->dst.buffer == FISCHED_INPUT)
			return "it writes the input";
		if (overlaps_in_part(op, op->src) || overlaps_in_part(op, op->left))
			return "an operation overlaps itself";
		if (op->tag >> FISCHED_COLL_TAG_BITS)
			return "a tag is too large";
	}
	paths = find_paths(graph);
	wrong = inspect_order(graph, paths);
	free(paths);
	return wrong;
}
