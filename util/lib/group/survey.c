#include "util/lib/group/survey.h"

#include <sched.h>
#include <sys/param.h>

#include "util/lib/base/array.h"
#include "util/lib/base/hash.h"
#include "util/lib/base/table.h"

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

struct host {
	uint32_t ranks; /* whose affinity is known */
	uint16_t first_cpu, end_cpu;
};

struct tally {
	struct table host_ids, pool_ids;
	ARRAY_OF(struct host) hosts;
	ARRAY_OF(uint32_t) pools; /* the ranks in each */
	bool is_crowded;
};

static int join_pool(struct tally *tally, uint32_t host, enum pool_kind kind, struct cpu_pool pool)
{
	uint64_t key = ((uint64_t)host * POOL_KINDS + kind) << 32 | pool.id;
	int id = pool.cpus ? table_add(&tally->pool_ids, &key, sizeof(key)) : 0;

	if (id <= 0)
		return id;
	if ((uint32_t)id > tally->pools.count && !array_append(&tally->pools, 0))
		return -FI_ENOMEM;
	tally->is_crowded |= ++tally->pools.items[id - 1] > pool.cpus;
	return 0;
}

/* Returns the number of its host. */
static int count_rank(struct tally *tally, const struct placement *placement)
{
	int id = table_add(&tally->host_ids, &placement->host, sizeof(placement->host));
	struct host *host;

	if (id < 0 || ((uint32_t)id > tally->hosts.count &&
		       !array_append(&tally->hosts, (struct host){ .first_cpu = UINT16_MAX })))
		return -FI_ENOMEM;
	host = &tally->hosts.items[id - 1];
	if (placement->end_cpu) {
		host->first_cpu = MIN(host->first_cpu, placement->first_cpu);
		host->end_cpu = MAX(host->end_cpu, placement->end_cpu);
		host->ranks++;
	}
	for (int kind = 0; kind < POOL_KINDS; kind++)
		if (join_pool(tally, id - 1, kind, placement->pools[kind]))
			return -FI_ENOMEM;
	return id - 1;
}

int survey_hosts(const struct placement *placements, size_t stride, uint32_t size,
		 struct fisched_location *locations, struct survey *survey)
{
	struct tally tally = { 0 };
	int ret = 0;

	*survey = (struct survey){ 0 };
	for (uint32_t rank = 0; rank < size && ret >= 0; rank++) {
		const struct placement *placement =
			(const void *)((const char *)placements + rank * stride);

		ret = count_rank(&tally, placement);
		locations[rank] = (struct fisched_location){ .host = (uint32_t)ret };
		if (placement->no_shm)
			survey->flags |= FISCHED_LAYOUT_NO_SHM;
	}
	/* Affinities that differ may still overlap. */
	array_for_each (host, &tally.hosts)
		tally.is_crowded |=
			host->ranks && host->ranks > (uint32_t)(host->end_cpu - host->first_cpu);
	survey->num_hosts = tally.hosts.count;
	survey->flags |= tally.is_crowded ? FISCHED_LAYOUT_CROWDED : 0;
	table_free(&tally.host_ids);
	table_free(&tally.pool_ids);
	array_free(&tally.hosts);
	array_free(&tally.pools);
	return MIN(ret, 0);
}
