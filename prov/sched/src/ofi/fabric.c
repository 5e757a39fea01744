/* The fabric.  Each domain opens the core's for itself, so this only counts its children. */
#include "ofi/cntr.h"
#include "ofi/cq.h"
#include "ofi/eq.h"

ssize_t sched_nosys(void)
{
	return -FI_ENOSYS;
}

static int fabric_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int ret = 0;

	(void)fabric;
	for (int i = 0; i < count && !ret; i++) {
		if (sched_cq_of(fids[i]))
			ret = sched_cq_trywait(sched_cq_of(fids[i]));
		else if (sched_cntr_of(fids[i]))
			ret = sched_cntr_trywait(sched_cntr_of(fids[i]));
		else if (sched_eq_of(fids[i]))
			ret = sched_eq_trywait(sched_eq_of(fids[i]));
		else
			ret = sched_refuse(
				FI_LOG_FABRIC, FI_EINVAL,
				"fi_trywait takes this provider's CQs, counters and EQs");
	}
	return ret;
}

static int fabric_close(struct fid *fid)
{
	struct sched_fabric *fabric = container_of(fid, struct sched_fabric, fid.fid);

	if (atomic_load(&fabric->users))
		return sched_refuse_close("fabric", atomic_load(&fabric->users));
	free(fabric);
	return 0;
}

static struct fi_ops fabric_fid_ops = SCHED_FID_OPS(fabric_close, SCHED_NOSYS, SCHED_NOSYS);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = sched_domain_open,
	.passive_ep = SCHED_NOSYS,
	.eq_open = sched_eq_open,
	.wait_open = SCHED_NOSYS,
	.trywait = fabric_trywait,
};

int sched_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **out, void *context)
{
	struct sched_fabric *fabric = calloc(1, sizeof(*fabric));

	(void)attr;
	if (!fabric)
		return -FI_ENOMEM;
	fabric->fid.fid = (struct fid){ FI_CLASS_FABRIC, context, &fabric_fid_ops };
	fabric->fid.ops = &fabric_ops;
	*out = &fabric->fid;
	return 0;
}
