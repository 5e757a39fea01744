/*
 * Reachability among events, with memory in proportion to the job.
 *
 * Labels settle most questions at once.  An ancestor in a spanning forest does
 * precede: one forest follows the edges of each rank, and one follows the data
 * across ranks.  An event that is later in some topological order does not: two
 * of those orders take branches in opposite turns, which tells parallel chains
 * apart.  The rest is a search from both ends, which the same labels cut short.
 */
#include "util/analysis/check/precedence.h"
#include "util/lib/base/array.h"

#define LOCAL_STEPS 1024
#define FREE_STEPS 256
#define BASE_ALLOWANCE (INT64_C(1) << 26)
#define ALLOWANCE_PER_EVENT 32
#define FORK_CANDIDATES 32

enum {
	FORWARD,
	BACKWARD
};
enum {
	BY_RANK,
	BY_DATA,
	NUM_FORESTS
};
enum {
	AS_RUN,
	LAST_FIRST,
	FIRST_FIRST,
	NUM_ORDERS
};

struct labels {
	uint32_t order[NUM_ORDERS];
	struct {
		uint32_t first, size;
	} subtree[NUM_FORESTS];
	uint32_t visit; /* of the last search that came here, plus its direction */
};

/* One direction of the graph, and of a breadth-first search. */
struct side {
	uint32_t *first, *arcs;
	uint32_t *queue;
	uint32_t head, tail, at, end;
};

struct precedence {
	uint32_t num_events;
	struct labels *labels;
	struct side sides[2];
	uint32_t visit;
	int64_t allowance;
};

static void link_events(struct precedence *p, uint32_t a, uint32_t b, bool fill)
{
	struct side *succs = &p->sides[FORWARD], *preds = &p->sides[BACKWARD];

	if (fill) {
		succs->arcs[--succs->first[a]] = b;
		preds->arcs[--preds->first[b]] = a;
	} else {
		succs->first[a]++;
		preds->first[b]++;
	}
}

static void link_all(struct precedence *p, const struct fisched_job *job, const uint32_t *partner,
		     bool fill)
{
	for (uint32_t i = job->num_ops; i--;) {
		link_events(p, START(i), DONE(i), fill);
		if (job->ops[i].op.kind == FISCHED_RECV && partner[i] != JOB_NONE)
			link_events(p, START(partner[i]), DONE(i), fill);
		job_foreach (arc, &job->preds, i)
			link_events(p, event_of(arc), START(i), fill);
	}
}

static uint32_t choose_parent(const struct precedence *p, uint32_t event, int forest)
{
	const struct side *preds = &p->sides[BACKWARD];
	uint32_t parent = JOB_NONE;
	uint64_t best = 0;

	for (uint32_t i = preds->first[event]; i < preds->first[event + 1]; i++) {
		uint32_t pred = preds->arcs[i];
		bool own = pred / 2 == event / 2, done = pred & 1;
		/* Only the end of a receive has two events before it and is no start. */
		bool brings_data = done ? preds->first[pred + 1] - preds->first[pred] > 1 :
					  (event & 1) && !own;
		bool suits = forest == BY_DATA ? brings_data : own;
		uint64_t merit = ((uint64_t)suits << 32 | p->labels[pred].order[AS_RUN]) + 1;

		if (merit > best) {
			best = merit;
			parent = pred;
		}
	}
	return parent;
}

/* Numbers the forest so that each subtree is a range that starts with its root. */
static void label_forest(struct precedence *p, const uint32_t *events, int forest)
{
	uint32_t *parent = p->sides[FORWARD].queue, *unused = p->sides[BACKWARD].queue;
	uint32_t roots = 0;

	for (uint32_t e = 0; e < p->num_events; e++)
		parent[e] = choose_parent(p, e, forest);
	for (uint32_t i = p->num_events; i--;) {
		uint32_t e = events[i], size = ++p->labels[e].subtree[forest].size;

		if (parent[e] != JOB_NONE)
			p->labels[parent[e]].subtree[forest].size += size;
	}
	for (uint32_t i = 0; i < p->num_events; i++) {
		uint32_t e = events[i];
		uint32_t *from = parent[e] == JOB_NONE ? &roots : &unused[parent[e]];

		p->labels[e].subtree[forest].first = *from;
		unused[e] = *from + 1;
		*from += p->labels[e].subtree[forest].size;
	}
}

/* A topological order that follows each branch as far as it can before the next. */
static void label_order(struct precedence *p, int order)
{
	const struct side *succs = &p->sides[FORWARD], *preds = &p->sides[BACKWARD];
	uint32_t *stack = succs->queue, *pending = preds->queue;
	uint32_t depth = 0;

	for (uint32_t i = 0; i < p->num_events; i++) {
		uint32_t e = order == LAST_FIRST ? i : p->num_events - 1 - i;

		pending[e] = preds->first[e + 1] - preds->first[e];
		if (!pending[e])
			stack[depth++] = e;
	}
	for (uint32_t position = 0; depth; position++) {
		uint32_t e = stack[--depth], first = succs->first[e], end = succs->first[e + 1];

		p->labels[e].order[order] = position;
		for (uint32_t i = first; i < end; i++) {
			uint32_t next = succs->arcs[order == LAST_FIRST ? i : first + end - 1 - i];

			if (!--pending[next])
				stack[depth++] = next;
		}
	}
}

