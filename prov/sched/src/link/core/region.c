/* Registering the memory of a transfer, unless the program or an earlier run has. */
#include "base/log.h"
#include "link/core/core.h"

#define KEY_TRIES 16

void sched_region_revoke(struct sched_region *region)
{
	if (!region || region->is_programs || !region->mr)
		return;
	fi_close(&region->mr->fid);
	region->mr = NULL;
	sched_list_remove(&region->node.entry);
}

void sched_region_release(struct sched_region *region)
{
	if (!region || --region->users)
		return;
	sched_region_revoke(region);
	free(region);
}

void sched_core_revoke_regions(struct sched_core *core)
{
	sched_list_for_each_safe (at, &core->regions)
		sched_region_revoke(container_of(at, struct sched_region, node.entry));
}

/* In turn, so that a stale key opens nothing.  Programs mostly take low ones. */
static uint64_t next_key(struct sched_core *core)
{
	size_t size = core->domain->info->domain_attr->mr_key_size;
	uint64_t quarter = 1ULL << (size && size < sizeof(uint64_t) ? 8 * size - 2 : 62);

	return quarter | (core->last_key++ & (quarter - 1));
}

static int open_region(struct sched_core *core, struct sched_region *region)
{
	uint64_t flags = region->access & FI_REMOTE_READ ? core->type->exact_key_flags : 0;
	int ret = -FI_ENOKEY;

	for (int i = 0; ret == -FI_ENOKEY && i < KEY_TRIES; i++)
		ret = fi_mr_reg(core->domain->domain, (void *)region->start, region->len,
				region->access, 0, next_key(core), flags, &region->mr, NULL);
	if (ret || !(core->mr_mode & FI_MR_ENDPOINT))
		return ret;
	ret = fi_mr_bind(region->mr, &core->ep->fid, 0);
	if (!ret)
		ret = fi_mr_enable(region->mr);
	if (ret)
		fi_close(&region->mr->fid);
	return ret;
}

SCHED_COLD void sched_core_tell_of_memory(struct sched_core *core, const char *what, int err)
{
	if (!core->told_of_memory)
		sched_alert(FI_LOG_MR,
			    "cannot register %s (%s): see the limit on locked memory (ulimit -l), "
			    "and fi_sched_rdma(7) for what is copied instead\n",
			    what, fi_strerror(err));
	core->told_of_memory = true;
}

static struct sched_region *new_region(struct sched_core *core, const void *start, size_t len,
				       uint64_t access)
{
	struct sched_region *region = malloc(sizeof(*region));
	int ret;

	if (!region)
		return NULL;
	*region = (struct sched_region){
		.start = (uintptr_t)start, .len = len, .access = access, .ep = core->ep, .users = 1
	};
	ret = open_region(core, region);
	if (ret) {
		sched_core_tell_of_memory(core, "a buffer", -ret);
		free(region);
		return NULL;
	}
	core->link.links->counts.registrations++;
	sched_list_append(&core->regions, &region->node.entry);
	return region;
}

static bool covers(const struct sched_region *region, const struct iovec *part, uint64_t access)
{
	size_t skip = (uintptr_t)part->iov_base - region->start;

	return region->mr && skip <= region->len && part->iov_len <= region->len - skip &&
	       !(access & ~region->access);
}

static bool serves(const struct sched_core *core, const struct sched_region *region,
		   const struct iovec *part, uint64_t access)
{
	return covers(region, part, access) &&
	       (!(core->mr_mode & FI_MR_ENDPOINT) || region->ep == core->ep);
}

/* A descriptor is looked up, not followed: over TCP a program may pass anything. */
static struct sched_region *find_programs(const struct sched_core *core, const void *desc)
{
	sched_list_for_each (
		at, sched_hash_bucket(&core->domain->regions, sched_descriptor_hash(desc))) {
		struct sched_region *region = container_of(at, struct sched_region, node.entry);

		if (region == desc)
			return region;
	}
	return NULL;
}

bool sched_core_get_region(struct sched_core *core, const struct iovec *part, const void *desc,
			   uint64_t access, struct sched_keep *keep, struct sched_region **out)
{
	struct sched_region *region = desc ? find_programs(core, desc) : NULL;

	if (!region || !serves(core, region, part, access))
		region = keep ? keep->region : NULL;
	if (region && serves(core, region, part, access)) {
		region->users++;
		*out = region;
		return true;
	}
	*out = NULL;
	if (!(access & FI_REMOTE_READ) && !(core->mr_mode & FI_MR_LOCAL))
		return true;
	*out = region = new_region(core, part->iov_base, part->iov_len, access);
	if (region && keep && keep->is_wanted) {
		sched_keep_clear(keep);
		keep->region = region;
		region->users++;
	}
	return region;
}

/*
 * The key of a program's region is too wide, and cannot be revoked.  But if peers may read that
 * memory anyway, ours can stay for the next send of the same bytes.
 */
struct sched_region *sched_core_get_key(struct sched_core *core, const struct sched_buffer *buffer,
					struct sched_keep *keep)
{
	struct sched_region *programs = buffer->desc ? find_programs(core, buffer->desc) : NULL;
	const struct iovec *part = buffer->iov;
	struct sched_region *region;

	if (programs && covers(programs, part, FI_REMOTE_READ) && !(keep && keep->is_wanted)) {
		keep = &programs->sent;
		region = keep->region;
		/* Two transfers share no key, since one may have to revoke it. */
		if (region &&
		    (region->users > 1 || region->ep != core->ep || region->len != part->iov_len))
			sched_keep_clear(keep);
	}
	return sched_core_get_region(core, part, NULL, FI_REMOTE_READ, keep, &region) ? region :
											NULL;
}
