#include "util/lib/group/survey.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/lib/base/array.h"
#include "util/lib/base/hash.h"
#include "util/lib/base/table.h"

uint64_t kernel_id(void)
{
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	uint64_t boot[4] = { 0 };

	if (fd < 0 || read(fd, boot, sizeof(boot)) < 0)
		gethostname((char *)boot, sizeof(boot));
	if (fd >= 0)
		close(fd);
	return hash_bytes(0, boot, sizeof(boot));
}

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
		.kernel = kernel_id(),
		.pools[POOL_QUOTA] = cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup"),
		.no_shm = no_shm,
	};

	add_affinity(&placement);
	return placement;
}

struct kernel {
	uint32_t ranks;
	uint32_t placed; /* those whose affinity is known */
	uint16_t first_cpu, end_cpu;
};

struct tally {
	struct table host_ids, kernel_ids, pool_ids;
	ARRAY_OF(struct kernel) kernels;
	ARRAY_OF(uint32_t) pools; /* the ranks in each */
	bool is_crowded;
};

static int join_pool(struct tally *tally, uint32_t kernel, enum pool_kind kind,
		     struct cpu_pool pool)
{
	uint64_t key = ((uint64_t)kernel * POOL_KINDS + kind) << 32 | pool.id;
	bool may_overflow = pool.cpus && pool.cpus < tally->kernels.items[kernel].ranks;
	int id = may_overflow ? table_add(&tally->pool_ids, &key, sizeof(key)) : 0;

	if (id <= 0)
		return id;
	if ((uint32_t)id > tally->pools.count && !array_append(&tally->pools, 0))
		return -FI_ENOMEM;
	tally->is_crowded |= ++tally->pools.items[id - 1] > pool.cpus;
	return 0;
}

/* Returns the number of its kernel. */
static int join_kernel(struct tally *tally, const struct placement *placement)
{
	int id = table_add(&tally->kernel_ids, &placement->kernel, sizeof(placement->kernel));
	struct kernel *kernel;

	if (id < 0 || ((uint32_t)id > tally->kernels.count &&
		       !array_append(&tally->kernels, (struct kernel){ .first_cpu = UINT16_MAX })))
		return -FI_ENOMEM;
	kernel = &tally->kernels.items[id - 1];
	if (placement->end_cpu) {
		kernel->first_cpu = MIN(kernel->first_cpu, placement->first_cpu);
		kernel->end_cpu = MAX(kernel->end_cpu, placement->end_cpu);
		kernel->placed++;
	}
	kernel->ranks++;
	return id - 1;
}

/* Returns the number of its host. */
static int join_host(struct tally *tally, uint32_t kernel, const struct placement *placement)
{
	int id = table_add(&tally->host_ids, &placement->host, sizeof(placement->host));

	for (int kind = 0; kind < POOL_KINDS; kind++)
		if (id < 0 || join_pool(tally, kernel, kind, placement->pools[kind]))
			return -FI_ENOMEM;
	return id - 1;
}

static const struct placement *nth(const struct placement *placements, size_t stride, uint32_t n)
{
	return (const void *)((const char *)placements + n * stride);
}

int survey_hosts(const struct placement *placements, size_t stride, uint32_t size,
		 struct fisched_location *locations, struct survey *survey)
{
	struct tally tally = { 0 };
	int ret = 0;

	*survey = (struct survey){ 0 };
	/* Between the two passes, a location holds the number of its kernel. */
	for (uint32_t rank = 0; rank < size && ret >= 0; rank++) {
		ret = join_kernel(&tally, nth(placements, stride, rank));
		locations[rank] = (struct fisched_location){ .host = (uint32_t)ret };
	}
	table_free(&tally.kernel_ids);
	for (uint32_t rank = 0; rank < size && ret >= 0; rank++) {
		const struct placement *placement = nth(placements, stride, rank);

		ret = join_host(&tally, locations[rank].host, placement);
		locations[rank].host = (uint32_t)ret;
		if (placement->no_shm)
			survey->flags |= FISCHED_LAYOUT_NO_SHM;
	}
	/* Affinities that differ may still overlap. */
	array_for_each (kernel, &tally.kernels)
		tally.is_crowded |=
			kernel->placed &&
			kernel->placed > (uint32_t)(kernel->end_cpu - kernel->first_cpu);
	survey->num_hosts = tally.host_ids.count;
	survey->flags |= tally.is_crowded ? FISCHED_LAYOUT_CROWDED : 0;
	table_free(&tally.host_ids);
	table_free(&tally.pool_ids);
	array_free(&tally.kernels);
	array_free(&tally.pools);
	return MIN(ret, 0);
}
