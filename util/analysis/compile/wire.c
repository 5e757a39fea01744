/* Three counts, then the arrays of the graph as they are in memory. */
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_errno.h>

#include "util/analysis/compile/wire.h"
#include "util/lib/graph/graph.h"

struct counts {
	uint32_t buffers, ops, edges;
};

static uint64_t size_of(struct counts counts)
{
	return sizeof(counts) + (uint64_t)counts.buffers * sizeof(struct fisched_buffer_info) +
	       (uint64_t)counts.ops * sizeof(struct fisched_op) +
	       (uint64_t)counts.edges * sizeof(struct fi_sched_edge);
}

static char *put(char *at, const void *array, size_t len)
{
	return len ? mempcpy(at, array, len) : at;
}

int wire_pack(const struct fisched_graph *graph, struct bytes *bytes)
{
	struct counts counts = { graph->num_buffers, graph->num_ops, graph->num_edges };
	char *at;

	if (size_of(counts) > WIRE_MAX_BYTES)
		return -FI_E2BIG;
	at = malloc(size_of(counts));
	if (!at)
		return -FI_ENOMEM;
	*bytes = (struct bytes){ at, size_of(counts) };
	at = put(at, &counts, sizeof(counts));
	at = put(at, graph->buffers, counts.buffers * sizeof(*graph->buffers));
	at = put(at, graph->ops, counts.ops * sizeof(*graph->ops));
	put(at, graph->edges, counts.edges * sizeof(*graph->edges));
	return 0;
}

static void get(const char **at, void *item, size_t len)
{
	memcpy(item, *at, len);
	*at += len;
}

/* The graph's own calls check every index and field. */
int wire_unpack(struct bytes bytes, struct fisched_graph **graph)
{
	const char *at = bytes.data;
	struct fisched_buffer_info buffer;
	struct fi_sched_edge edge;
	struct fisched_op op;
	struct counts counts;
	int ret;

	*graph = NULL;
	if (bytes.len < sizeof(counts))
		return -FI_EINVAL;
	get(&at, &counts, sizeof(counts));
	ret = size_of(counts) == bytes.len ? fisched_graph_create(graph) : -FI_EINVAL;
	for (uint32_t i = 0; i < counts.buffers && ret >= 0; i++) {
		get(&at, &buffer, sizeof(buffer));
		ret = fisched_graph_add_buffer(*graph, buffer.flags);
	}
	for (uint32_t i = 0; i < counts.ops && ret >= 0; i++) {
		get(&at, &op, sizeof(op));
		ret = fisched_graph_add_op(*graph, &op);
	}
	for (uint32_t i = 0; i < counts.edges && ret >= 0; i++) {
		get(&at, &edge, sizeof(edge));
		ret = fisched_graph_add_edge(*graph, edge.before, edge.after, edge.flags);
	}
	if (ret >= 0)
		return 0;
	fisched_graph_free(*graph);
	*graph = NULL;
	return ret;
}
