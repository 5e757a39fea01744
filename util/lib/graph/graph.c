/* Builds graphs.  Everything is checked on the way in, so that no reader has to. */
#include <stdbool.h>
#include <stdlib.h>

#include "util/lib/base/log.h"
#include "util/lib/graph/extras.h"

/* What each kind of operation may have. */
static const struct kind {
	uint32_t flags;
	bool peer, dst, src, left;
} kinds[] = {
	[FISCHED_NOOP] = { 0 },
	[FISCHED_SEND] = { .flags = FISCHED_OP_REDUCING, .peer = true, .src = true },
	[FISCHED_RECV] = { .flags = FISCHED_OP_ANY_TAG, .peer = true, .dst = true, .left = true },
	[FISCHED_COPY] = { .dst = true, .src = true },
	[FISCHED_REDUCE] = { .flags = FISCHED_OP_USER, .dst = true, .src = true, .left = true },
	[FISCHED_CALC] = { 0 },
};

#define fail(graph, err, ...) ((graph)->error = fisched_refuse(err, __VA_ARGS__))

int fisched_graph_create(struct fisched_graph **graph)
{
	*graph = calloc(1, sizeof(**graph));
	return *graph ? 0 : -FI_ENOMEM;
}

void graph_clear(struct fisched_graph *graph)
{
	if (graph->extras) {
		free(graph->extras->details.items);
		free(graph->extras->blocks.items);
		free(graph->extras);
	}
	free(graph->ops);
	free(graph->edges);
	free(graph->buffers);
	*graph = (struct fisched_graph){ 0 };
}

void fisched_graph_free(struct fisched_graph *graph)
{
	if (graph)
		graph_clear(graph);
	free(graph);
}

static int refuse_more(struct fisched_graph *graph, uint32_t count, uint32_t limit,
		       const char *what)
{
	if (count == limit)
		return fail(graph, FI_E2BIG, "a graph holds at most %u %s", limit, what);
	return fail(graph, FI_ENOMEM, "no memory for more than %u %s", count, what);
}

