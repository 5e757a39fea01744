/*
 * Runs the graphs of all ranks in one process, as unkindly as the provider may:
 * a send lasts until its receive has started, and what is ready goes in random order.
 */
#ifndef COLL_TEST_MACHINE_H
#define COLL_TEST_MACHINE_H

#include <fisched/plan.h>

#include "util/lib/coll/test/model.h"

struct machine {
	uint32_t size;
	struct fisched_graph *graphs[MODEL_MAX_RANKS];
	uint8_t *buffers[MODEL_MAX_RANKS][FISCHED_OUTPUT];
	fisched_reduce_fn reduce; /* for every op; NULL to move no data */
	void *reduce_arg;
	uint32_t absent; /* a bit for each rank that never starts */
};

/* Returns a bit for each rank that did not finish, or whose messages did not match. */
uint32_t machine_run(const struct machine *machine, uint64_t seed);

/* Which rule for the graphs of collectives this one breaks, or NULL. */
const char *machine_inspect(const struct fisched_graph *graph);

#endif
