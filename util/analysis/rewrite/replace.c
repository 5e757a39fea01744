/*
 * Writes a job anew, with algorithms of util/lib/coll in place of some slices.
 *
 * On each rank, what came before any part of a slice comes before all of its
 * replacement, and likewise after.  Where other operations are interleaved with
 * a slice, its own stay behind as joins, to keep those in their order.
 */
#include "util/analysis/rewrite/arguments.h"
#include "util/lib/base/array.h"
#include "util/lib/graph/graph.h"

/* The joins before and after a replacement on one rank, if it has any edge to the outside. */
struct gates {
	uint32_t entry, exit;
};

struct writer {
	const struct slices *slices;
	const struct fisched_job *old;
	struct fisched_job *job;
	uint32_t *moved;
	struct gates *op_gates; /* by old operation */
	struct rank_state {
		struct gates gates; /* for the slice at hand */
		uint32_t slice;	    /* which that is, plus 1 */
		bool touched;
	} * ranks;
	struct table used_tags, new_tags;
	uint64_t *tags; /* by id in new_tags */
	uint32_t max_tags;
	uint64_t next_tag;
	uint32_t next_scratch;
	/* What is added now waits for fence, and the next fence will wait for these. */
	uint32_t fence, *loose, num_loose, max_loose;
};

static void fail(struct writer *w, int err)
{
	if (err < 0 && !w->job->error)
		w->job->error = err;
}

static bool is_replaced(const struct writer *w, uint32_t op)
{
	return w->slices->owner[op] != JOB_NONE && w->slices->of[w->slices->owner[op]].chosen;
}

static uint32_t add_join(struct writer *w, uint32_t rank)
{
	return job_add_op(w->job, &(struct job_op){ .op.kind = FISCHED_NOOP, .rank = rank });
}

static void add_edge(struct writer *w, uint32_t before, uint32_t after, bool started)
{
	if (before != JOB_NONE && after != JOB_NONE)
		job_add_edge(w->job, before, after, started ? FI_SCHED_EDGE_STARTED : 0);
}

/* Each tag of each replacement becomes one that the job does not use. */
static uint64_t fresh_tag(struct writer *w, uint32_t slice, uint64_t tag)
{
	uint64_t key[] = { slice, tag };
	uint32_t known = w->new_tags.count;
	int id = table_add(&w->new_tags, key, sizeof(key));

	if (id < 0 || !array_reserve(w->tags, w->max_tags, id + 1U)) {
		fail(w, id < 0 ? id : -FI_ENOMEM);
		return 0;
	}
	if ((uint32_t)id > known) {
		while (table_find(&w->used_tags, &w->next_tag, sizeof(w->next_tag)))
			w->next_tag++;
		w->tags[id] = w->next_tag++;
	}
	return w->tags[id];
}

static struct fisched_place new_scratch(struct writer *w, uint32_t rank)
{
	char name[24];

	do
		snprintf(name, sizeof(name), "tmp_%u", w->next_scratch++);
	while (fisched_job_find_buffer(w->job, rank, name));
	return (struct fisched_place){ job_buffer(w->job, rank, name), 0 };
}

static void add_loose(struct writer *w, uint32_t op)
{
	if (array_reserve(w->loose, w->max_loose, w->num_loose + 1))
		w->loose[w->num_loose++] = op;
	else
		fail(w, -FI_ENOMEM);
}

static void set_fence(struct writer *w, uint32_t fence)
{
	if (!w->num_loose)
		add_edge(w, w->fence, fence, false);
	while (w->num_loose)
		add_edge(w, w->loose[--w->num_loose], fence, false);
	w->fence = fence;
}

static struct fisched_place moved_by(struct fisched_place place, int64_t offset)
{
	return (struct fisched_place){ place.buffer, place.offset + offset };
}

/* Copies between the job's blocks and the algorithm's, with one operation for adjacent ones. */
static void add_copies(struct writer *w, uint32_t rank, const struct operand *operand,
		       enum direction way)
{
	const struct extent *extents = operand->extents;
	const struct fisched_block *blocks = operand->blocks;

	for (uint32_t i = 0, end; i < operand->count; i = end) {
		struct fisched_place own = extents[i].place;
		struct fisched_place staged = moved_by(operand->base, blocks[i].offset);
		struct job_op copy = { .op.kind = FISCHED_COPY, .rank = rank };
		int64_t len = 0;

		for (end = i; end < operand->count && extents[end].place.buffer &&
			      extents[end].place.offset == own.offset + len &&
			      blocks[end].offset == blocks[i].offset + len;
		     end++)
			len += extents[end].len;
		if (!len) {
			end++;
			continue;
		}
		copy.op.len = len;
		copy.op.src = way == IN ? own : staged;
		copy.op.dst = way == IN ? staged : own;
		add_loose(w, job_add_op(w->job, &copy));
		add_edge(w, w->fence, w->job->num_ops - 1, false);
	}
}

