/* Walks back from the results of each collective, through messages and memory, to its inputs. */
#include "util/analysis/rewrite/slices.h"
#include "util/analysis/rewrite/uses.h"
#include "util/lib/base/array.h"

/* Many collectives can share the same operations, and each would walk them all. */
#define BASE_STEPS (INT64_C(1) << 22)
#define STEPS_PER_ITEM 16

#define MANY (JOB_NONE - 1)

static const char shared[] = "its operations serve other traffic too";

struct walk {
	struct slices *slices;
	const struct fisched_job *job;
	const struct matching *matching;
	struct uses uses;
	uint32_t current; /* the collective */
	uint32_t count;	  /* of slices->ops */
	int64_t steps_left;
	/* By operation */
	uint32_t *yields; /* the collective whose results it writes, JOB_NONE or MANY */
	uint32_t *turn;	  /* its place in matching->order */
	uint32_t *after;  /* the last collective that it was seen to wait for */
	uint32_t *amid;	  /* the same, if that waits for it too */
	uint32_t *queue;
	bool *doubtful; /* tied to an ambiguous message */
	/* By rank */
	uint32_t *last_turn;
	bool *catches_all; /* it has an ambiguous receive of any tag */
};

static void take(struct walk *walk, uint32_t op)
{
	struct slices *slices = walk->slices;
	const char **obstacle = &slices->of[walk->current].obstacle;

	if (walk->steps_left-- < 0) {
		*obstacle = "the schedule is too entangled to search";
	} else if (walk->doubtful[op] || walk->catches_all[walk->job->ops[op].rank]) {
		*obstacle = "it is tied to an ambiguous receive";
	} else if (slices->owner[op] != walk->current) {
		if (slices->owner[op] != JOB_NONE ||
		    (walk->yields[op] != JOB_NONE && walk->yields[op] != walk->current)) {
			*obstacle = shared;
			return;
		}
		slices->owner[op] = walk->current;
		slices->ops[walk->count++] = op;
	}
}

static void note_yield(struct walk *walk, uint32_t op, uint32_t owner)
{
	walk->yields[op] = walk->yields[op] == JOB_NONE || walk->yields[op] == owner ? owner : MANY;
}

static void take_writer(struct walk *walk, uint32_t op, uint32_t owner)
{
	if (!walk->slices->of[owner].obstacle)
		take(walk, op);
}

static void visit_writers(struct walk *walk, const struct piece *piece,
			  void (*visit)(struct walk *walk, uint32_t op, uint32_t owner))
{
	for (int64_t at = piece->is.offset, end; at < piece->is.offset + piece->is.len; at = end) {
		uint32_t writer;

		end = piece->is.offset + piece->is.len;
		writer = uses_writer(&walk->uses, piece->is.buffer, at, &end);
		if (writer != JOB_NONE)
			visit(walk, writer, piece->owner == JOB_NONE ? MANY : piece->owner);
	}
}

static void take_signals(struct walk *walk, uint32_t members)
{
	const struct found *found = walk->slices->found;
	const struct fisched_job *job = walk->job;
	uint32_t last;

	for (uint32_t rank = terms_next(&found->terms, members, 0, &last); rank != JOB_NONE;
	     rank = terms_next(&found->terms, members, rank + 1, &last)) {
		for (uint32_t i = job->first_op[rank]; i < job->first_op[rank + 1]; i++) {
			if (found->flow.signal[i] &&
			    terms_has(&found->terms, members,
				      job->ops[walk->matching->partner[i]].rank))
				take(walk, i);
		}
	}
}

/* Others may read what the slice leaves as results, but nothing that only passes through. */
static void take_sources(struct walk *walk, struct slice *slice)
{
	int64_t escaping = 0;

	for (uint32_t n = slice->first; n < walk->count && !slice->obstacle; n++) {
		uint32_t op = walk->slices->ops[n];
		const struct op_uses *uses = &walk->uses.of[op];

		if (walk->job->ops[op].op.kind == FISCHED_RECV)
			take(walk, walk->matching->partner[op]);
		escaping += uses->passing;
		for (uint32_t i = uses->first; i < uses->end; i++) {
			take(walk, walk->uses.list[i].writer);
			escaping -= !walk->uses.list[i].buffer;
		}
	}
	if (escaping && !slice->obstacle)
		slice->obstacle = shared;
}

