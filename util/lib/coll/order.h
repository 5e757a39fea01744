/*
 * Works out which earlier operations of a sequential program each one must wait
 * for, from the bytes that they read and write.  Operations count from 0.
 */
#ifndef COLL_ORDER_H
#define COLL_ORDER_H

#include <fisched/graph.h>

#include "util/lib/base/array.h"

#define COLL_NONE UINT32_MAX

struct coll_reader {
	uint32_t op;
	uint32_t next;
};

struct coll_node {
	size_t first_edge;
	uint32_t reached_from; /* the last operation found to follow this one indirectly */
};

/* Starts out zeroed. */
struct coll_order {
	ARRAY_OF(struct fi_sched_edge) edges; /* sorted by after */
	ARRAY_OF(struct coll_node) nodes;
	ARRAY_OF(struct coll_reader) readers;
	ARRAY_OF(uint32_t) needed; /* by the current operation */
	ARRAY_OF(uint32_t) queue;
	void *regions; /* a tsearch tree */
	bool no_memory;
};

/* These describe the current operation, and coll_order_next adds its edges. */
void coll_order_access(struct coll_order *order, struct fisched_place place, uint64_t len,
		       bool write);
void coll_order_after(struct coll_order *order, uint32_t op);
void coll_order_next(struct coll_order *order);

/* In how many parts the program has used these bytes so far. */
uint32_t coll_order_parts(const struct coll_order *order, struct fisched_place place, uint64_t len);

void coll_order_free(struct coll_order *order);

#endif