static bool has_blocks(const struct operand *operand)
{
	for (uint32_t i = 0; i < operand->count; i++) {
		if (operand->extents[i].place.buffer)
			return true;
	}
	return false;
}

static void add_graph(struct writer *w, const struct arguments *args, uint32_t slice, uint32_t rank,
		      const struct fisched_graph *graph, const struct fisched_place *bases)
{
	uint32_t first = w->job->num_ops;
	struct {
		bool waits, awaited;
	} * arcs;

	if (!array_new(arcs, graph->num_ops)) {
		fail(w, -FI_ENOMEM);
		return;
	}
	for (uint32_t i = 0; i < graph->num_ops; i++) {
		struct job_op op = { .op = graph->ops[i], .rank = rank };

		op.op.dst = moved_by(bases[op.op.dst.buffer], op.op.dst.offset);
		op.op.src = moved_by(bases[op.op.src.buffer], op.op.src.offset);
		op.op.left = moved_by(bases[op.op.left.buffer], op.op.left.offset);
		if (is_transfer(&op.op)) {
			op.op.peer = args->ranks[op.op.peer];
			op.op.tag = fresh_tag(w, slice, op.op.tag);
		}
		job_add_op(w->job, &op);
	}
	for (uint32_t i = 0; i < graph->num_edges; i++) {
		const struct fi_sched_edge *edge = &graph->edges[i];

		add_edge(w, first + edge->before, first + edge->after, edge->flags);
		arcs[edge->after].waits = true;
		arcs[edge->before].awaited |= !edge->flags;
	}
	for (uint32_t i = 0; i < graph->num_ops; i++) {
		if (!arcs[i].waits)
			add_edge(w, w->fence, first + i, false);
		if (!arcs[i].awaited)
			add_loose(w, first + i);
	}
	free(arcs);
}

static void add_member(struct writer *w, const struct arguments *args, uint32_t slice,
		       uint32_t rank, struct member_call *member, const struct fisched_graph *graph)
{
	struct operand *in = &member->operands[IN], *out = &member->operands[OUT];
	bool copies_out = !out->base.buffer;
	struct fisched_place *bases;

	if (!array_new(bases, graph->num_buffers + FISCHED_OUTPUT)) {
		fail(w, -FI_ENOMEM);
		return;
	}
	w->fence = w->ranks[rank].gates.entry;
	if (!in->base.buffer) {
		in->base = new_scratch(w, rank);
		add_copies(w, rank, in, IN);
		if (w->num_loose)
			set_fence(w, add_join(w, rank));
	}
	/* The root of a broadcast sends from its output, and may want a copy too. */
	if (member->coll.kind == FISCHED_BCAST && rank == args->collective->root) {
		out->base = in->base;
		copies_out = true;
	} else if (copies_out) {
		out->base = new_scratch(w, rank);
	}
	bases[FISCHED_INPUT] = in->base;
	bases[FISCHED_OUTPUT] = out->base;
	for (uint32_t id = FISCHED_OUTPUT + 1; id <= graph->num_buffers; id++)
		bases[id] = new_scratch(w, rank);

	add_graph(w, args, slice, rank, graph, bases);
	if (copies_out && has_blocks(out)) {
		set_fence(w, add_join(w, rank));
		add_copies(w, rank, out, OUT);
	}
	set_fence(w, w->ranks[rank].gates.exit);
	free(bases);
}

static bool links_outside(const struct writer *w, const struct job_lists *lists, uint32_t op)
{
	job_foreach (arc, lists, op) {
		if (w->slices->owner[arc->op] != w->slices->owner[op])
			return true;
	}
	return false;
}

static void add_gates(struct writer *w, uint32_t index)
{
	const struct slice *slice = &w->slices->of[index];
	const uint32_t *ops = w->slices->ops;

	for (uint32_t n = slice->first; n < slice->end; n++) {
		uint32_t rank = w->old->ops[ops[n]].rank;
		struct rank_state *state = &w->ranks[rank];

		if (state->slice != index + 1)
			state->gates = (struct gates){ JOB_NONE, JOB_NONE };
		state->slice = index + 1;
		if (state->gates.entry == JOB_NONE && (links_outside(w, &w->old->preds, ops[n]) ||
						       links_outside(w, &w->old->succs, ops[n]))) {
			state->gates.entry = add_join(w, rank);
			state->gates.exit = add_join(w, rank);
			/* A proxy has nothing left between the two. */
			if (!terms_has(&w->slices->found->terms,
				       w->slices->found->collectives[index].members, rank))
				add_edge(w, state->gates.entry, state->gates.exit, false);
		}
		w->op_gates[ops[n]] = state->gates;
	}
}

