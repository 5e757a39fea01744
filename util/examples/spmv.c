/*
 * Repeated sparse matrix-vector products, on a run-time static pattern.
 *
 * A rank knows only which elements of the vector its own rows need, and declares a
 * get for each.  The commit tells their owners, and merges what goes between two ranks.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sparse.h"

#define PRODUCTS 20
#define VECTOR 0

/* Consecutive rows.  An entry's slot is the place of its column's element in x. */
struct part {
	uint32_t first, count;
	struct row {
		unsigned int len;
		bool needs_ghosts;
		uint32_t slots[SPARSE_MAX_ENTRIES];
		double values[SPARSE_MAX_ENTRIES];
	} * rows;
	double *x; /* the part's own elements, and then ghosts: copies of those of other ranks */
	double *y;
	uint32_t *ghosts; /* their columns, in order */
	uint32_t num_ghosts;
};

static bool owns(const struct part *part, uint32_t column)
{
	return column - part->first < part->count;
}

static int compare_columns(const void *left, const void *right)
{
	return (int)*(const uint32_t *)left - (int)*(const uint32_t *)right;
}

static void find_ghosts(struct part *part)
{
	uint32_t found = 0;

	for (struct row *row = part->rows; row < part->rows + part->count; row++) {
		for (unsigned int k = 0; k < row->len; k++) {
			if (!owns(part, row->slots[k]))
				part->ghosts[found++] = row->slots[k];
		}
	}
	qsort(part->ghosts, found, sizeof(uint32_t), compare_columns);
	for (uint32_t i = 0; i < found; i++) {
		if (!i || part->ghosts[i] != part->ghosts[i - 1])
			part->ghosts[part->num_ghosts++] = part->ghosts[i];
	}
}

static uint32_t slot_of(const struct part *part, uint32_t column)
{
	const uint32_t *ghost;

	if (owns(part, column))
		return column - part->first;
	ghost = bsearch(&column, part->ghosts, part->num_ghosts, sizeof(column), compare_columns);
	return part->count + (uint32_t)(ghost - part->ghosts);
}

static struct part make_part(struct launch_job *job, uint32_t first, uint32_t end)
{
	struct part part = { .first = first, .count = end - first };

	part.rows = launch_calloc(job, part.count, sizeof(*part.rows));
	part.ghosts = launch_calloc(job, part.count, SPARSE_MAX_ENTRIES * sizeof(uint32_t));
	for (uint32_t i = 0; i < part.count; i++)
		part.rows[i].len = sparse_row(first + i, part.rows[i].slots);
	find_ghosts(&part);

	part.x = launch_calloc(job, part.count + part.num_ghosts, sizeof(double));
	part.y = launch_calloc(job, part.count, sizeof(double));
	for (uint32_t i = 0; i < part.count; i++) {
		struct row *row = &part.rows[i];

		part.x[i] = 1 + (double)(first + i) / SPARSE_ROWS;
		for (unsigned int k = 0; k < row->len; k++) {
			row->values[k] = 1.0 / (2 + (first + i + row->slots[k]) % 5);
			row->needs_ghosts |= !owns(&part, row->slots[k]);
			row->slots[k] = slot_of(&part, row->slots[k]);
		}
	}
	return part;
}

static void free_part(struct part *part)
{
	free(part->rows);
	free(part->ghosts);
	free(part->x);
	free(part->y);
}

static void multiply(struct part *part, bool with_ghosts)
{
	for (uint32_t i = 0; i < part->count; i++) {
		const struct row *row = &part->rows[i];

		if (row->needs_ghosts != with_ghosts)
			continue;
		part->y[i] = 0;
		for (unsigned int k = 0; k < row->len; k++)
			part->y[i] += row->values[k] * part->x[row->slots[k]];
	}
}

/* A call that fails here fails the commit too, so checking that is enough. */
static void declare(struct launch_job *job, struct fisched_pattern *pattern, struct part *part)
{
	fisched_pattern_array(pattern, VECTOR, part->x,
			      (part->count + part->num_ghosts) * sizeof(double));
	for (uint32_t i = 0; i < part->num_ghosts; i++) {
		int owner = sparse_owner(job, part->ghosts[i]);
		uint32_t element = part->ghosts[i] - sparse_first_row(job, owner);
		struct fisched_piece piece = {
			.from = { .array = VECTOR, .offset = element * sizeof(double) },
			.to = { .array = VECTOR, .offset = (part->count + i) * sizeof(double) },
			.len = sizeof(double),
		};

		fisched_pattern_get(pattern, (uint32_t)owner, &piece);
	}
	sparse_must(job, pattern, fisched_pattern_commit(pattern));
}

static void check_against_serial(struct launch_job *job, const struct part *part)
{
	struct part whole = make_part(job, 0, SPARSE_ROWS);

	for (int product = 0; product < PRODUCTS; product++) {
		multiply(&whole, false);
		memcpy(whole.x, whole.y, whole.count * sizeof(double));
	}
	for (uint32_t i = 0; i < part->count; i++) {
		if (part->x[i] != whole.x[part->first + i]) {
			launch_warn(job, "element %u is %.17g, but %.17g in the serial run",
				    part->first + i, part->x[i], whole.x[part->first + i]);
			launch_abort(job);
		}
	}
	free_part(&whole);
}

void example_run(struct launch_job *job, struct launch_fabric *fab)
{
	int rank = launch_rank(job);
	struct part part =
		make_part(job, sparse_first_row(job, rank), sparse_first_row(job, rank + 1));
	struct fisched_pattern *pattern = sparse_open_pattern(fab);

	declare(job, pattern, &part);
	for (int product = 0; product < PRODUCTS; product++) {
		sparse_must(job, pattern, fisched_pattern_start(pattern));
		multiply(&part, false);
		sparse_must(job, pattern, fisched_pattern_wait(pattern));
		multiply(&part, true);
		memcpy(part.x, part.y, part.count * sizeof(double));
	}
	check_against_serial(job, &part);

	launch_barrier(job);
	if (rank == 0)
		printf("Rank 0 declared %u gets, and sends %zu messages for each product.\n"
		       "%d products of a %u-row matrix equal the serial ones: %d processes over "
		       "%s\n",
		       part.num_ghosts, fisched_pattern_stats(pattern)->sends, PRODUCTS,
		       SPARSE_ROWS, launch_size(job), fab->info->fabric_attr->prov_name);
	sparse_must(job, pattern, fisched_pattern_close(pattern));
	free_part(&part);
}
