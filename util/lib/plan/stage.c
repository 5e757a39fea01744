/*
 * A stream is the transfers with layouts that follow each other, one way, with one peer.  They take
 * turns at a few stages, which stay in the cache while they are packed, sent and unpacked.
 */
#include "util/lib/plan/stage.h"

#include <sys/param.h>

#include "util/lib/base/strided.h"

#define STAGES 4
/* Below this, packing is quicker than iovecs. */
#define MIN_IOVEC_LEN 1024

struct stage {
	uint32_t buffer;
	uint32_t freed_by; /* the operation after which it may be filled again */
};

struct stream {
	struct stage stages[STAGES];
	uint32_t num_staged;
	uint32_t last_send;
	bool is_single;
};

struct caller_copy {
	struct fisched_op op;
	struct graph_detail *detail;
};

struct lowering {
	struct fisched_graph *graph;
	size_t iov_limit;
	ARRAY_OF(struct caller_copy) copies; /* held back, to follow all commands */
};

static bool fits_iovecs(const struct lowering *lowering, const struct graph_detail *detail)
{
	const struct fisched_graph *graph = lowering->graph;
	size_t count = 0;

	for (uint32_t i = 0; i < detail->layout.count; i++)
		count += graph->extras->blocks.items[detail->layout.first + i].count;
	return count <= (graph->ops[detail->op].len < MIN_IOVEC_LEN ? 1 : lowering->iov_limit);
}

/* Points the transfer at the buffer, and returns the copy that takes over its layout. */
static struct fisched_op split(struct fisched_op *transfer, uint32_t buffer)
{
	struct fisched_op copy = { FISCHED_COPY, transfer->flags & GRAPH_OP_LAYOUT,
				   .len = transfer->len, .dst = transfer->dst,
				   .src = transfer->src };

	if (transfer->kind == FISCHED_SEND)
		transfer->src = copy.dst = (struct fisched_place){ buffer, 0 };
	else
		transfer->dst = copy.src = (struct fisched_place){ buffer, 0 };
	transfer->flags &= ~GRAPH_OP_LAYOUT;
	return copy;
}

static void add_staged(struct lowering *lowering, struct stream *stream,
		       struct graph_detail *detail)
{
	struct fisched_graph *graph = lowering->graph;
	struct stage *stage = &stream->stages[stream->num_staged % STAGES];
	uint32_t transfer = detail->op;
	bool sends = graph->ops[transfer].kind == FISCHED_SEND;
	struct fisched_op copy;

	if (stream->num_staged < STAGES)
		*stage = (struct stage){ (uint32_t)fisched_graph_add_buffer(graph,
									    FISCHED_BUFFER_SCRATCH),
					 GRAPH_NONE };
	copy = split(&graph->ops[transfer], stage->buffer);
	if (sends ? !stream->num_staged : stream->is_single) {
		if (!array_append(&lowering->copies, (struct caller_copy){ copy, detail }))
			graph->error = -FI_ENOMEM;
	} else if (sends) {
		detail->op = (uint32_t)graph_append(graph, &copy);
		graph_edge(graph, stage->freed_by, detail->op, 0);
		graph_edge(graph, stream->last_send, detail->op, FI_SCHED_EDGE_STARTED);
		graph_edge(graph, detail->op, transfer, 0);
	} else {
		detail->op = (uint32_t)graph_append(graph, &copy);
		graph_edge(graph, stage->freed_by, transfer, 0);
		stage->freed_by = graph_edge(graph, transfer, detail->op, 0);
	}
	if (sends)
		stage->freed_by = stream->last_send = transfer;
	stream->num_staged++;
}

static bool same_stream(const struct fisched_op *first, const struct fisched_op *op)
{
	return op->flags & GRAPH_OP_LAYOUT && op->kind == first->kind && op->peer == first->peer;
}

/* Returns how many of the graph's details, from `first` on, the stream has. */
static uint32_t stream_length(const struct fisched_graph *graph, uint32_t first)
{
	const struct graph_detail *details = graph->extras->details.items;
	uint32_t end = first;

	while (end < graph->extras->details.count &&
	       same_stream(&graph->ops[details[first].op], &graph->ops[details[end].op]))
		end++;
	return end - first;
}

void plan_stage(struct fisched_graph *graph, size_t iov_limit)
{
	struct lowering lowering = { graph, .iov_limit = MIN(iov_limit, PLAN_MAX_IOVECS) };
	struct graph_extras *extras = graph->extras;

	if (!extras)
		return;
	for (uint32_t first = 0; first < extras->details.count && !graph->error;) {
		uint32_t length = stream_length(graph, first);
		struct stream stream = { .is_single = length == 1 };

		for (uint32_t i = first; i < first + length && !graph->error; i++) {
			if (!fits_iovecs(&lowering, &extras->details.items[i]))
				add_staged(&lowering, &stream, &extras->details.items[i]);
		}
		first += MAX(length, 1);
	}
	array_for_each (copy, &lowering.copies)
		copy->detail->op = (uint32_t)graph_append(graph, &copy->op);
	extras->caller_ops = lowering.copies.count;
	array_free(&lowering.copies);
}

/* A stage and the memory of a layout have addresses from the start. */
static uintptr_t start_of(const struct plan_step *step, const struct fisched_place *place)
{
	return step->plan->buffers[place->buffer].base + (uintptr_t)place->offset;
}

/* Each loop works on a copy of the blocks, which its stores cannot alias. */
static void pack(const struct plan_step *step)
{
	const struct graph_blocks *end, *next = plan_layout(step, &end);
	uintptr_t from = start_of(step, &step->op.src);
	char *to = (char *)start_of(step, &step->op.dst);

	while (next != end) {
		struct graph_blocks blocks = *next++;

		strided_copy(to, blocks.len, (const char *)(from + blocks.offset), blocks.stride,
			     blocks.len, blocks.count);
		to += blocks.len * blocks.count;
	}
}

static void unpack(const struct plan_step *step)
{
	const struct graph_blocks *end, *next = plan_layout(step, &end);
	uintptr_t to = start_of(step, &step->op.dst);
	const char *from = (const char *)start_of(step, &step->op.src);

	while (next != end) {
		struct graph_blocks blocks = *next++;

		strided_copy((char *)(to + blocks.offset), blocks.stride, from, blocks.len,
			     blocks.len, blocks.count);
		from += blocks.len * blocks.count;
	}
}

int plan_copy_layout(struct fi_context *command, void *arg)
{
	const struct plan_step *step = arg;

	(void)command;
	(step->op.flags & GRAPH_OP_GATHER ? pack : unpack)(step);
	return 0;
}
