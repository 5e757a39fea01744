/* A buffer is a treap of the offsets at which its value changes. */
#include "util/analysis/detect/spans.h"
#include "util/lib/base/array.h"

#define MAX_SPANS (1U << 24)

/* One operation can touch any number of ranges, so a small job could otherwise take hours. */
#define BASE_LOOKUPS (UINT64_C(1) << 26)
#define LOOKUPS_PER_OP 64

struct span {
	int64_t begin;
	int64_t shift;
	uint32_t term;
	uint32_t priority;
	uint32_t child[2];
};

int spans_init(struct spans *spans, const struct fisched_job *job)
{
	*spans = (struct spans){
		.roots = calloc(job->num_buffers + 1UL, sizeof(*spans->roots)),
		.num_nodes = 1,
		.lookups_left = BASE_LOOKUPS + (uint64_t)LOOKUPS_PER_OP * job->num_ops,
	};
	return spans->roots ? 0 : -FI_ENOMEM;
}

void spans_free(struct spans *spans)
{
	free(spans->roots);
	free(spans->nodes);
}

/* The span that holds the offset, or 0. */
static uint32_t find(const struct spans *spans, uint32_t buffer, int64_t at, int64_t *end)
{
	uint32_t found = 0;

	for (uint32_t i = spans->roots[buffer]; i;) {
		const struct span *node = &spans->nodes[i];

		if (node->begin <= at)
			found = i;
		else if (node->begin < *end)
			*end = node->begin;
		i = node->child[node->begin <= at];
	}
	return found;
}

struct value spans_get(struct spans *spans, uint32_t buffer, int64_t at, int64_t *end)
{
	uint32_t i;

	if (!spans->error && !spans->lookups_left--)
		spans->error = -FI_E2BIG;
	i = spans->error ? 0 : find(spans, buffer, at, end);
	if (!i)
		return (struct value){ 0 };
	return (struct value){ spans->nodes[i].term, spans->nodes[i].shift };
}

static uint32_t new_node(struct spans *spans)
{
	uint32_t i = spans->spare;

	if (i) {
		spans->spare = spans->nodes[i].child[0];
		return i;
	}
	if (spans->num_nodes == MAX_SPANS)
		spans->error = -FI_E2BIG;
	else if (!array_reserve(spans->nodes, spans->max_nodes, spans->num_nodes + 1))
		spans->error = -FI_ENOMEM;
	return spans->error ? 0 : spans->num_nodes++;
}

/* Makes a span start at the offset, with no change of value, and returns it. */
static uint32_t cut(struct spans *spans, uint32_t buffer, int64_t at)
{
	int64_t end = at;
	uint32_t old = find(spans, buffer, at, &end), *arc = &spans->roots[buffer], *sides[2], i;
	struct span *nodes;

	if (old && spans->nodes[old].begin == at)
		return old;
	i = new_node(spans);
	if (!i)
		return 0;
	nodes = spans->nodes;
	nodes[i] = old ? nodes[old] : (struct span){ 0 };
	nodes[i].begin = at;
	nodes[i].priority = i * 0x9e3779b1U;
	nodes[i].priority = (nodes[i].priority ^ nodes[i].priority >> 15) * 0x85ebca6bU;

	while (*arc && nodes[*arc].priority > nodes[i].priority)
		arc = &nodes[*arc].child[nodes[*arc].begin < at];
	sides[0] = &nodes[i].child[0];
	sides[1] = &nodes[i].child[1];
	for (uint32_t rest = *arc; rest;) {
		bool after = nodes[rest].begin > at;

		*sides[after] = rest;
		sides[after] = &nodes[rest].child[!after];
		rest = *sides[after];
	}
	*sides[0] = *sides[1] = 0;
	*arc = i;
	return i;
}

/* Removes one span that starts strictly between the offsets, if there is any. */
static bool remove_one(struct spans *spans, uint32_t buffer, int64_t begin, int64_t end)
{
	struct span *nodes = spans->nodes;
	uint32_t *arc = &spans->roots[buffer], sides[2];

	while (*arc && (nodes[*arc].begin <= begin || nodes[*arc].begin >= end))
		arc = &nodes[*arc].child[nodes[*arc].begin <= begin];
	if (!*arc)
		return false;
	sides[0] = nodes[*arc].child[0];
	sides[1] = nodes[*arc].child[1];
	nodes[*arc].child[0] = spans->spare;
	spans->spare = *arc;
	while (sides[0] && sides[1]) {
		bool top = nodes[sides[1]].priority > nodes[sides[0]].priority;

		*arc = sides[top];
		arc = &nodes[*arc].child[!top];
		sides[top] = *arc;
	}
	*arc = sides[0] | sides[1];
	return true;
}

void spans_set(struct spans *spans, uint32_t buffer, int64_t begin, int64_t end, struct value value)
{
	uint32_t i = !spans->error && cut(spans, buffer, end) ? cut(spans, buffer, begin) : 0;

	if (!i)
		return;
	spans->nodes[i].term = value.term;
	spans->nodes[i].shift = value.shift;
	while (remove_one(spans, buffer, begin, end))
		;
}
