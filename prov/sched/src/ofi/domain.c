/* The domain: an engine, over a domain of the core. */
#include "ofi/addon.h"
#include "ofi/av.h"
#include "ofi/cntr.h"
#include "ofi/cq.h"
#include "ofi/info.h"
#include "ofi/op.h"

static void free_domain(struct sched_domain *domain)
{
	sched_engine_close(&domain->engine);
	if (domain->core.domain)
		fi_close(&domain->core.domain->fid);
	if (domain->core.fabric)
		fi_close(&domain->core.fabric->fid);
	sched_free_info(domain->core.info);
	sched_hash_free(&domain->core.regions);
	for (int i = 0; i < SCHED_POOLS; i++)
		sched_pool_free(&domain->pools[i]);
	free(domain);
}

static int domain_close(struct fid *fid)
{
	struct sched_domain *domain = container_of(fid, struct sched_domain, fid.fid);
	unsigned int users;

	sched_engine_lock(&domain->engine);
	users = domain->users;
	sched_engine_unlock(&domain->engine);
	if (users)
		return sched_refuse_close("domain", users);
	atomic_fetch_sub(&domain->fabric->users, 1);
	free_domain(domain);
	return 0;
}

/* Nothing here is asynchronous, so an EQ never gets an event from the domain. */
static int domain_bind(struct fid *fid, struct fid *bfid, uint64_t flags)
{
	(void)fid;
	if (bfid->fclass != FI_CLASS_EQ || flags)
		return sched_refuse(FI_LOG_DOMAIN, FI_ENOSYS,
				    "a domain binds only an EQ, with no flags");
	return 0;
}

static int domain_control(struct fid *fid, int command, void *arg)
{
	struct sched_domain *domain = container_of(fid, struct sched_domain, fid.fid);
	int ret;

	if (command != FI_MAP_RAW_MR && command != FI_UNMAP_KEY)
		return -FI_ENOSYS;
	sched_engine_lock(&domain->engine);
	ret = fi_control(&domain->core.domain->fid, command, arg);
	sched_engine_unlock(&domain->engine);
	return ret;
}

static int query_atomic(struct fid_domain *fid, enum fi_datatype datatype, enum fi_op op,
			struct fi_atomic_attr *attr, uint64_t flags)
{
	struct sched_domain *domain = sched_domain_of(fid);
	int ret = -FI_EOPNOTSUPP;

	sched_engine_lock(&domain->engine);
	if (domain->core.info->caps & FI_ATOMIC)
		ret = fi_query_atomic(domain->core.domain, datatype, op, attr, flags);
	sched_engine_unlock(&domain->engine);
	return ret;
}

static int query_collective(struct fid_domain *domain, enum fi_collective_op coll,
			    struct fi_collective_attr *attr, uint64_t flags)
{
	return sched_addon.query(domain, coll, attr, flags);
}

static struct fi_ops domain_fid_ops = SCHED_FID_OPS(domain_close, domain_bind, domain_control);

static struct fi_ops_domain domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = sched_av_open,
	.cq_open = sched_cq_open,
	.endpoint = sched_ep_open,
	.scalable_ep = SCHED_NOSYS,
	.cntr_open = sched_cntr_open,
	.poll_open = sched_poll_open,
	.stx_ctx = SCHED_NOSYS,
	.srx_ctx = SCHED_NOSYS,
	.query_atomic = query_atomic,
	.query_collective = query_collective,
};

static void wake_application(struct sched_engine *engine)
{
	struct sched_domain *domain = container_of(engine, struct sched_domain, engine);

	sched_list_for_each (at, &domain->wait_objects)
		sched_wait_object_signal(container_of(at, struct sched_wait_object, entry));
	sched_engine_signal(engine);
}

static int open_core(struct sched_domain *domain, const struct fi_info *info)
{
	int ret = sched_core_info(domain->fabric->fid.api_version, info, NULL, &domain->core.info);

	if (ret)
		return ret;
	/* A core may claim atomics whether asked or not. */
	domain->core.info->caps &= info->caps | ~FI_ATOMIC;
	domain->core.type = sched_core_type_named(domain->core.info->fabric_attr->prov_name);
	domain->binds_regions = info->domain_attr &&
				info->domain_attr->mr_mode &
					domain->core.info->domain_attr->mr_mode & FI_MR_ENDPOINT;
	ret = sched_hash_init(&domain->core.regions);
	if (!ret)
		ret = fi_fabric(domain->core.info->fabric_attr, &domain->core.fabric, NULL);
	if (!ret)
		ret = fi_domain(domain->core.fabric, domain->core.info, &domain->core.domain, NULL);
	if (ret)
		sched_warn(FI_LOG_DOMAIN, "cannot open the core's domain: %s", fi_strerror(-ret));
	return ret;
}

int sched_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **out,
		      void *context)
{
	static const size_t sizes[SCHED_POOLS] = {
		[SCHED_POOL_MESSAGES] = sizeof(struct sched_message_op),
		[SCHED_POOL_RMAS] = sizeof(struct sched_rma_op),
		[SCHED_POOL_RUNS] = sizeof(struct sched_run_event),
	};
	struct sched_domain *domain;
	int ret;

	if (!info || !info->fabric_attr)
		return sched_refuse(FI_LOG_DOMAIN, FI_EINVAL, "a domain needs an fi_info");
	domain = calloc(1, sizeof(*domain));
	if (!domain)
		return -FI_ENOMEM;
	domain->fid.fid = (struct fid){ FI_CLASS_DOMAIN, context, &domain_fid_ops };
	domain->fid.ops = &domain_ops;
	domain->fid.mr = &sched_mr_ops;
	domain->fabric = container_of(fabric, struct sched_fabric, fid);
	domain->engine.needs_app = wake_application;
	sched_list_init(&domain->endpoints);
	sched_list_init(&domain->wait_objects);
	ret = sched_engine_init(&domain->engine);
	if (ret) {
		free(domain);
		return ret;
	}

	ret = open_core(domain, info);
	for (int i = 0; i < SCHED_POOLS && !ret; i++)
		ret = sched_pool_init(&domain->pools[i], sizes[i], 4, SCHED_TX_SIZE);
	if (ret) {
		free_domain(domain);
		return ret;
	}
	atomic_fetch_add(&domain->fabric->users, 1);
	*out = &domain->fid;
	return 0;
}
