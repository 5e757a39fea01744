#include "util/lib/graph/extras.h"

/* A dynamic pattern builds a small graph for each exchange, and cannot afford to grow it often. */
#define FIRST_ROOM 7

/* Returns whether the graph is still whole. */
static bool allocated(struct fisched_graph *graph, bool ok)
{
	if (!ok && !graph->error)
		graph->error = -FI_ENOMEM;
	return !graph->error;
}

static void make_extras(struct fisched_graph *graph)
{
	struct graph_extras *extras = graph->extras = malloc(sizeof(*extras));

	if (extras)
		*extras = (struct graph_extras){ .memory = fisched_graph_add_buffer(graph, 0) };
	allocated(graph,
		  extras && array_reserve(graph->ops, graph->ops_room, FIRST_ROOM) &&
			  array_reserve(graph->edges, graph->edges_room, FIRST_ROOM) &&
			  array_reserve(extras->details.items, extras->details.room, FIRST_ROOM) &&
			  array_reserve(extras->blocks.items, extras->blocks.room, FIRST_ROOM));
}

static bool has_extras(struct fisched_graph *graph)
{
	if (!graph->extras)
		make_extras(graph);
	return graph->extras && !graph->error;
}

static uint32_t add(struct fisched_graph *graph, struct fisched_op op, const void *buf,
		    struct graph_detail *detail)
{
	if (!has_extras(graph))
		return GRAPH_NONE;
	if (op.kind != GRAPH_CALL)
		*(op.kind == FISCHED_SEND ? &op.src : &op.dst) =
			(struct fisched_place){ graph->extras->memory, (intptr_t)buf };
	if (detail) {
		detail->op = graph->num_ops;
		allocated(graph, array_append(&graph->extras->details, *detail));
	}
	return (uint32_t)graph_append(graph, &op);
}

uint32_t graph_send(struct fisched_graph *graph, uint32_t peer, uint64_t tag, const void *buf,
		    size_t len)
{
	struct fisched_op op = { FISCHED_SEND, .peer = peer, .tag = tag, .len = len };

	return add(graph, op, buf, NULL);
}

uint32_t graph_recv(struct fisched_graph *graph, uint32_t peer, uint64_t tag, void *buf, size_t len)
{
	struct fisched_op op = { FISCHED_RECV, .peer = peer, .tag = tag, .len = len };

	return add(graph, op, buf, NULL);
}

uint32_t graph_recv_masked(struct fisched_graph *graph, uint32_t peer, uint64_t tag,
			   uint64_t ignore)
{
	struct fisched_op op = { FISCHED_RECV, GRAPH_OP_MASKED, .peer = peer, .tag = tag };

	return add(graph, op, NULL, &(struct graph_detail){ .ignore = ignore });
}

uint32_t graph_transfer_layout(struct fisched_graph *graph, struct fisched_op op,
			       const struct fi_sched_blocks *layout, size_t count)
{
	struct graph_extras *extras;
	struct graph_detail detail;

	if (!has_extras(graph))
		return GRAPH_NONE;
	extras = graph->extras;
	detail = (struct graph_detail){ .layout.first = extras->blocks.count };
	for (size_t i = 0; i < count; i++) {
		op.len += layout[i].len * layout[i].count;
		if (!allocated(graph,
			       blocks_append(&extras->blocks, detail.layout.first, layout[i])))
			return GRAPH_NONE;
	}
	detail.layout.count = extras->blocks.count - detail.layout.first;
	if (detail.layout.count == 1 && array_end(&extras->blocks)[-1].count == 1)
		return add(graph, op, (void *)extras->blocks.items[--extras->blocks.count].offset,
			   NULL);
	op.flags |= GRAPH_OP_LAYOUT;
	return add(graph, op, NULL, &detail);
}

uint32_t graph_read(struct fisched_graph *graph, uint32_t peer, void *buf,
		    const struct fi_rma_iov *remote)
{
	struct fisched_op op = { GRAPH_READ, .peer = peer, .len = remote->len };

	return add(graph, op, buf,
		   &(struct graph_detail){ .remote = { remote->addr, remote->key } });
}

uint32_t graph_call(struct fisched_graph *graph, fi_sched_call_fn fn, void *arg)
{
	return add(graph, (struct fisched_op){ .kind = GRAPH_CALL }, NULL,
		   &(struct graph_detail){ .call = { fn, arg } });
}

uint32_t graph_edge(struct fisched_graph *graph, uint32_t before, uint32_t after, uint32_t flags)
{
	if (before != GRAPH_NONE)
		fisched_graph_add_edge(graph, before, after, flags);
	return after;
}
