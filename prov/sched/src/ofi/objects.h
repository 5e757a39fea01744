/*
 * libfabric's objects: arguments in, completions out.  Every call on a domain or
 * its children takes the engine's lock.  An object that others refer to counts
 * them in `users`, and refuses to close until there are none.
 */
#ifndef SCHED_OBJECTS_H
#define SCHED_OBJECTS_H

#include <rdma/fi_sched.h>

#include "base/log.h"
#include "engine/engine.h"

#define SCHED_MAX_PEERS ((size_t)1 << 24)
#define SCHED_INJECT_SIZE SCHED_TINY

/* Stands for any operation that this provider lacks: all return an integer in a register. */
ssize_t sched_nosys(void);
#define SCHED_NOSYS ((void *)sched_nosys)

/* A struct fi_ops with nothing but these. */
#define SCHED_FID_OPS(close_fn, bind_fn, control_fn)                                   \
	{                                                                              \
		.size = sizeof(struct fi_ops), .close = (close_fn), .bind = (bind_fn), \
		.control = (control_fn), .ops_open = SCHED_NOSYS                       \
	}

static inline int sched_refuse_close(const char *what, unsigned int users)
{
	return sched_refuse(FI_LOG_DOMAIN, FI_EBUSY, "the %s is still used by %u open objects",
			    what, users);
}

struct sched_fabric {
	struct fid_fabric fid;
	atomic_uint users;
};

enum sched_op_pool {
	SCHED_POOL_MESSAGES,
	SCHED_POOL_RMAS,
	SCHED_POOL_RUNS,
	SCHED_POOLS
};

struct sched_domain {
	struct fid_domain fid;
	struct sched_engine engine;
	struct sched_fabric *fabric;
	struct sched_core_domain core;
	bool binds_regions; /* its offer has FI_MR_ENDPOINT */
	struct sched_list endpoints;
	struct sched_list wait_objects;
	struct sched_pool pools[SCHED_POOLS]; /* here, since a CQ entry may outlive its endpoint */
	unsigned int users;
};

static inline struct sched_domain *sched_domain_of(struct fid_domain *domain)
{
	return container_of(domain, struct sched_domain, fid);
}

/* Counts a new child of the domain. */
static inline void sched_domain_hold(struct sched_domain *domain)
{
	sched_engine_lock(&domain->engine);
	domain->users++;
	sched_engine_unlock(&domain->engine);
}

int sched_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **out, void *context);
int sched_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **out,
		      void *context);
int sched_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **out,
		  void *context);
int sched_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **out);

extern struct fi_ops_mr sched_mr_ops;

#endif
