/*
 * Ranks, their hosts, and the groups of them that an algorithm runs on.
 *
 * Within one host, its NUMA nodes take the place of hosts, and within a node its caches.  So a
 * two-level algorithm that chooses anew for each level serves them all.
 */
#ifndef COLL_LAYOUT_H
#define COLL_LAYOUT_H

#include <stdbool.h>

#include <fisched/coll.h>

#define COLL_KINDS (FISCHED_NEIGHBOR + 1)

enum coll_level {
	COLL_HOSTS,
	COLL_NODES,
	COLL_CACHES,
	COLL_LEVELS
};

enum coll_trait {
	COLL_NETWORK = 1 << 0,	    /* some ranks talk through the core provider */
	COLL_CROWDED = 1 << 1,	    /* ranks take turns on the cores */
	COLL_SHARED_HOSTS = 1 << 2, /* there are several hosts, and more ranks than hosts */
	COLL_HOST_BLOCKS = 1 << 3,  /* the ranks of each host are consecutive */
};

/* What the choice of an algorithm may know about a group, besides its size. */
struct coll_shape {
	uint32_t traits;
	uint32_t hosts;
	uint32_t per_host; /* at most */
};

/* Hosts are numbered in the order of their lowest ranks. */
struct fisched_layout {
	uint32_t size;
	uint32_t flags;
	enum coll_level level; /* of what it calls hosts */
	struct coll_shape shape;
	uint32_t num_hosts;
	uint32_t smallest_host;	 /* its number of ranks */
	uint32_t *ranks;	 /* sorted by host, then rank */
	uint32_t *position;	 /* by rank: its index in ranks */
	uint32_t *host;		 /* by rank */
	uint32_t *first;	 /* by host: where it starts in ranks; then size */
	uint32_t *domains;	 /* by rank: its node and cache; NULL if they divide no host */
	struct coll_rule *rules; /* the user's, by kind and then in their order */
	uint32_t first_rule[COLL_KINDS + 1];
	uint32_t library_kinds;		     /* a bit for each that some rule gives to MPI */
	const struct coll_choice *simulated; /* rows in place of the built-in ones, or NULL */
};

/* Its members count from 0. */
struct coll_group {
	uint32_t size;
	uint32_t me;
	struct coll_shape shape;
	const struct coll_group *outer; /* whose members it has; NULL if each is that rank */
	const uint32_t *members;
	const uint32_t *stride; /* if not NULL, member i is members[stride[i]] */
	bool has_guest;		/* one member is another than the tables say */
	uint32_t guest, guest_member;
};

static inline uint32_t coll_outer_member(const struct coll_group *group, uint32_t member)
{
	if (group->has_guest && member == group->guest)
		return group->guest_member;
	return group->members[group->stride ? group->stride[member] : member];
}

static inline uint32_t coll_rank(const struct coll_group *group, uint32_t member)
{
	for (; group->outer; group = group->outer)
		member = coll_outer_member(group, member);
	return member;
}

/* In these, `layout` is that of the members of `outer`. */

/* Those on a member's host. */
struct coll_group coll_host_group(const struct fisched_layout *layout,
				  const struct coll_group *outer, uint32_t member);

/* The nth of every host, seen from that of outer->me.  n is below smallest_host. */
struct coll_group coll_cross_group(const struct fisched_layout *layout,
				   const struct coll_group *outer, uint32_t n);

/* The layout of a host's members, if layout->domains is set.  NULL without memory. */
struct fisched_layout *coll_host_layout(const struct fisched_layout *layout, uint32_t host);

/* Whether two ranks of a job's layout share a host. */
static inline bool coll_share_host(const struct fisched_layout *layout, uint32_t a, uint32_t b)
{
	return layout->level != COLL_HOSTS || layout->host[a] == layout->host[b];
}

#endif
