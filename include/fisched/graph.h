/*
 * One rank's schedule as plain data: see fisched_graph(3).
 *
 * A graph names memory by buffer and offset, and peers by rank, so it can be
 * built for any rank, printed and analysed with no network at hand.
 */
#ifndef FISCHED_GRAPH_H
#define FISCHED_GRAPH_H

#include <stddef.h>
#include <stdint.h>

#include <rdma/fi_sched.h>

#ifdef __cplusplus
extern "C" {
#endif

struct fisched_graph;

/* The id of no buffer.  Declared buffers count from 1. */
#define FISCHED_NO_BUFFER 0U

/* Flag of a buffer: a plan allocates it, and its final content is no result. */
#define FISCHED_BUFFER_SCRATCH (1U << 0)

/* The peer of a receive from any rank. */
#define FISCHED_ANY_RANK UINT32_MAX

/* Flags of an operation. */
#define FISCHED_OP_REDUCING (1U << 0) /* a send that reduces into its receive */
#define FISCHED_OP_ANY_TAG (1U << 1)  /* a receive that ignores the tag */
#define FISCHED_OP_USER (1U << 2)     /* a reduce by the plan's function, not by op */

enum fisched_op_kind {
	FISCHED_NOOP,
	FISCHED_SEND,	/* src to peer */
	FISCHED_RECV,	/* dst from peer; dst = left op payload if the send reduces */
	FISCHED_COPY,	/* dst = src */
	FISCHED_REDUCE, /* dst = left op src */
	FISCHED_CALC,	/* computes for len nanoseconds */
};

struct fisched_place {
	uint32_t buffer;
	int64_t offset;
};

/* Fields that a kind does not use are zero.  A left operand with no buffer is dst. */
struct fisched_op {
	enum fisched_op_kind kind;
	uint32_t flags;
	uint32_t peer;
	enum fi_datatype datatype;
	enum fi_op op;
	uint64_t tag;
	uint64_t len;
	struct fisched_place dst;
	struct fisched_place src;
	struct fisched_place left;
};

/* The operations touch no byte of the buffer outside [begin, end). */
struct fisched_buffer_info {
	uint32_t flags;
	int64_t begin;
	int64_t end;
};

int fisched_graph_create(struct fisched_graph **graph);
void fisched_graph_free(struct fisched_graph *graph);

/*
 * Each of these returns the id or index of what it added, or a negative FI_E*
 * code.  The graph remembers the first failure and refuses all that follows,
 * so a builder may check once, with fisched_graph_error.
 */
int fisched_graph_add_buffer(struct fisched_graph *graph, uint32_t flags);
int fisched_graph_add_op(struct fisched_graph *graph, const struct fisched_op *op);
int fisched_graph_add_edge(struct fisched_graph *graph, uint32_t before, uint32_t after,
			   uint32_t flags);
int fisched_graph_error(const struct fisched_graph *graph);

uint32_t fisched_graph_num_buffers(const struct fisched_graph *graph);
uint32_t fisched_graph_num_ops(const struct fisched_graph *graph);
uint32_t fisched_graph_num_edges(const struct fisched_graph *graph);

int fisched_graph_get_buffer(const struct fisched_graph *graph, uint32_t id,
			     struct fisched_buffer_info *info);
int fisched_graph_get_op(const struct fisched_graph *graph, uint32_t index, struct fisched_op *op);
int fisched_graph_get_edge(const struct fisched_graph *graph, uint32_t index,
			   struct fi_sched_edge *edge);

#ifdef __cplusplus
}
#endif

#endif /* FISCHED_GRAPH_H */