/* Makes room for one more of the graph's buffers, ops or edges.  Returns 0 or the graph's error. */
#define make_room(graph, array, limit, what)                                                    \
	((graph)->num_##array < (limit) && array_reserve((graph)->array, (graph)->array##_room, \
							 (graph)->num_##array + 1) ?            \
		 0 :                                                                            \
		 refuse_more(graph, (graph)->num_##array, limit, what))

int fisched_graph_add_buffer(struct fisched_graph *graph, uint32_t flags)
{
	if (graph->error)
		return graph->error;
	if (flags & ~FISCHED_BUFFER_SCRATCH)
		return fail(graph, FI_EINVAL, "unknown flags %#x of a buffer", flags);
	if (make_room(graph, buffers, FISCHED_MAX_BUFFERS, "buffers"))
		return graph->error;
	graph->buffers[graph->num_buffers] = (struct fisched_buffer_info){ .flags = flags };
	return (int)++graph->num_buffers;
}

/* Copies a place that the operation uses, if it has a buffer.  False if it is not valid. */
static bool take_place(const struct fisched_graph *graph, struct fisched_place *to,
		       const struct fisched_place *from, uint64_t len)
{
	if (from->buffer == FISCHED_NO_BUFFER)
		return true;
	to->buffer = from->buffer;
	to->offset = from->offset;
	return from->buffer <= graph->num_buffers && from->offset <= INT64_MAX - (int64_t)len;
}

/* Fills op with the fields of given that its kind uses.  Returns what is wrong, or NULL. */
static const char *take_op(const struct fisched_graph *graph, struct fisched_op *op,
			   const struct fisched_op *given)
{
	const struct kind *kind;

	if ((unsigned int)given->kind >= sizeof(kinds) / sizeof(*kinds))
		return "its kind is unknown";
	kind = &kinds[given->kind];
	if (given->flags & ~kind->flags)
		return "it has a flag that its kind does not take";

	op->kind = given->kind;
	op->flags = given->flags;
	if (op->kind != FISCHED_NOOP)
		op->len = given->len;
	if (op->len > INT64_MAX)
		return "its length is 2^63 or more";
	if (kind->peer) {
		op->peer = given->peer;
		op->tag = op->flags & FISCHED_OP_ANY_TAG ? 0 : given->tag;
	}
	if (op->kind == FISCHED_SEND && op->peer == FISCHED_ANY_RANK)
		return "a send needs one peer";

	if ((op->flags & FISCHED_OP_REDUCING) || (op->kind == FISCHED_REDUCE && !op->flags)) {
		op->datatype = given->datatype;
		op->op = given->op;
		if ((unsigned int)op->datatype > FI_SCHED_BFLOAT16 ||
		    (unsigned int)op->op > FI_BXOR)
			return "its datatype or op is none that can be reduced";
	}

	if ((kind->dst && !take_place(graph, &op->dst, &given->dst, op->len)) ||
	    (kind->src && !take_place(graph, &op->src, &given->src, op->len)) ||
	    (kind->left && !take_place(graph, &op->left, &given->left, op->len)))
		return "a buffer is not declared, or an offset and the length overflow";
	if (kind->dst && kind->src && op->len && (!op->dst.buffer || !op->src.buffer))
		return "a copy or a reduce needs its buffers";
	return NULL;
}

static void touch(struct fisched_graph *graph, const struct fisched_place *place, uint64_t len)
{
	struct fisched_buffer_info *buffer;
	int64_t end = place->offset + (int64_t)len;
	bool first;

	if (place->buffer == FISCHED_NO_BUFFER || !len)
		return;
	buffer = &graph->buffers[place->buffer - 1];
	first = buffer->begin == buffer->end;
	if (first || place->offset < buffer->begin)
		buffer->begin = place->offset;
	if (first || end > buffer->end)
		buffer->end = end;
}

int graph_append(struct fisched_graph *graph, const struct fisched_op *op)
{
	if (graph->error || make_room(graph, ops, FISCHED_MAX_OPS, "operations"))
		return graph->error;
	graph->ops[graph->num_ops] = *op;
	touch(graph, &op->dst, op->len);
	touch(graph, &op->src, op->len);
	touch(graph, &op->left, op->len);
	return (int)graph->num_ops++;
}

int fisched_graph_add_op(struct fisched_graph *graph, const struct fisched_op *op)
{
	struct fisched_op taken = { 0 };
	const char *wrong;

	if (graph->error)
		return graph->error;
	wrong = take_op(graph, &taken, op);
	if (wrong)
		return fail(graph, FI_EINVAL, "operation %u: %s", graph->num_ops, wrong);
	return graph_append(graph, &taken);
}

int fisched_graph_add_edge(struct fisched_graph *graph, uint32_t before, uint32_t after,
			   uint32_t flags)
{
	if (graph->error)
		return graph->error;
	if (flags & ~FI_SCHED_EDGE_STARTED)
		return fail(graph, FI_EINVAL, "unknown flags %#x of an edge", flags);
	if (before >= graph->num_ops || after >= graph->num_ops)
		return fail(graph, FI_EINVAL, "an edge from %u to %u, with only %u operations",
			    before, after, graph->num_ops);
	if (make_room(graph, edges, FISCHED_MAX_EDGES, "edges"))
		return graph->error;
	graph->edges[graph->num_edges] = (struct fi_sched_edge){ before, after, flags };
	return (int)graph->num_edges++;
}

int fisched_graph_error(const struct fisched_graph *graph)
{
	return graph->error;
}

uint32_t fisched_graph_num_buffers(const struct fisched_graph *graph)
{
	return graph->num_buffers;
}

uint32_t fisched_graph_num_ops(const struct fisched_graph *graph)
{
	return graph->num_ops;
}

uint32_t fisched_graph_num_edges(const struct fisched_graph *graph)
{
	return graph->num_edges;
}

int fisched_graph_get_buffer(const struct fisched_graph *graph, uint32_t id,
			     struct fisched_buffer_info *info)
{
	if (id == FISCHED_NO_BUFFER || id > graph->num_buffers)
		return fisched_refuse(FI_EINVAL, "the graph has no buffer %u", id);
	*info = graph->buffers[id - 1];
	return 0;
}

int fisched_graph_get_op(const struct fisched_graph *graph, uint32_t index, struct fisched_op *op)
{
	if (index >= graph->num_ops)
		return fisched_refuse(FI_EINVAL, "the graph has no operation %u", index);
	*op = graph->ops[index];
	return 0;
}

int fisched_graph_get_edge(const struct fisched_graph *graph, uint32_t index,
			   struct fi_sched_edge *edge)
{
	if (index >= graph->num_edges)
		return fisched_refuse(FI_EINVAL, "the graph has no edge %u", index);
	*edge = graph->edges[index];
	return 0;
}