int precedence_create(const struct fisched_job *job, const uint32_t *partner,
		      const uint32_t *events, struct precedence **precedence)
{
	struct precedence *p = *precedence = calloc(1, sizeof(*p));
	uint32_t count = 2 * job->num_ops;

	if (!p || !array_new(p->labels, count))
		return -FI_ENOMEM;
	for (struct side *side = p->sides; side < p->sides + countof(p->sides); side++) {
		if (!array_new(side->first, count) || !array_new(side->queue, count) ||
		    !array_new(side->arcs, count + job->num_edges))
			return -FI_ENOMEM;
	}
	p->num_events = count;
	link_all(p, job, partner, false);
	array_sum_up(p->sides[FORWARD].first, count);
	array_sum_up(p->sides[BACKWARD].first, count);
	link_all(p, job, partner, true);

	for (uint32_t i = 0; i < count; i++)
		p->labels[events[i]].order[AS_RUN] = i;
	label_order(p, LAST_FIRST);
	label_order(p, FIRST_FIRST);
	label_forest(p, events, BY_RANK);
	label_forest(p, events, BY_DATA);
	precedence_renew(p);
	return 0;
}

void precedence_free(struct precedence *p)
{
	if (!p)
		return;
	for (struct side *side = p->sides; side < p->sides + countof(p->sides); side++) {
		free(side->first);
		free(side->arcs);
		free(side->queue);
	}
	free(p->labels);
	free(p);
}

void precedence_renew(struct precedence *p)
{
	p->allowance = BASE_ALLOWANCE + (int64_t)p->num_events * ALLOWANCE_PER_EVENT;
}

bool precedence_spent(const struct precedence *p)
{
	return p->allowance <= 0;
}

enum verdict {
	NO,
	MAYBE,
	YES
};

static enum verdict by_labels(const struct precedence *p, uint32_t a, uint32_t b)
{
	const struct labels *from = &p->labels[a], *to = &p->labels[b];

	for (int i = 0; i < NUM_ORDERS; i++) {
		if (from->order[i] > to->order[i])
			return NO;
	}
	for (int i = 0; i < NUM_FORESTS; i++) {
		if (to->subtree[i].first - from->subtree[i].first < from->subtree[i].size)
			return YES;
	}
	return MAYBE;
}

static enum verdict either_by_labels(const struct precedence *p, const uint32_t *a, uint32_t b)
{
	enum verdict first = by_labels(p, a[0], b), second = by_labels(p, a[1], b);

	return first > second ? first : second;
}

static void enqueue(struct precedence *p, int direction, uint32_t event)
{
	p->labels[event].visit = p->visit + (uint32_t)direction;
	p->sides[direction].queue[p->sides[direction].tail++] = event;
}

/* Every other arc ends at a start, or stays within one operation. */
static bool is_message(uint32_t from, uint32_t to, int direction)
{
	return ((direction == FORWARD ? to : from) & 1) && from / 2 != to / 2;
}

/* Follows one arc.  A side that has none left proves that there is no path. */
static enum verdict step(struct precedence *p, int direction, const uint32_t *a, uint32_t b,
			 bool local)
{
	struct side *side = &p->sides[direction];
	enum verdict verdict;
	uint32_t event;

	while (side->at == side->end) {
		if (side->head == side->tail)
			return NO;
		event = side->queue[side->head++];
		side->at = side->first[event];
		side->end = side->first[event + 1];
	}
	event = side->arcs[side->at++];
	if (local && is_message(side->queue[side->head - 1], event, direction))
		return MAYBE;
	if (p->labels[event].visit >= p->visit)
		return p->labels[event].visit == p->visit + (uint32_t)direction ? MAYBE : YES;
	verdict = direction == FORWARD ? by_labels(p, event, b) : either_by_labels(p, a, event);
	if (verdict == MAYBE)
		enqueue(p, direction, event);
	return verdict == YES ? YES : MAYBE;
}

static void start_search(struct precedence *p)
{
	if (p->visit >= UINT32_MAX - 2) {
		for (uint32_t e = 0; e < p->num_events; e++)
			p->labels[e].visit = 0;
		p->visit = 0;
	}
	p->visit += 2;
	for (struct side *side = p->sides; side < p->sides + countof(p->sides); side++)
		side->head = side->tail = side->at = side->end = 0;
}

static bool search(struct precedence *p, const uint32_t *a, uint32_t b, bool local, int64_t steps)
{
	enum verdict verdict = MAYBE;

	start_search(p);
	enqueue(p, FORWARD, a[0]);
	if (a[1] != a[0] && !local)
		enqueue(p, FORWARD, a[1]);
	enqueue(p, BACKWARD, b);
	for (; verdict == MAYBE && steps; steps--, p->allowance--)
		verdict = step(p, steps & 1 ? BACKWARD : FORWARD, a, b, local);
	return verdict == YES;
}

/* A path within one rank is the usual one, and a search that may leave the rank soon fans out. */
static bool find_path(struct precedence *p, const uint32_t *a, uint32_t b, bool anywhere)
{
	enum verdict verdict = either_by_labels(p, a, b);

	if (verdict != MAYBE)
		return verdict == YES;
	return search(p, a, b, true, LOCAL_STEPS) ||
	       (anywhere &&
		search(p, a, b, false, p->allowance > FREE_STEPS ? p->allowance : FREE_STEPS));
}

bool precedes(struct precedence *p, uint32_t a, uint32_t other_a, uint32_t b)
{
	return find_path(p, (const uint32_t[]){ a, other_a }, b, true);
}

bool precedes_nearby(struct precedence *p, uint32_t a, uint32_t b)
{
	return find_path(p, (const uint32_t[]){ a, a }, b, false);
}

uint32_t precedence_fork(struct precedence *p, uint32_t a, uint32_t b)
{
	const struct side *preds = &p->sides[BACKWARD];
	uint32_t near[FORK_CANDIDATES] = { a }, count = 1;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t first = preds->first[near[i]], end = preds->first[near[i] + 1];

		if (i && precedes_nearby(p, near[i], b))
			return near[i];
		while (first < end && count < countof(near))
			near[count++] = preds->arcs[first++];
	}
	return JOB_NONE;
}