/* Marks the other operations that wait for the slice, up to its last one on each rank. */
static void mark_followers(struct walk *walk, const struct slice *slice)
{
	const struct fisched_job *job = walk->job;
	const uint32_t *ops = walk->slices->ops;
	uint32_t count = 0;

	for (uint32_t n = slice->first; n < walk->count; n++)
		walk->last_turn[job->ops[ops[n]].rank] = 0;
	for (uint32_t n = slice->first; n < walk->count; n++) {
		uint32_t *last = &walk->last_turn[job->ops[ops[n]].rank];

		if (*last < walk->turn[ops[n]])
			*last = walk->turn[ops[n]];
		walk->after[ops[n]] = walk->current;
		walk->queue[count++] = ops[n];
	}
	for (uint32_t n = 0; n < count && walk->steps_left > 0; n++) {
		job_foreach (succ, &job->succs, walk->queue[n]) {
			walk->steps_left--;
			if (walk->after[succ->op] == walk->current ||
			    walk->turn[succ->op] > walk->last_turn[job->ops[succ->op].rank])
				continue;
			walk->after[succ->op] = walk->current;
			walk->queue[count++] = succ->op;
		}
	}
}

/* An operation both waits for the slice and is waited for.  A mere join becomes part of it. */
static void meet_amid(struct walk *walk, struct slice *slice, uint32_t op, bool is_barrier)
{
	const struct fisched_op *amid = &walk->job->ops[op].op;

	if (!is_transfer(amid) && !amid->len && walk->slices->owner[op] == JOB_NONE)
		take(walk, op);
	else if (amid->kind == FISCHED_CALC && amid->len)
		slice->obstacle = "a calc runs in the middle of it";
	else if (is_barrier)
		slice->obstacle = "other operations run in the middle of it";
	else
		slice->interleaved = true;
}

static void find_amid(struct walk *walk, struct slice *slice, bool is_barrier)
{
	struct slices *slices = walk->slices;
	const struct fisched_job *job = walk->job;
	uint32_t count = walk->count - slice->first;

	mark_followers(walk, slice);
	memcpy(walk->queue, &slices->ops[slice->first], count * sizeof(*walk->queue));
	for (uint32_t n = 0; n < count && !slice->obstacle; n++) {
		job_foreach (pred, &job->preds, walk->queue[n]) {
			if (walk->after[pred->op] != walk->current ||
			    walk->amid[pred->op] == walk->current ||
			    slices->owner[pred->op] == walk->current)
				continue;
			walk->amid[pred->op] = walk->current;
			walk->queue[count++] = pred->op;
			meet_amid(walk, slice, pred->op, is_barrier);
		}
	}
	for (uint32_t n = slice->first; n < walk->count; n++) {
		job_foreach (pred, &job->preds, slices->ops[n])
			slices->loops_back[pred - job->preds.arcs] =
				walk->amid[pred->op] == walk->current;
	}
}

static void find_slice(struct walk *walk, uint32_t index)
{
	struct slices *slices = walk->slices;
	const struct collective *collective = &slices->found->collectives[index];
	struct slice *slice = &slices->of[index];

	walk->current = index;
	slice->first = walk->count;
	slice->obstacle = collective->leaves_more ? shared : NULL;
	for (uint32_t i = slices->first_piece[index]; i < slices->first_piece[index + 1]; i++)
		visit_writers(walk, &slices->found->pieces[slices->pieces[i]], take_writer);
	if (collective->kind == FISCHED_BARRIER)
		take_signals(walk, collective->members);
	take_sources(walk, slice);
	if (!slice->obstacle)
		find_amid(walk, slice, collective->kind == FISCHED_BARRIER);
	while (slice->obstacle && walk->count > slice->first)
		slices->owner[slices->ops[--walk->count]] = JOB_NONE;
	slice->end = walk->count;
}

static void doubt(struct walk *walk, uint32_t op, uint32_t *count)
{
	if (op != JOB_NONE && !walk->doubtful[op]) {
		walk->doubtful[op] = true;
		walk->queue[(*count)++] = op;
	}
}

/* Only one of the possible matchings is analysed, so whatever is connected to them must stay. */
static void mark_doubtful(struct walk *walk)
{
	const struct fisched_job *job = walk->job;
	uint32_t count = 0;

	for (uint32_t i = 0; i < job->num_ops; i++) {
		if (walk->matching->alternate[i] == JOB_NONE)
			continue;
		doubt(walk, i, &count);
		if (job->ops[i].op.flags & FISCHED_OP_ANY_TAG)
			walk->catches_all[job->ops[i].rank] = true;
	}
	for (uint32_t n = 0; n < count; n++) {
		doubt(walk, walk->matching->partner[walk->queue[n]], &count);
		job_foreach (pred, &job->preds, walk->queue[n])
			doubt(walk, pred->op, &count);
		job_foreach (succ, &job->succs, walk->queue[n])
			doubt(walk, succ->op, &count);
	}
}

