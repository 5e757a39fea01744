/* Who is where: which ranks share a host, and whether they have to take turns on its CPUs. */
#ifndef FISCHED_SURVEY_H
#define FISCHED_SURVEY_H

#include <stdbool.h>
#include <stdint.h>

#include <fisched/coll.h>

/* CPUs that several ranks may have to share. */
struct cpu_pool {
	uint32_t id;   /* tells it from the kernel's other pools */
	uint32_t cpus; /* 0 if there is no such limit */
};

enum pool_kind {
	POOL_AFFINITY,
	POOL_QUOTA, /* of a cgroup */
	POOL_KINDS
};

/* What each rank tells the others, by whatever means the group has. */
struct placement {
	uint64_t host;	 /* equal for the ranks of one host */
	uint64_t kernel; /* containers may be hosts of their own, and still share its CPUs */
	struct cpu_pool pools[POOL_KINDS];
	uint16_t first_cpu, end_cpu; /* its affinity lies between them; both 0 if unknown */
	uint32_t no_shm;	     /* it talks to its own host through the network too */
};

/* Equal for all processes that run on this kernel. */
uint64_t kernel_id(void);

/* The calling thread's. */
struct placement placement_here(uint64_t host, bool no_shm);

/* The tightest quota on the cgroups in `list`, which is as /proc/self/cgroup, mounted at `root`. */
struct cpu_pool cgroup_quota(const char *list, const char *root);

struct survey {
	uint32_t num_hosts;
	uint32_t flags; /* for fisched_layout_create */
};

/*
 * Numbers the host of each of `size` ranks, from 0, in linear time.  Their placements lie `stride`
 * bytes apart.  They are crowded if some pool, or the span of all affinities on a kernel, has more
 * ranks than CPUs.  Returns 0 or -FI_ENOMEM.
 */
int survey_hosts(const struct placement *placements, size_t stride, uint32_t size,
		 struct fisched_location *locations, struct survey *survey);

#endif
