/*
 * Finds accesses to one buffer that conflict, and that nothing puts in order.
 *
 * Accesses are taken in an order in which they can happen.  Each is compared with
 * the earlier ones in a segment tree over the buffer, and then joins them.  Many
 * writers followed by many readers would take a comparison for each pair, so a
 * set that has been compared remembers a gate: an event that all of it precedes.
 */
#include <inttypes.h>

#include "util/analysis/check/faults.h"
#include "util/analysis/check/precedence.h"
#include "util/lib/base/array.h"

enum use {
	WRITE,
	READ,
	ACCUMULATE,
	NUM_USES
};

struct access {
	int64_t begin;
	uint32_t op;
	enum use use;
};

struct entry {
	uint32_t access, next; /* entries count from 1 */
};

/* The accesses of one use.  Gates are events plus 1, so that zero is an empty set. */
struct set {
	uint32_t head;	    /* those that cover the node, newest first */
	uint32_t gated;	    /* the first of them that gate stands for */
	uint32_t gate;	    /* 0 for none */
	uint32_t tree_gate; /* for them and all below; 0 if there are none, JOB_NONE if unknown */
};

struct node {
	struct set sets[NUM_USES];
};

/* A node and the bounds that it lies between. */
struct span {
	uint32_t node, low, high;
};

struct checker {
	struct faults *faults;
	const struct fisched_job *job;
	const struct matching *matching;
	bool *racy; /* by buffer; if there is one, ambiguous messages give no order */
	struct access *accesses;
	uint32_t *first; /* by buffer */

	int64_t *bounds;
	struct node *nodes;
	struct entry *entries;
	uint32_t num_bounds, num_entries, max_bounds, max_nodes, max_entries;

	/* The access in hand, and the one that it races with. */
	uint32_t current, low, high, culprit;
};

static const struct fisched_op *op_of(const struct checker *c, uint32_t access)
{
	return &c->job->ops[c->accesses[access].op].op;
}

static int64_t end_of(const struct checker *c, uint32_t access)
{
	return c->accesses[access].begin + (int64_t)op_of(c, access)->len;
}

/* A send has also read its buffer once its receive is done, unless that is the very event. */
static bool is_over(const struct checker *c, uint32_t access, uint32_t event)
{
	uint32_t op = c->accesses[access].op, end = DONE(op);

	if (op == c->accesses[c->current].op)
		return true;
	if (op_of(c, access)->kind == FISCHED_SEND &&
	    c->matching->partner[op] != c->accesses[c->current].op &&
	    !(c->racy && c->matching->alternate[op] != JOB_NONE))
		end = DONE(c->matching->partner[op]);
	/* An earlier gate is only a short cut, and not worth a long search. */
	if (event != effect_of(c->job, c->accesses[c->current].op))
		return precedes_nearby(c->matching->precedence, DONE(op), event);
	return precedes(c->matching->precedence, DONE(op), end, event);
}

static bool passes(const struct checker *c, uint32_t gate, uint32_t event)
{
	return gate && gate != JOB_NONE &&
	       precedes_nearby(c->matching->precedence, gate - 1, event);
}

static struct span half(struct span span, bool upper)
{
	uint32_t middle = (span.low + span.high) / 2;

	return upper ? (struct span){ span.node + 2 * (middle - span.low), middle, span.high } :
		       (struct span){ span.node + 1, span.low, middle };
}

static bool is_leaf(struct span span)
{
	return span.high - span.low == 1;
}

