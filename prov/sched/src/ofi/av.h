/* The address vector.  Of either type, an fi_addr_t is an index. */
#ifndef SCHED_AV_H
#define SCHED_AV_H

#include "ofi/av_table.h"
#include "ofi/objects.h"

struct sched_av {
	struct fid_av fid;
	struct sched_domain *domain;
	struct sched_av_table table;
	bool is_async;
	struct sched_eq *eq;
	unsigned int users;
};

int sched_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **out,
		  void *context);
/* NULL unless the fid is one of our AVs. */
struct sched_av *sched_av_of(struct fid *fid);

static inline bool sched_av_takes_inet(const struct sched_av *av)
{
	return sched_format_is_inet(av->domain->core.info->addr_format);
}

/* Inserting by host and service: av_names.c */

int sched_av_insertsvc(struct fid_av *av, const char *node, const char *service, fi_addr_t *fi_addr,
		       uint64_t flags, void *context);
int sched_av_insertsym(struct fid_av *fid, const char *node, size_t nodecnt, const char *service,
		       size_t svccnt, fi_addr_t *fi_addr, uint64_t flags, void *context);

#endif