static void add_replacement(struct writer *w, uint32_t index)
{
	struct fisched_layout *layout = NULL;
	struct arguments args;
	uint32_t scratch = w->next_scratch, most = scratch;

	fail(w, arguments_init(&args, w->slices, index));
	fail(w, fisched_layout_create(args.count, NULL, 0, &layout));
	add_gates(w, index);
	for (uint32_t i = 0; i < args.count && !w->job->error; i++) {
		struct fisched_graph *graph = NULL;
		struct member_call member;

		arguments_get(&args, i, &member);
		fail(w, fisched_coll_build(layout, i, &member.coll, w->slices->of[index].algorithm,
					   &graph));
		w->next_scratch = scratch;
		if (!w->job->error)
			add_member(w, &args, index, args.ranks[i], &member, graph);
		most = most > w->next_scratch ? most : w->next_scratch;
		w->ranks[args.ranks[i]].touched = true;
		fisched_graph_free(graph);
	}
	w->next_scratch = most;
	fisched_layout_free(layout);
	arguments_free(&args);
}

static void keep_op(struct writer *w, uint32_t i)
{
	struct job_op op = w->old->ops[i];

	w->moved[i] = JOB_NONE;
	if (is_replaced(w, i)) {
		if (w->slices->of[w->slices->owner[i]].interleaved)
			w->moved[i] = add_join(w, op.rank);
		return;
	}
	if (op.label)
		op.label = job_name(w->job, table_key(&w->old->names, op.label));
	w->moved[i] = job_add_op(w->job, &op);
}

/* A receive of any tag would catch the new messages, so it asks for the one that it got. */
static void pin_wildcard(struct writer *w, uint32_t i)
{
	const struct job_op *send = &w->old->ops[w->slices->found->flow.matching->partner[i]];
	struct fisched_op *recv = &w->job->ops[w->moved[i]].op;

	recv->flags &= ~FISCHED_OP_ANY_TAG;
	recv->peer = send->rank;
	recv->tag = send->op.tag;
}

static bool waits_inside(const struct writer *w, uint32_t op)
{
	job_foreach (pred, &w->old->preds, op) {
		if (w->slices->owner[pred->op] == w->slices->owner[op])
			return true;
	}
	return false;
}

static void keep_edge(struct writer *w, const struct job_arc *pred, uint32_t op)
{
	const struct slices *slices = w->slices;
	uint32_t gate = JOB_NONE, entry = JOB_NONE;

	add_edge(w, w->moved[pred->op], w->moved[op], pred->started);
	if (slices->owner[pred->op] == slices->owner[op])
		return;
	if (is_replaced(w, pred->op))
		gate = pred->started && !waits_inside(w, pred->op) ? w->op_gates[pred->op].entry :
								     w->op_gates[pred->op].exit;
	if (is_replaced(w, op) && !slices->loops_back[pred - w->old->preds.arcs])
		entry = w->op_gates[op].entry;
	add_edge(w, gate, w->moved[op], false);
	add_edge(w, gate, entry, false);
	add_edge(w, w->moved[pred->op], entry, pred->started);
}

static void write_job(struct writer *w)
{
	const struct fisched_job *old = w->old;

	for (uint32_t b = 1; b <= old->num_buffers; b++)
		job_buffer(w->job, old->buffers[b].rank, job_buffer_name(old, b));
	for (uint32_t i = 0; i < old->num_ops; i++) {
		keep_op(w, i);
		if (old->ops[i].op.kind == FISCHED_SEND)
			fail(w, table_add(&w->used_tags, &old->ops[i].op.tag, sizeof(uint64_t)));
	}
	for (uint32_t i = 0; i < w->slices->found->num_collectives && !w->job->error; i++) {
		if (w->slices->of[i].chosen)
			add_replacement(w, i);
	}
	for (uint32_t i = 0; i < old->num_ops && !w->job->error; i++) {
		if (old->ops[i].op.flags & FISCHED_OP_ANY_TAG && !is_replaced(w, i) &&
		    w->ranks[old->ops[i].rank].touched)
			pin_wildcard(w, i);
		job_foreach (pred, &old->preds, i)
			keep_edge(w, pred, i);
	}
}

/* Sealing puts each rank's new operations behind those that it kept. */
static void renumber(const struct writer *w)
{
	for (uint32_t rank = 0; rank < w->old->num_ranks; rank++) {
		uint32_t next = w->job->first_op[rank];

		for (uint32_t i = w->old->first_op[rank]; i < w->old->first_op[rank + 1]; i++) {
			next += w->moved[i] != JOB_NONE;
			w->moved[i] = is_replaced(w, i) ? JOB_NONE : next - 1;
		}
	}
}

int replace_slices(const struct slices *slices, uint32_t *moved, struct fisched_job **job)
{
	const struct fisched_job *old = slices->found->job;
	struct writer w = { .slices = slices, .old = old };
	int ret = job_create(old->num_ranks, job);

	if (ret)
		return ret;
	w.job = *job;
	w.moved = moved;
	if (array_new(w.op_gates, old->num_ops) && array_new(w.ranks, old->num_ranks))
		write_job(&w);
	else
		ret = -FI_ENOMEM;
	ret = job_finish(job, ret);
	if (!ret)
		renumber(&w);
	free(w.op_gates);
	free(w.ranks);
	free(w.tags);
	free(w.loose);
	table_free(&w.used_tags);
	table_free(&w.new_tags);
	return ret;
}
