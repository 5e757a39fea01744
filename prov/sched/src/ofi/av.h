/* The address vector.  Of either type, an fi_addr_t is an index. */
#ifndef SCHED_AV_H
#define SCHED_AV_H

#include "ofi/objects.h"

struct sched_av_entry {
	struct sched_hash_node by_address;
	struct sched_address address;
	uint32_t index;
	uint32_t insertions;
};

struct sched_av {
	struct fid_av fid;
	struct sched_domain *domain;
	struct sched_av_entry **entries; /* NULL where one was removed */
	size_t capacity;
	size_t lowest_free; /* none below it is */
	struct sched_hash by_address;
	size_t address_size;
	bool is_async;
	struct sched_eq *eq;
	unsigned int users;
};

int sched_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **out,
		  void *context);
/* NULL unless the fid is one of our AVs. */
struct sched_av *sched_av_of(struct fid *fid);

/* NULL if the AV has no such entry. */
static inline struct sched_av_entry *sched_av_at(const struct sched_av *av, fi_addr_t addr)
{
	return addr < av->capacity ? av->entries[addr] : NULL;
}

struct sched_av_entry *sched_av_find(struct sched_av *av, const struct sched_address *address);

/* Inserting by host and service: av_names.c */

int sched_av_insertsvc(struct fid_av *av, const char *node, const char *service, fi_addr_t *fi_addr,
		       uint64_t flags, void *context);
int sched_av_insertsym(struct fid_av *fid, const char *node, size_t nodecnt, const char *service,
		       size_t svccnt, fi_addr_t *fi_addr, uint64_t flags, void *context);

#endif
