/* A graph's arrays, for the rest of libfisched to read. */
#ifndef GRAPH_GRAPH_H
#define GRAPH_GRAPH_H

#include <stdbool.h>

#include <fisched/graph.h>

/* The limits of a schedule in fi_ofi_sched(7). */
#define FISCHED_MAX_OPS (1U << 24)
#define FISCHED_MAX_EDGES (1U << 26)
#define FISCHED_MAX_BUFFERS (1U << 26)

/* All zeros is an empty one.  Every operation is valid, with zero in its unused fields. */
struct fisched_graph {
	struct fisched_op *ops;
	struct fi_sched_edge *edges;
	struct fisched_buffer_info *buffers; /* by id - 1 */
	uint32_t num_ops, ops_room;
	uint32_t num_edges, edges_room;
	uint32_t num_buffers, buffers_room;
	/* The first so many finish even if every send waits for its receive. */
	uint32_t collective_ops;
	/* A collective of any length in this range has the same graph, in proportion. */
	uint64_t least_len, most_len;
	/* Unless 0, every offset and length is a multiple of this, which a plan can change. */
	uint64_t unit;
	bool has_padding; /* it sends scratch that nothing has written */
	int error;
	struct graph_extras *extras; /* NULL unless a call of extras.h has been made */
};

/* As fisched_graph_add_op, for an operation that is known to be valid. */
int graph_append(struct fisched_graph *graph, const struct fisched_op *op);
/* Frees what the graph holds, and leaves it empty. */
void graph_clear(struct fisched_graph *graph);

#endif
