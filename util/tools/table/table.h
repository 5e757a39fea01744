/* Derives the rows of util/lib/coll/simulated.c from the simulator, and checks them against it. */
#ifndef TABLE_TOOL_H
#define TABLE_TOOL_H

#include "util/analysis/simulate/simulate.h"
#include "util/lib/coll/choose.h"

#define MOST_ALGORITHMS 12

/* A line of the table, which may serve a v-form too. */
struct family {
	const char *name;
	uint32_t kinds;
	enum fisched_coll_kind kind;
	uint64_t most_bytes;
	bool has_blocks;
};

extern const struct family families[];
extern const size_t num_families;

/* A collective on a machine.  On one host, the "hosts" are its caches. */
struct point {
	const struct family *family;
	bool uses_network;
	uint32_t hosts, per_host;
	uint64_t bytes;
	/* Of each algorithm: a time, a lower bound if that is far from the best, or INFINITY. */
	double times[MOST_ALGORITHMS];
	double best;
};

struct simulation {
	uint64_t most_ops; /* in a job */
	const struct coll_choice
		*rows; /* for the levels of an algorithm; NULL for those built in */
};

/* Whether the table chooses at that point, and a rank could have the buffers. */
bool point_is_in_range(const struct point *point);

/*
 * Fills in the times.  That of `exact` is no mere bound, unless it is NULL.  False if an algorithm
 * that may be the best has too many operations.
 */
bool point_simulate(struct point *point, const struct simulation *simulation, const char *exact);

/* By the built-in table. */
const char *point_choose(const struct point *point);

/* Prints simulated.c. */
void derive(uint64_t most_ops);

static inline uint32_t point_ranks(const struct point *point)
{
	return point->hosts * point->per_host;
}

#endif
