/*
 * A graph, with buffers and a group of addresses, as a fid_sched: see fisched_plan(3).
 */
#ifndef FISCHED_PLAN_H
#define FISCHED_PLAN_H

#include <fisched/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

struct fisched_plan;

/*
 * Computes out = left op right over len bytes, and returns 0 or a negative
 * FI_E* code.  out may equal either operand.
 */
typedef int (*fisched_reduce_fn)(void *arg, void *out, const void *left, const void *right,
				 size_t len);

struct fisched_plan_attr {
	struct fid_ep *ep;
	const fi_addr_t *addrs; /* of each rank; NULL if a rank is its own address */
	uint32_t num_ranks;
	uint64_t setup_flags;	  /* for fi_sched_setup_graph */
	void *context;		  /* for fi_sched_open */
	fisched_reduce_fn reduce; /* for operations with FISCHED_OP_USER */
	void *reduce_arg;
	uint64_t reduce_flags; /* for fi_sched_call */
};

/*
 * buffers[id - 1] is where the buffer with that id starts.  Scratch buffers
 * take no address.  The plan keeps no pointer to the graph or to an array.
 */
int fisched_plan_create(const struct fisched_graph *graph, const struct fisched_plan_attr *attr,
			void *const *buffers, uint32_t num_buffers, struct fisched_plan **plan);

/* The schedule, to bind, run and cancel as any other.  The plan closes it. */
struct fid_sched *fisched_plan_sched(const struct fisched_plan *plan);

/* Between runs, updates in place the commands whose buffers have moved. */
int fisched_plan_set_buffers(struct fisched_plan *plan, void *const *buffers, uint32_t num_buffers);

/* The bytes that the plan holds, scratch included, for a cache to count. */
size_t fisched_plan_footprint(const struct fisched_plan *plan);

int fisched_plan_close(struct fisched_plan *plan);

#ifdef __cplusplus
}
#endif

#endif /* FISCHED_PLAN_H */
