/* Memory regions are the core's, used under our lock.  Messages need none, but a card uses them. */
#include "ofi/ep.h"

struct mr {
	struct fid_mr fid;
	struct sched_domain *domain;
	struct sched_region region; /* its descriptor */
	struct sched_ep *ep;	    /* if the core's is bound to one */
};

static int mr_close(struct fid *fid)
{
	struct mr *mr = container_of(fid, struct mr, fid.fid);
	struct sched_domain *domain = mr->domain;
	int ret = 0;

	sched_engine_lock(&domain->engine);
	if (mr->region.users > 1)
		ret = sched_refuse(FI_LOG_MR, FI_EBUSY, "a transfer is using the memory region");
	if (!ret)
		ret = fi_close(&mr->region.mr->fid);
	if (!ret) {
		sched_keep_clear(&mr->region.sent);
		sched_hash_remove(&domain->core.regions, &mr->region.node);
		if (mr->ep)
			mr->ep->regions--;
		domain->users--;
		free(mr);
	}
	sched_engine_unlock(&domain->engine);
	return ret;
}

/* Without FI_MR_ENDPOINT, a region serves all the domain's endpoints from the start. */
static int mr_bind(struct fid *fid, struct fid *bfid, uint64_t flags)
{
	struct mr *mr = container_of(fid, struct mr, fid.fid);
	struct sched_ep *ep;
	int ret;

	if (bfid->fclass != FI_CLASS_EP)
		return sched_refuse(FI_LOG_MR, FI_ENOSYS,
				    "a memory region binds only to an endpoint");
	if (!mr->domain->binds_regions)
		return 0;
	if (bfid->ops != &sched_ep_fid_ops || mr->ep ||
	    container_of(bfid, struct sched_ep, fid.fid)->domain != mr->domain)
		return sched_refuse(FI_LOG_MR, FI_EINVAL,
				    "a memory region binds to one endpoint, of its domain");
	ep = sched_ep_lock(container_of(bfid, struct fid_ep, fid));
	ret = sched_ep_check_enabled(ep);
	if (!ret)
		ret = fi_mr_bind(mr->region.mr, &sched_ep_core(ep)->fid, flags);
	if (!ret) {
		mr->ep = ep;
		ep->regions++;
	}
	return (int)sched_ep_unlock(ep, ret);
}

static int enable(struct mr *mr)
{
	int ret;

	if (!mr->domain->binds_regions)
		return 0;
	if (!mr->ep)
		return sched_refuse(FI_LOG_MR, FI_EINVAL,
				    "the memory region is bound to no endpoint");
	ret = fi_mr_enable(mr->region.mr);
	if (!ret) {
		mr->region.ep = sched_ep_core(mr->ep);
		mr->fid.key = fi_mr_key(mr->region.mr);
	}
	return ret;
}

static int mr_control(struct fid *fid, int command, void *arg)
{
	struct mr *mr = container_of(fid, struct mr, fid.fid);
	int ret;

	sched_engine_lock(&mr->domain->engine);
	ret = command == FI_ENABLE ? enable(mr) : fi_control(&mr->region.mr->fid, command, arg);
	sched_engine_unlock(&mr->domain->engine);
	return ret;
}

static struct fi_ops mr_fid_ops = SCHED_FID_OPS(mr_close, mr_bind, mr_control);

/* `whole` is the user's attr, which may be longer than ours; or NULL to use only `parts`. */
static int open_region(struct sched_core_domain *core, const struct fi_mr_attr *parts,
		       const struct fi_mr_attr *whole, uint64_t flags, struct sched_region *region)
{
	int ret;

	*region = (struct sched_region){
		.access = parts->access, .users = 1, .is_programs = true, .sent.is_wanted = true
	};
	/* A card receives a large message by reading it. */
	if (!whole && parts->access & FI_RECV && sched_core_is_rdma(core->type, core->info))
		region->access |= FI_READ;
	if (whole)
		ret = fi_mr_regattr(core->domain, whole, flags, &region->mr);
	else
		ret = fi_mr_regv(core->domain, parts->mr_iov, parts->iov_count, region->access,
				 parts->offset, parts->requested_key, flags, &region->mr, NULL);
	if (ret)
		return ret;
	if (parts->iov_count == 1) {
		region->start = (uintptr_t)parts->mr_iov->iov_base;
		region->len = parts->mr_iov->iov_len;
	}
	sched_hash_insert(&core->regions, &region->node, sched_descriptor_hash(region));
	return 0;
}

static int open_mr(struct fid *fid, const struct fi_mr_attr *parts, const struct fi_mr_attr *whole,
		   uint64_t flags, struct fid_mr **out)
{
	struct sched_domain *domain = container_of(fid, struct sched_domain, fid.fid);
	struct mr *mr = calloc(1, sizeof(*mr));
	int ret;

	if (!mr)
		return -FI_ENOMEM;
	sched_engine_lock(&domain->engine);
	ret = open_region(&domain->core, parts, whole, flags, &mr->region);
	domain->users += !ret;
	sched_engine_unlock(&domain->engine);
	if (ret) {
		free(mr);
		return ret;
	}
	mr->fid.fid = (struct fid){ FI_CLASS_MR, parts->context, &mr_fid_ops };
	mr->fid.mem_desc = &mr->region;
	mr->fid.key = fi_mr_key(mr->region.mr);
	mr->domain = domain;
	*out = &mr->fid;
	return 0;
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		      struct fid_mr **mr)
{
	if (!attr)
		return sched_refuse(FI_LOG_MR, FI_EINVAL, "the region's attributes are NULL");
	return open_mr(fid, attr, attr, flags, mr);
}

static int mr_regv(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
		   uint64_t offset, uint64_t requested_key, uint64_t flags, struct fid_mr **mr,
		   void *context)
{
	struct fi_mr_attr parts = { .mr_iov = iov,
				    .iov_count = count,
				    .access = access,
				    .offset = offset,
				    .requested_key = requested_key,
				    .context = context };

	return open_mr(fid, &parts, NULL, flags, mr);
}

static int mr_reg(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset,
		  uint64_t requested_key, uint64_t flags, struct fid_mr **mr, void *context)
{
	return mr_regv(fid, &(struct iovec){ (void *)buf, len }, 1, access, offset, requested_key,
		       flags, mr, context);
}

struct fi_ops_mr sched_mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = mr_reg,
	.regv = mr_regv,
	.regattr = mr_regattr,
};
