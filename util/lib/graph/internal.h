/* A graph's arrays, for the rest of libfisched to read.  Only graph.c fills them. */
#ifndef FISCHED_GRAPH_INTERNAL_H
#define FISCHED_GRAPH_INTERNAL_H

#include <fisched/graph.h>

/* The limits of a schedule in fi_ofi_sched(7). */
#define FISCHED_MAX_OPS (1U << 24)
#define FISCHED_MAX_EDGES (1U << 26)
#define FISCHED_MAX_BUFFERS (1U << 26)

/* Every operation is valid, with zero in the fields that it does not use. */
struct fisched_graph {
	struct fisched_op *ops;
	struct fi_sched_edge *edges;
	struct fisched_buffer_info *buffers; /* by id - 1 */
	uint32_t num_ops, ops_room;
	uint32_t num_edges, edges_room;
	uint32_t num_buffers, buffers_room;
	/* The first so many finish even if every send waits for its receive. */
	uint32_t collective_ops;
	int error;
};

#endif
