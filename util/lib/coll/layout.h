/* Ranks, their hosts, and the groups of them that an algorithm runs on. */
#ifndef COLL_LAYOUT_H
#define COLL_LAYOUT_H

#include <stdbool.h>

#include <fisched/coll.h>

#define COLL_KINDS (FISCHED_NEIGHBOR + 1)

/* What the choice of an algorithm may know about a group. */
enum coll_trait {
	COLL_NETWORK = 1 << 0,	    /* some ranks talk through the core provider */
	COLL_CROWDED = 1 << 1,	    /* ranks take turns on the cores */
	COLL_SHARED_HOSTS = 1 << 2, /* there are several hosts, and more ranks than hosts */
	COLL_HOST_BLOCKS = 1 << 3,  /* the ranks of each host are consecutive */
	COLL_NARROW_HOSTS =
		1 << 4, /* a pair of hosts has not many more pairs than there are ranks */
};

/* Hosts are numbered in the order of their lowest ranks. */
struct fisched_layout {
	uint32_t size;
	uint32_t flags;
	uint32_t traits;
	uint32_t num_hosts;
	uint32_t smallest_host; /* its number of ranks */
	uint32_t *ranks;	/* sorted by host, then rank */
	uint32_t *position;	/* by rank: its index in ranks */
	uint32_t *host;		/* by rank */
	uint32_t *first;	/* by host: where it starts in ranks; then size */
	const struct coll_algorithm *forced[COLL_KINDS];
};

/* Its members count from 0. */
struct coll_group {
	uint32_t size;
	uint32_t me;
	uint32_t traits;
	const uint32_t *ranks;	/* NULL if each member is that rank */
	const uint32_t *stride; /* if not NULL, member i is ranks[stride[i]] */
	bool has_guest;		/* one member is another rank than the tables say */
	uint32_t guest, guest_rank;
};

static inline uint32_t coll_rank(const struct coll_group *group, uint32_t member)
{
	if (group->has_guest && member == group->guest)
		return group->guest_rank;
	return group->ranks ? group->ranks[group->stride ? group->stride[member] : member] : member;
}

/* The ranks on this rank's host. */
struct coll_group coll_host_group(const struct fisched_layout *layout, uint32_t rank);

/* The nth rank of every host, seen from this rank's host.  n is below smallest_host. */
struct coll_group coll_cross_group(const struct fisched_layout *layout, uint32_t rank, uint32_t n);

/* Reads FI_SCHED_COLL_ALGORITHM into forced. */
int coll_read_setting(struct fisched_layout *layout);

#endif