static bool list_before(struct checker *c, struct set *set, uint32_t event)
{
	bool gated = set->head && passes(c, set->gate, event);

	for (uint32_t e = set->head; e && !(gated && e == set->gated); e = c->entries[e].next) {
		c->culprit = c->entries[e].access;
		if (!is_over(c, c->culprit, event))
			return false;
	}
	if (set->head && (!gated || set->gated != set->head)) {
		set->gated = set->head;
		set->gate = event + 1;
	}
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree. */
static bool tree_before(struct checker *c, struct span span, enum use use, uint32_t event)
{
	struct set *set = &c->nodes[span.node].sets[use];

	if (!set->tree_gate || passes(c, set->tree_gate, event))
		return true;
	if (!list_before(c, set, event) ||
	    (!is_leaf(span) && !(tree_before(c, half(span, false), use, event) &&
				 tree_before(c, half(span, true), use, event))))
		return false;
	set->tree_gate = event + 1;
	return true;
}

/* Whether the accesses of a node, and with whole those below it too, precede the one in hand. */
static bool set_before(struct checker *c, struct span span, enum use use, bool whole)
{
	struct set *set = &c->nodes[span.node].sets[use];
	uint32_t gate = whole ? set->tree_gate : set->gate;
	uint32_t events[] = { JOB_NONE, effect_of(c->job, c->accesses[c->current].op) };
	bool single = (!whole || is_leaf(span)) && !c->entries[set->head].next;

	/* A gate that this access does not pass gives way to an earlier one, which more will. */
	if (gate && gate != JOB_NONE && !single && !passes(c, gate, events[1]))
		events[0] = precedence_fork(c->matching->precedence, gate - 1, events[1]);
	for (size_t i = events[0] == JOB_NONE; i < countof(events); i++) {
		if (whole ? tree_before(c, span, use, events[i]) : list_before(c, set, events[i]))
			return true;
	}
	return false;
}

/* Receives that reduce may share a buffer. */
static bool conflicts(const struct checker *c, enum use earlier)
{
	return earlier == WRITE || earlier != c->accesses[c->current].use;
}

static bool outside(const struct checker *c, struct span span)
{
	return span.high <= c->low || span.low >= c->high;
}

static bool inside(const struct checker *c, struct span span)
{
	return span.low >= c->low && span.high <= c->high;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree. */
static bool is_ordered(struct checker *c, struct span span, enum use use)
{
	if (outside(c, span) || !c->nodes[span.node].sets[use].tree_gate)
		return true;
	if (inside(c, span))
		return set_before(c, span, use, true);
	return set_before(c, span, use, false) && is_ordered(c, half(span, false), use) &&
	       is_ordered(c, half(span, true), use);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree. */
static void forget(struct checker *c, struct span span, enum use use)
{
	struct set *set = &c->nodes[span.node].sets[use];

	if (set->tree_gate && !is_leaf(span)) {
		forget(c, half(span, false), use);
		forget(c, half(span, true), use);
	}
	*set = (struct set){ 0 };
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree. */
static bool insert(struct checker *c, struct span span)
{
	const struct access *access = &c->accesses[c->current];
	struct set *set = &c->nodes[span.node].sets[access->use];

	if (outside(c, span))
		return true;
	if (!inside(c, span)) {
		set->tree_gate = JOB_NONE;
		return insert(c, half(span, false)) && insert(c, half(span, true));
	}

	/* What precedes this access need not be compared with those that will follow it. */
	for (enum use use = 0; use < NUM_USES && access->use == WRITE; use++)
		forget(c, span, use);
	if (set->gated == set->head && passes(c, set->gate, effect_of(c->job, access->op)))
		set->head = set->gated = set->gate = 0;

	if (!array_reserve(c->entries, c->max_entries, c->num_entries + 1))
		return false;
	c->entries[c->num_entries] = (struct entry){ c->current, set->head };
	set->head = c->num_entries++;
	set->tree_gate = JOB_NONE;
	return true;
}

static void report(struct checker *c, uint32_t buffer)
{
	static const char *const verbs[] = { "writes", "reads", "reduces into" };
	const struct access *access = &c->accesses[c->current], *other = &c->accesses[c->culprit];
	int64_t begin = access->begin > other->begin ? access->begin : other->begin;
	int64_t end = end_of(c, c->current), other_end = end_of(c, c->culprit);
	bool unsure = precedence_spent(c->matching->precedence);

	if (fault_begin(
		    c->faults, access->op, "%s: it %s %" PRId64 " bytes at %s+%" PRId64 " while ",
		    unsure ? "possible race (the search for an order reached its limit)" : "race",
		    verbs[access->use], (end < other_end ? end : other_end) - begin,
		    job_buffer_name(c->job, buffer), begin)) {
		job_print_ref(c->job, other->op, c->faults->out);
		fprintf(c->faults->out, " %s them\n", verbs[other->use]);
	}
}

static int compare_bounds(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static uint32_t index_of(const struct checker *c, int64_t bound)
{
	const int64_t *at =
		bsearch(&bound, c->bounds, c->num_bounds, sizeof(bound), compare_bounds);

	return (uint32_t)(at - c->bounds);
}

/* Starts an empty tree whose leaves lie between the bounds of these accesses. */
static bool plant(struct checker *c, uint32_t first, uint32_t end)
{
	uint32_t count = 0;

	if (!array_reserve(c->bounds, c->max_bounds, 2 * (end - first)) || !c->bounds)
		return false;
	for (uint32_t i = first; i < end; i++) {
		c->bounds[count++] = c->accesses[i].begin;
		c->bounds[count++] = end_of(c, i);
	}
	qsort(c->bounds, count, sizeof(*c->bounds), compare_bounds);
	c->num_bounds = 1;
	for (uint32_t i = 1; i < count; i++) {
		if (c->bounds[i] != c->bounds[c->num_bounds - 1])
			c->bounds[c->num_bounds++] = c->bounds[i];
	}

	if (!array_reserve(c->nodes, c->max_nodes, 2 * c->num_bounds) ||
	    !array_reserve(c->entries, c->max_entries, 1))
		return false;
	memset(c->nodes, 0, 2 * c->num_bounds * sizeof(*c->nodes));
	c->entries[0] = (struct entry){ 0 };
	c->num_entries = 1;
	return true;
}

static int check_buffer(struct checker *c, uint32_t buffer)
{
	uint32_t first = c->first[buffer], end = c->first[buffer + 1];
	bool written = false;
	struct span root;

	for (uint32_t i = first; i < end; i++)
		written |= c->accesses[i].use != READ;
	if (!written || end - first == 1)
		return 0;
	if (!plant(c, first, end))
		return -FI_ENOMEM;
	root = (struct span){ 0, 0, c->num_bounds - 1 };

	for (c->current = first; c->current < end && !faults_full(c->faults); c->current++) {
		c->low = index_of(c, c->accesses[c->current].begin);
		c->high = index_of(c, end_of(c, c->current));
		for (enum use use = 0; use < NUM_USES; use++) {
			if (!conflicts(c, use) || is_ordered(c, root, use))
				continue;
			if (c->racy) {
				c->racy[buffer] = true;
				return 0;
			}
			report(c, buffer);
			break;
		}
		if (!insert(c, root))
			return -FI_ENOMEM;
	}
	return 0;
}

static void note(struct checker *c, uint32_t op, struct fisched_place place, enum use use)
{
	if (!place.buffer)
		return;
	if (c->accesses)
		c->accesses[--c->first[place.buffer]] = (struct access){ place.offset, op, use };
	else
		c->first[place.buffer]++;
}

/* Counts the accesses to each buffer or, once there is room for them, lists them. */
static void note_all(struct checker *c)
{
	for (uint32_t i = c->job->num_ops; i--;) {
		uint32_t index = c->matching->order[i];
		const struct fisched_op *op = &c->job->ops[index].op;
		bool recv = op->kind == FISCHED_RECV;
		bool reduced = recv && c->job->ops[c->matching->partner[index]].op.flags;
		bool apart = op->left.buffer && (op->left.buffer != op->dst.buffer ||
						 op->left.offset != op->dst.offset);

		/* A recording does not know when a write took place, or even that it did. */
		if (!op->len || (op->kind == FISCHED_COPY && !op->src.buffer))
			continue;
		note(c, index, op->dst, reduced && !apart ? ACCUMULATE : WRITE);
		note(c, index, op->src, READ);
		if (apart && (reduced || !recv))
			note(c, index, op->left, READ);
	}
}

int find_races(struct faults *faults, bool *racy)
{
	struct checker c = { .faults = faults, .job = faults->job, .matching = faults->matching };
	uint32_t buffers = c.job->num_buffers + 1;
	int ret = -FI_ENOMEM;

	c.racy = racy;
	if (!array_new(c.first, buffers))
		return ret;
	note_all(&c);
	array_sum_up(c.first, buffers);
	if (array_new(c.accesses, c.first[buffers])) {
		note_all(&c);
		ret = 0;
	}
	precedence_renew(c.matching->precedence);
	for (uint32_t b = 1; b < buffers && !ret && !faults_full(faults); b++)
		ret = check_buffer(&c, b);
	precedence_renew(c.matching->precedence);
	free(c.first);
	free(c.accesses);
	free(c.bounds);
	free(c.nodes);
	free(c.entries);
	return ret;
}
