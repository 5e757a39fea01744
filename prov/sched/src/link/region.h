/* Memory that is registered with the core: by the program, or by the link for a transfer. */
#ifndef SCHED_REGION_H
#define SCHED_REGION_H

#include "link/cores.h"

/* Where a registration is held on to, for memory that stays. */
struct sched_keep {
	struct sched_region *region;
	bool is_wanted;
};

struct sched_region {
	struct fid_mr *mr; /* NULL once revoked */
	uintptr_t start;
	size_t len;
	uint64_t access;
	struct fid_ep *ep; /* the core's endpoint that made it, or that it is enabled on */
	unsigned int users;
	bool is_programs;
	struct sched_keep sent;	     /* in one of the program's: ours of the last message from it */
	struct sched_hash_node node; /* in the domain's table, or in the link's list */
};

/* The program's descriptor for a region is its address. */
static inline uint64_t sched_descriptor_hash(const void *desc)
{
	return sched_hash_of((uintptr_t)desc, 0);
}

/* The last user closes and frees it, which is never the link for the program's.  Takes NULL. */
void sched_region_release(struct sched_region *region);

static inline void sched_keep_clear(struct sched_keep *keep)
{
	if (sched_unlikely(keep->region)) {
		sched_region_release(keep->region);
		keep->region = NULL;
	}
}

#endif
