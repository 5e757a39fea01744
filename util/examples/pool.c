/*
 * A nonblocking allreduce on a pool of schedules.
 * From Sur, Jose and Archer, "Generalized Communication Pattern Offload with OFI".
 *
 * The schedules are set up once, with NULL buffers.  Each call takes the next
 * one, updates its commands in place with the caller's arguments, and runs it.
 * All ranks make their calls in the same order, so they agree on the tag.
 */
#include <stdio.h>
#include <stdlib.h>

#include "example.h"

#define POOL_SIZE 4 /* how many allreduces can be under way */
#define MAX_COUNT 40000
#define CALLS 24

struct pool {
	struct launch_fabric *fab;
	struct allreduce slots[POOL_SIZE];
	bool running[POOL_SIZE];
	unsigned int calls;
};

static void create_pool(struct pool *pool, struct launch_fabric *fab)
{
	*pool = (struct pool){ .fab = fab };
	for (int i = 0; i < POOL_SIZE; i++) {
		struct allreduce *ar = &pool->slots[i];

		allreduce_init(ar, fab, MAX_COUNT, (uint64_t)i);
		allreduce_prepare(ar, NULL, NULL, MAX_COUNT);
		allreduce_setup(ar, ar->nodes, &fab->cq->fid, 0);
	}
}

/* Runs end in any order; each CQ entry says which one did. */
static void wait_for_slot(struct pool *pool, unsigned int slot)
{
	while (pool->running[slot]) {
		const struct allreduce *ended = example_wait(pool->fab);

		pool->running[ended - pool->slots] = false;
	}
}

/* Returns the slot to wait for. */
static unsigned int start_allreduce(struct pool *pool, const double *in, double *out, size_t count)
{
	unsigned int slot = pool->calls++ % POOL_SIZE;

	wait_for_slot(pool, slot);
	allreduce_prepare(&pool->slots[slot], in, out, count);
	LAUNCH_MUST(pool->fab->job, fi_sched_run(pool->slots[slot].sched));
	pool->running[slot] = true;
	return slot;
}

void example_run(struct launch_job *job, struct launch_fabric *fab)
{
	struct {
		double *in, *out;
		size_t count;
		unsigned int slot;
	} calls[CALLS];
	struct pool pool;

	create_pool(&pool, fab);

	/* Every call has buffers and a length of its own. */
	for (unsigned int i = 0; i < CALLS; i++) {
		calls[i].count = MAX_COUNT >> (i % 13);
		calls[i].in = launch_calloc(job, calls[i].count, sizeof(double));
		calls[i].out = launch_calloc(job, calls[i].count, sizeof(double));
		sample_fill(job, calls[i].in, calls[i].out, calls[i].count, i);
		calls[i].slot = start_allreduce(&pool, calls[i].in, calls[i].out, calls[i].count);
	}
	for (unsigned int i = 0; i < CALLS; i++) {
		wait_for_slot(&pool, calls[i].slot);
		sample_check(job, calls[i].in, calls[i].out, calls[i].count);
		free(calls[i].in);
		free(calls[i].out);
	}

	for (int i = 0; i < POOL_SIZE; i++)
		allreduce_close(&pool.slots[i]);

	launch_barrier(job);
	if (launch_rank(job) == 0)
		printf("%d nonblocking allreduces on a pool of %d schedules were correct: "
		       "%d processes over %s\n",
		       CALLS, POOL_SIZE, launch_size(job), fab->info->fabric_attr->prov_name);
}