static bool accumulates(const struct walk *walk, uint32_t op)
{
	return walk->job->ops[op].op.kind == FISCHED_RECV &&
	       flow_reduction(walk->job, walk->matching, op);
}

static int list_turns(const struct walk *walk)
{
	struct slices *slices = walk->slices;

	for (uint32_t op = 0; op < walk->job->num_ops; op++) {
		if (!accumulates(walk, op))
			continue;
		for (uint32_t i = walk->uses.of[op].first; i < walk->uses.of[op].end; i++) {
			uint32_t first = walk->uses.list[i].writer;

			if (!accumulates(walk, first) ||
			    !happens_before(walk->matching, DONE(first), DONE(op)))
				continue;
			if (!array_reserve(slices->turns, slices->max_turns, slices->num_turns + 1))
				return -FI_ENOMEM;
			slices->turns[slices->num_turns++] = (struct turns){ first, op };
		}
	}
	return 0;
}

static void walk_all(struct walk *walk)
{
	struct slices *slices = walk->slices;
	const struct found *found = slices->found;

	for (uint32_t n = 0; n < walk->job->num_ops; n++)
		walk->turn[walk->matching->order[n]] = n;
	mark_doubtful(walk);

	for (uint32_t i = 0; i < found->num_pieces; i++) {
		visit_writers(walk, &found->pieces[i], note_yield);
		if (found->pieces[i].owner != JOB_NONE)
			slices->first_piece[found->pieces[i].owner]++;
	}
	array_sum_up(slices->first_piece, found->num_collectives);
	for (uint32_t i = found->num_pieces; i--;) {
		if (found->pieces[i].owner != JOB_NONE)
			slices->pieces[--slices->first_piece[found->pieces[i].owner]] = i;
	}

	walk->steps_left = BASE_STEPS + STEPS_PER_ITEM * ((int64_t)walk->job->num_ops +
							  walk->job->num_edges + walk->uses.count);
	for (uint32_t i = 0; i < found->num_collectives; i++)
		find_slice(walk, i);
}

int slices_init(struct slices *slices, struct found *found)
{
	const struct fisched_job *job = found->job;
	struct walk walk = {
		.slices = slices,
		.job = job,
		.matching = found->flow.matching,
		.yields = array_of_none(job->num_ops),
		.after = array_of_none(job->num_ops),
		.amid = array_of_none(job->num_ops),
	};
	int ret = uses_init(&walk.uses, job, walk.matching);

	*slices = (struct slices){ .found = found, .owner = array_of_none(job->num_ops) };
	if (!walk.yields || !walk.after || !walk.amid || !array_new(walk.turn, job->num_ops) ||
	    !array_new(walk.queue, job->num_ops) || !array_new(walk.doubtful, job->num_ops) ||
	    !array_new(walk.last_turn, job->num_ranks) ||
	    !array_new(walk.catches_all, job->num_ranks) || !slices->owner ||
	    !array_new(slices->of, found->num_collectives) ||
	    !array_new(slices->ops, job->num_ops) || !array_new(slices->moved, job->num_ops) ||
	    !array_new(slices->renamed, job->num_ranks) ||
	    !array_new(slices->loops_back, job->num_edges) ||
	    !array_new(slices->first_piece, found->num_collectives) ||
	    !array_new(slices->pieces, found->num_pieces))
		ret = -FI_ENOMEM;
	if (!ret) {
		walk_all(&walk);
		ret = walk.uses.writers.error ? walk.uses.writers.error : list_turns(&walk);
	}
	uses_free(&walk.uses);
	free(walk.yields);
	free(walk.turn);
	free(walk.after);
	free(walk.amid);
	free(walk.queue);
	free(walk.doubtful);
	free(walk.last_turn);
	free(walk.catches_all);
	return ret;
}

void slices_free(struct slices *slices)
{
	free(slices->of);
	free(slices->ops);
	free(slices->owner);
	free(slices->loops_back);
	free(slices->first_piece);
	free(slices->pieces);
	free(slices->turns);
	free(slices->moved);
	free(slices->renamed);
}
