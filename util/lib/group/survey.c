#include "util/lib/group/survey.h"

#include <sched.h>
#include <sys/param.h>

#include <fisched/coll.h>

#include "util/lib/base/array.h"
#include "util/lib/base/hash.h"

static void add_affinity(struct placement *placement)
{
	cpu_set_t cpus;

	/* It fails only where there are more CPUs than a set holds. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus))
		return;
	placement->pools[POOL_AFFINITY] =
		(struct cpu_pool){ (uint32_t)hash_bytes(0, &cpus, sizeof(cpus)), CPU_COUNT(&cpus) };
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &cpus))
			continue;
		if (!placement->end_cpu)
			placement->first_cpu = cpu;
		placement->end_cpu = cpu + 1;
	}
}

struct placement placement_here(uint64_t host, bool no_shm)
{
	struct placement placement = {
		.host = host,
		.pools[POOL_QUOTA] = cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup"),
		.no_shm = no_shm,
	};

	add_affinity(&placement);
	return placement;
}

struct sort_key {
	uint64_t host;
	uint32_t pool;
	uint32_t rank;
};

static int compare_keys(const void *left, const void *right)
{
	const struct sort_key *a = left, *b = right;

	if (a->host != b->host)
		return a->host > b->host ? 1 : -1;
	return (a->pool > b->pool) - (a->pool < b->pool);
}

/* Leaves the keys sorted by host. */
static bool has_crowded_pool(const struct placement *placements, uint32_t size, enum pool_kind kind,
			     struct sort_key *keys)
{
	uint32_t sharing = 0;

	for (uint32_t rank = 0; rank < size; rank++)
		keys[rank] = (struct sort_key){ placements[rank].host,
						placements[rank].pools[kind].id, rank };
	qsort(keys, size, sizeof(*keys), compare_keys);
	for (uint32_t i = 0; i < size; i++) {
		uint32_t cpus = placements[keys[i].rank].pools[kind].cpus;

		sharing = i && !compare_keys(&keys[i - 1], &keys[i]) ? sharing + 1 : 1;
		if (cpus && sharing > cpus)
			return true;
	}
	return false;
}

/* Affinities that differ may still overlap.  The keys are sorted by host. */
static bool has_crowded_span(const struct placement *placements, uint32_t size,
			     const struct sort_key *keys)
{
	for (uint32_t i = 0; i < size;) {
		uint32_t first = UINT16_MAX, end = 0, ranks = 0;

		for (uint64_t host = keys[i].host; i < size && keys[i].host == host; i++) {
			const struct placement *placement = &placements[keys[i].rank];

			if (!placement->end_cpu)
				continue;
			first = MIN(first, placement->first_cpu);
			end = MAX(end, placement->end_cpu);
			ranks++;
		}
		if (ranks && ranks > end - first)
			return true;
	}
	return false;
}

int survey_hosts(const struct placement *placements, uint32_t size, uint32_t *hosts,
		 struct survey *survey)
{
	struct sort_key *keys;

	if (!array_new(keys, size))
		return -FI_ENOMEM;
	*survey = (struct survey){ 0 };
	if (has_crowded_pool(placements, size, POOL_AFFINITY, keys) ||
	    has_crowded_pool(placements, size, POOL_QUOTA, keys) ||
	    has_crowded_span(placements, size, keys))
		survey->flags |= FISCHED_LAYOUT_CROWDED;
	for (uint32_t i = 0; i < size; i++) {
		survey->num_hosts += !i || keys[i].host != keys[i - 1].host;
		hosts[keys[i].rank] = survey->num_hosts - 1;
		if (placements[i].no_shm)
			survey->flags |= FISCHED_LAYOUT_NO_SHM;
	}
	free(keys);
	return 0;
}
