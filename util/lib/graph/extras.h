/*
 * What libfisched's own graphs may have beyond <fisched/graph.h>: memory named by its address,
 * calls, RMA reads and layouts.  Such a graph is for a plan alone, and is never analysed or sent.
 *
 * The calls return the index of what they add.  A failure stays in the graph, for the plan to
 * report.  They trust their arguments.
 */
#ifndef GRAPH_EXTRAS_H
#define GRAPH_EXTRAS_H

#include <rdma/fi_rma.h>

#include "util/lib/base/blocks.h"
#include "util/lib/graph/graph.h"

/* More kinds of operation. */
#define GRAPH_CALL ((enum fisched_op_kind)(FISCHED_CALC + 1))
#define GRAPH_READ ((enum fisched_op_kind)(FISCHED_CALC + 2)) /* dst from the peer's memory */

/* More flags. */
#define GRAPH_OP_MATCH_COMPLETE (1U << 31) /* a send that is done once it is matched */
#define GRAPH_OP_MASKED (1U << 30)	   /* a receive that ignores some bits of the tag */
#define GRAPH_OP_LAYOUT (1U << 29)	   /* a transfer whose memory is a list of blocks */
#define GRAPH_OP_WHOLE (1U << 28)	   /* it moves whole buffers, however long they are */

/* In place of an operation's index. */
#define GRAPH_NONE UINT32_MAX

/* What an operation's kind or flags need, and struct fisched_op has no field for. */
struct graph_detail {
	uint32_t op;
	union {
		struct {
			fi_sched_call_fn fn;
			void *arg;
		} call;
		struct {
			uint64_t addr, key;
		} remote;
		struct {
			uint32_t first, count; /* in the graph's blocks */
		} layout;
		uint64_t ignore;
	};
};

struct graph_extras {
	ARRAY_OF(struct graph_detail) details;
	struct block_list blocks;
	uint32_t memory; /* the buffer that starts at address 0 */
};

uint32_t graph_send(struct fisched_graph *graph, uint32_t peer, uint64_t tag, const void *buf,
		    size_t len);
uint32_t graph_recv(struct fisched_graph *graph, uint32_t peer, uint64_t tag, void *buf,
		    size_t len);
/* An empty receive, of any tag that differs from this one only in the bits of `ignore`. */
uint32_t graph_recv_masked(struct fisched_graph *graph, uint32_t peer, uint64_t tag,
			   uint64_t ignore);
/* `op` has the kind, flags, peer and tag of a send or a receive.  The offsets are addresses. */
uint32_t graph_transfer_layout(struct fisched_graph *graph, struct fisched_op op,
			       const struct fi_sched_blocks *layout, size_t count);
uint32_t graph_read(struct fisched_graph *graph, uint32_t peer, void *buf,
		    const struct fi_rma_iov *remote);
uint32_t graph_call(struct fisched_graph *graph, fi_sched_call_fn fn, void *arg);

/* Adds an edge, unless `before` is GRAPH_NONE.  Returns `after`. */
uint32_t graph_edge(struct fisched_graph *graph, uint32_t before, uint32_t after, uint32_t flags);

#endif
