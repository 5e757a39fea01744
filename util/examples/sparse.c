#include "sparse.h"

#define SPACE 1
#define BAND 200

/* A band, as a mesh gives, and one far entry in most rows. */
unsigned int sparse_row(uint32_t row, uint32_t columns[SPARSE_MAX_ENTRIES])
{
	uint64_t hash = (row + 1) * 0x9e3779b97f4a7c15ULL;
	unsigned int count = 0;

	hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15ULL >> 32;
	columns[count++] = row;
	if (row >= BAND)
		columns[count++] = row - BAND;
	if (row + BAND < SPARSE_ROWS && hash % 3)
		columns[count++] = row + BAND;
	if (row + 1 < SPARSE_ROWS && hash % 5 < 2)
		columns[count++] = row + 1;
	if (hash % 7 < 4)
		columns[count++] = (uint32_t)(hash % SPARSE_ROWS);
	return count;
}

uint32_t sparse_first_row(const struct launch_job *job, int rank)
{
	return (uint32_t)((uint64_t)rank * SPARSE_ROWS / (uint64_t)launch_size(job));
}

int sparse_owner(const struct launch_job *job, uint32_t row)
{
	return (int)((((uint64_t)row + 1) * (uint64_t)launch_size(job) - 1) / SPARSE_ROWS);
}

struct fisched_pattern *sparse_open_pattern(struct launch_fabric *fab)
{
	struct fisched_pattern_attr attr = { .info = fab->info,
					     .domain = fab->domain,
					     .ep = fab->ep,
					     .addrs = fab->addr,
					     .num_ranks = (uint32_t)launch_size(fab->job),
					     .rank = (uint32_t)launch_rank(fab->job),
					     .space = SPACE };
	struct fisched_pattern *pattern;

	LAUNCH_MUST(fab->job, fisched_pattern_open(&attr, &pattern));
	return pattern;
}

void sparse_must(const struct launch_job *job, const struct fisched_pattern *pattern, int ret)
{
	if (ret) {
		launch_warn(job, "%s", fisched_pattern_error(pattern));
		launch_abort(job);
	}
}
