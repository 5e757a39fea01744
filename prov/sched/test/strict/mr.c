/* Memory regions.  A descriptor is an index and a serial number, so a stale one is recognised. */
#include <sys/mman.h>

#include "fabtests/faults/census.h"
#include "strict.h"

#define MR_NOCACHE (1ULL << 60) /* libfabric's private flag */
#define INDEX(desc) ((uintptr_t)(desc) % MAX_REGIONS)

static atomic_size_t registrations, locked_bytes, remote_regions, remote_bytes;

void strict_census(struct strict_census *census)
{
	*census = (struct strict_census){ registrations, remote_regions, remote_bytes };
}

struct region *strict_region(const struct domain *domain, const void *desc)
{
	struct region *region = domain->regions[INDEX(desc)];

	return region && region->fid.mem_desc == desc ? region : NULL;
}

/* Lets peers reach the region through this endpoint, if they should. */
void strict_expose(struct endpoint *ep, const struct region *region)
{
	size_t index = INDEX(region->fid.mem_desc);
	struct window *window = &ep->port->windows[index];

	if (!region->is_enabled || !(region->access & REMOTE_ACCESS) ||
	    (region->ep && region->ep != ep))
		return;
	window->base = strict.mr_mode & FI_MR_VIRT_ADDR ? region->start : 0;
	window->start = region->start;
	window->len = region->len;
	window->access = region->access;
	window->key = region->key + 1;
	ep->port->window_count = MAX(ep->port->window_count, index + 1);
}

static void enable(struct region *region)
{
	region->is_enabled = true;
	region->fid.key = region->key;
	for (struct endpoint *ep = LIST_FIRST(&region->domain->endpoints); ep;
	     ep = LIST_NEXT(ep, link))
		strict_expose(ep, region);
}

/* The rules of binding are those of FI_MR_ENDPOINT in fi_mr(3), and of cxip_mr.c. */
static int mr_bind(struct fid *fid, struct fid *to, uint64_t flags)
{
	struct region *region = (struct region *)fid;
	struct endpoint *ep = (struct endpoint *)to;

	if (!(strict.mr_mode & FI_MR_ENDPOINT) || to->fclass != FI_CLASS_EP)
		return -FI_ENOSYS;
	REQUIRE(!region->ep, "a region binds to one endpoint only");
	REQUIRE(ep->is_enabled && ep->domain == region->domain && !flags,
		"a region binds to an enabled endpoint of its domain, with no flags");
	region->ep = ep;
	ep->bound_regions++;
	return 0;
}

static int mr_control(struct fid *fid, int command, void *arg)
{
	struct region *region = (struct region *)fid;

	(void)arg;
	if (!(strict.mr_mode & FI_MR_ENDPOINT) || command != FI_ENABLE)
		return -FI_ENOSYS;
	REQUIRE(region->ep, "a region is bound before it is enabled");
	if (!region->is_enabled)
		enable(region);
	return 0;
}

static int mr_close(struct fid *fid)
{
	struct region *region = (struct region *)fid;
	struct domain *domain = region->domain;
	void *desc = region->fid.mem_desc;

	for (struct endpoint *ep = LIST_FIRST(&domain->endpoints); ep; ep = LIST_NEXT(ep, link)) {
		for (struct op *op = TAILQ_FIRST(&ep->recvs); op && strict.recv_pins_region;
		     op = TAILQ_NEXT(op, link))
			REQUIRE(op->desc[0] != desc && op->desc[1] != desc,
				"a region stays open while a receive is posted in it");
		strict_port_revoke(ep->port, &ep->port->windows[INDEX(desc)]);
	}
	if (region->ep)
		region->ep->bound_regions--;
	if (region->access & REMOTE_ACCESS) {
		remote_regions--;
		remote_bytes -= region->len;
	}
	locked_bytes -= region->len;
	domain->regions[INDEX(desc)] = NULL;
	domain->users--;
	free(region);
	return 0;
}

/* As cxip_mr.c does. */
static int check_user_key(const struct domain *domain, uint64_t key)
{
	for (size_t i = 0; i < domain->region_count; i++) {
		const struct region *other = domain->regions[i];

		if (other && other->access & REMOTE_ACCESS && other->key == key)
			return -FI_ENOKEY;
	}
	return key > UINT32_MAX ? -FI_EKEYREJECTED : 0;
}

static int mr_reg(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset,
		  uint64_t key, uint64_t flags, struct fid_mr **out, void *context)
{
	static struct fi_ops ops =
		FID_OPS(.close = mr_close, .bind = mr_bind, .control = mr_control);
	struct domain *domain = (struct domain *)fid;
	size_t index = 0, serial, in_page = (uintptr_t)buf % getpagesize();
	int ret =
		access & REMOTE_ACCESS && !domain->has_prov_keys ? check_user_key(domain, key) : 0;
	struct region *region;

	REQUIRE(!offset && !(flags & ~MR_NOCACHE), "a registration has no offset and no flags");
	if (ret)
		return ret;
	/* FI_MR_ALLOCATED: msync fails on pages that are not mapped. */
	if (len && msync((void *)((uintptr_t)buf - in_page), in_page + len, MS_ASYNC))
		return -FI_EFAULT;
	while (index < MAX_REGIONS && domain->regions[index])
		index++;
	if (atomic_fetch_add(&locked_bytes, len) + len > strict.memlock || index == MAX_REGIONS) {
		locked_bytes -= len;
		return -FI_ENOMEM;
	}
	serial = ++registrations;
	/* Keys differ between processes, and cxi's own need all of 8 bytes. */
	if (domain->has_prov_keys)
		key = (uint32_t)(serial + getpid() * 0x9e3779b1U) |
		      (strict.mr_mode & FI_MR_PROV_KEY ? 0 : 1ULL << 62);
	region = strict_alloc(sizeof(*region));
	*region = (struct region){
		.domain = domain, .key = key, .start = (uintptr_t)buf, .len = len, .access = access
	};
	region->fid.fid = (struct fid){ FI_CLASS_MR, context, &ops };
	region->fid.mem_desc = (void *)(serial * MAX_REGIONS + index);
	region->fid.key = domain->has_prov_keys ? FI_KEY_NOTAVAIL : key;
	domain->regions[index] = region;
	domain->region_count = MAX(domain->region_count, index + 1);
	domain->users++;
	if (access & REMOTE_ACCESS) {
		remote_regions++;
		remote_bytes += len;
	}
	if (!(strict.mr_mode & FI_MR_ENDPOINT))
		enable(region);
	*out = &region->fid;
	return 0;
}

static int mr_regv(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
		   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **out,
		   void *context)
{
	REQUIRE(count == 1, "a region has one iovec");
	return mr_reg(fid, iov->iov_base, iov->iov_len, access, offset, key, flags, out, context);
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		      struct fid_mr **out)
{
	return mr_regv(fid, attr->mr_iov, attr->iov_count, attr->access, attr->offset,
		       attr->requested_key, flags, out, attr->context);
}

struct fi_ops_mr strict_mr_ops = { sizeof(strict_mr_ops), mr_reg, mr_regv, mr_regattr };
