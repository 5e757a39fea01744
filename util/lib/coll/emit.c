#include "util/lib/coll/emit.h"

/* Scratch as the graph has it: only if used, and from its first used byte on. */
struct scratch {
	uint32_t id;
	int64_t begin;
};

/* A message's tag is the number of those that went the same way before it. */
static void number_messages(struct coll_builder *b, enum fisched_op_kind kind, uint64_t *keys)
{
	struct fisched_op *ops = b->ops.items;
	size_t count = 0;

	for (size_t i = 0; i < b->ops.count; i++)
		if (ops[i].kind == kind)
			keys[count++] = (uint64_t)ops[i].peer << 32 | i;
	array_sort_keys(keys, count);
	for (size_t i = 1; i < count; i++) {
		struct fisched_op *op = &ops[(uint32_t)keys[i]];
		const struct fisched_op *previous = &ops[(uint32_t)keys[i - 1]];

		if (op->peer == previous->peer)
			op->tag = previous->tag + 1;
	}
}

static void declare(struct fisched_graph *graph, struct scratch *all, struct fisched_place place)
{
	struct scratch *scratch = &all[place.buffer];

	if (place.buffer <= FISCHED_OUTPUT)
		return;
	if (!scratch->id || place.offset < scratch->begin)
		scratch->begin = place.offset;
	if (!scratch->id)
		scratch->id = fisched_graph_add_buffer(graph, FISCHED_BUFFER_SCRATCH);
}

static struct fisched_place relocate(const struct scratch *all, struct fisched_place place)
{
	const struct scratch *scratch = &all[place.buffer];

	if (place.buffer <= FISCHED_OUTPUT)
		return place;
	return (struct fisched_place){ scratch->id, place.offset - scratch->begin };
}

static void fill(const struct coll_builder *b, struct fisched_graph *graph, struct scratch *scratch,
		 uint64_t *index)
{
	/* What becomes ready together starts in this order, so the wire is busy during a copy. */
	static const enum fisched_op_kind kinds[] = { FISCHED_NOOP, FISCHED_SEND, FISCHED_RECV,
						      FISCHED_REDUCE, FISCHED_COPY };

	fisched_graph_add_buffer(graph, 0);
	fisched_graph_add_buffer(graph, 0);
	/* Every byte of scratch is written before it is read, unless it is padding. */
	for (size_t i = 0; i < b->ops.count; i++) {
		declare(graph, scratch, b->ops.items[i].dst);
		if (b->has_padding)
			declare(graph, scratch, b->ops.items[i].src);
	}

	for (size_t k = 0; k < countof(kinds); k++) {
		for (size_t i = 0; i < b->ops.count; i++) {
			struct fisched_op op = b->ops.items[i];

			if (op.kind != kinds[k])
				continue;
			op.dst = relocate(scratch, op.dst);
			op.src = relocate(scratch, op.src);
			op.left = relocate(scratch, op.left);
			index[i] = fisched_graph_add_op(graph, &op);
		}
	}
	for (size_t i = 0; i < b->order.edges.count; i++) {
		const struct fi_sched_edge *edge = &b->order.edges.items[i];

		fisched_graph_add_edge(graph, index[edge->before], index[edge->after], 0);
	}
}

int coll_emit(struct coll_builder *b, struct fisched_graph **graph)
{
	struct scratch *scratch = coll_calloc(b, b->num_buffers + 1, sizeof(*scratch));
	uint64_t *per_op = coll_calloc(b, b->ops.count, sizeof(*per_op));
	struct fisched_graph *made = NULL;
	int ret = b->error ? b->error : fisched_graph_create(&made);

	if (!ret) {
		number_messages(b, FISCHED_SEND, per_op);
		number_messages(b, FISCHED_RECV, per_op);
		fill(b, made, scratch, per_op);
		ret = fisched_graph_error(made);
	}
	if (ret)
		fisched_graph_free(made);
	else
		*graph = made;
	free(per_op);
	free(scratch);
	return ret;
}
