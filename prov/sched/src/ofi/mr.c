/* Memory regions are the core's, used under our lock.  Messages need none. */
#include "ofi/objects.h"

struct mr {
	struct fid_mr fid;
	struct sched_domain *domain;
	struct fid_mr *core;
};

static int mr_close(struct fid *fid)
{
	struct mr *mr = container_of(fid, struct mr, fid.fid);
	struct sched_domain *domain = mr->domain;
	int ret;

	sched_engine_lock(&domain->engine);
	ret = fi_close(&mr->core->fid);
	if (!ret) {
		domain->users--;
		free(mr);
	}
	sched_engine_unlock(&domain->engine);
	return ret;
}

/* A region serves all the domain's endpoints from the start. */
static int mr_bind(struct fid *fid, struct fid *bfid, uint64_t flags)
{
	(void)fid;
	(void)flags;
	if (bfid->fclass != FI_CLASS_EP)
		return sched_refuse(FI_LOG_MR, FI_ENOSYS,
				    "a memory region binds only to an endpoint");
	return 0;
}

static int mr_control(struct fid *fid, int command, void *arg)
{
	struct mr *mr = container_of(fid, struct mr, fid.fid);
	int ret;

	if (command == FI_ENABLE)
		return 0;
	sched_engine_lock(&mr->domain->engine);
	ret = fi_control(&mr->core->fid, command, arg);
	sched_engine_unlock(&mr->domain->engine);
	return ret;
}

static struct fi_ops mr_fid_ops = SCHED_FID_OPS(mr_close, mr_bind, mr_control);

/* `whole` is the user's attr, which may be longer than ours; or NULL to use only `parts`. */
static int open_mr(struct fid *fid, const struct fi_mr_attr *parts, const struct fi_mr_attr *whole,
		   uint64_t flags, struct fid_mr **out)
{
	struct sched_domain *domain = container_of(fid, struct sched_domain, fid.fid);
	struct mr *mr = calloc(1, sizeof(*mr));
	int ret;

	if (!mr)
		return -FI_ENOMEM;
	sched_engine_lock(&domain->engine);
	if (whole)
		ret = fi_mr_regattr(domain->core.domain, whole, flags, &mr->core);
	else
		ret = fi_mr_regv(domain->core.domain, parts->mr_iov, parts->iov_count,
				 parts->access, parts->offset, parts->requested_key, flags,
				 &mr->core, NULL);
	domain->users += !ret;
	sched_engine_unlock(&domain->engine);
	if (ret) {
		free(mr);
		return ret;
	}
	mr->fid.fid = (struct fid){ FI_CLASS_MR, parts->context, &mr_fid_ops };
	mr->fid.mem_desc = fi_mr_desc(mr->core);
	mr->fid.key = fi_mr_key(mr->core);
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
