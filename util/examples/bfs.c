/*
 * A breadth-first search, on a dynamic pattern.  The matrix's entries are the edges.
 *
 * At each level a rank posts the neighbours of its frontier to their owners, who cannot
 * know what will come.  The search is over when no rank has posted anything.
 */
#include <stdio.h>
#include <stdlib.h>

#include "sparse.h"

#define START 0U

/* Returns each vertex's level, which counts from 1 and is 0 out of reach. */
static uint32_t *search_serially(struct launch_job *job, uint32_t *reached)
{
	uint32_t *levels = launch_calloc(job, SPARSE_ROWS, sizeof(*levels));
	uint32_t *queue = launch_calloc(job, SPARSE_ROWS, sizeof(*queue));
	uint32_t tail = 0;

	queue[tail++] = START;
	levels[START] = 1;
	for (uint32_t head = 0; head < tail; head++) {
		uint32_t neighbours[SPARSE_MAX_ENTRIES];

		for (unsigned int k = sparse_row(queue[head], neighbours); k--;) {
			if (!levels[neighbours[k]]) {
				levels[neighbours[k]] = levels[queue[head]] + 1;
				queue[tail++] = neighbours[k];
			}
		}
	}
	free(queue);
	*reached = tail;
	return levels;
}

/* A post that fails makes the exchange fail too, so checking that is enough. */
static void visit(struct launch_job *job, struct fisched_pattern *pattern, uint32_t vertex)
{
	fisched_pattern_post(pattern, (uint32_t)sparse_owner(job, vertex), &vertex, sizeof(vertex));
}

/* Fills in the levels of this rank's vertices, and returns the number of exchanges. */
static uint32_t search(struct launch_job *job, struct fisched_pattern *pattern, uint32_t *levels)
{
	uint32_t first = sparse_first_row(job, launch_rank(job));

	if (launch_rank(job) == 0)
		visit(job, pattern, START);
	for (uint32_t level = 1;; level++) {
		const struct fisched_inbox *inbox;

		sparse_must(job, pattern, fisched_pattern_exchange(pattern, &inbox));
		if (!inbox->total)
			return level;
		for (size_t i = 0; i < inbox->count; i++) {
			uint32_t vertex = *(const uint32_t *)inbox->messages[i].data;
			uint32_t neighbours[SPARSE_MAX_ENTRIES];

			if (levels[vertex - first])
				continue;
			levels[vertex - first] = level;
			for (unsigned int k = sparse_row(vertex, neighbours); k--;)
				visit(job, pattern, neighbours[k]);
		}
	}
}

void example_run(struct launch_job *job, struct launch_fabric *fab)
{
	uint32_t first = sparse_first_row(job, launch_rank(job));
	uint32_t count = sparse_first_row(job, launch_rank(job) + 1) - first;
	uint32_t *levels = launch_calloc(job, count, sizeof(*levels));
	struct fisched_pattern *pattern = sparse_open_pattern(fab);
	uint32_t exchanges = search(job, pattern, levels);
	uint32_t reached, *serial = search_serially(job, &reached);

	for (uint32_t i = 0; i < count; i++) {
		if (levels[i] != serial[first + i]) {
			launch_warn(job, "vertex %u has level %u, but %u in the serial run",
				    first + i, levels[i], serial[first + i]);
			launch_abort(job);
		}
	}

	launch_barrier(job);
	if (launch_rank(job) == 0)
		printf("%u of %u vertices were reached, in %u exchanges.\n"
		       "Every level equals the serial one: %d processes over %s\n",
		       reached, SPARSE_ROWS, exchanges, launch_size(job),
		       fab->info->fabric_attr->prov_name);
	sparse_must(job, pattern, fisched_pattern_close(pattern));
	free(levels);
	free(serial);
}
