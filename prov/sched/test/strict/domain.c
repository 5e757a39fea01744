/* The fabric, the domain and the address vector. */
#include <sys/mman.h>
#include <sys/prctl.h>

#include "strict.h"

static int av_insert(struct fid_av *fid, const void *addr, size_t count, fi_addr_t *out,
		     uint64_t flags, void *context)
{
	struct av *av = (struct av *)fid;

	(void)flags, (void)context;
	for (size_t i = 0; i < count; i++) {
		size_t at = 0;
		uint64_t id;

		memcpy(&id, (const char *)addr + (i + 1) * strict.addr_size - sizeof(id),
		       sizeof(id));
		REQUIRE(id, "an address comes whole from fi_getname");
		while (at < av->count && av->peers[at].id != id)
			at++;
		REQUIRE(at < MAX_PEERS, "too many addresses");
		if (at == av->count)
			av->peers[av->count++] =
				(struct peer){ .id = id, .port = strict_port_map(id) };
		if (av->ep)
			av->ep->port->known[at] = id;
		if (out)
			out[i] = at;
	}
	return count;
}

static int av_close(struct fid *fid)
{
	struct av *av = (struct av *)fid;

	REQUIRE(!av->ep, "an AV closes after its endpoint");
	for (size_t i = 0; i < av->count; i++) {
		if (av->peers[i].port)
			munmap(av->peers[i].port, sizeof(struct port));
	}
	av->domain->users--;
	free(av);
	return 0;
}

static int av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **out,
		   void *context)
{
	static struct fi_ops fid_ops = FID_OPS(.close = av_close, .bind = NOSYS, .control = NOSYS);
	static struct fi_ops_av ops = {
		.size = sizeof(ops), .insert = av_insert, .remove = NOSYS, .lookup = NOSYS
	};
	struct av *av;

	if (attr->flags || attr->name)
		return -FI_ENOSYS;
	av = strict_alloc(sizeof(*av));
	av->fid = (struct fid_av){ { FI_CLASS_AV, context, &fid_ops }, &ops };
	av->domain = (struct domain *)domain;
	av->domain->users++;
	*out = &av->fid;
	return 0;
}

static int domain_close(struct fid *fid)
{
	REQUIRE(!((struct domain *)fid)->users,
		"a domain closes after its regions and other objects");
	free(fid);
	return 0;
}

static int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **out,
		       void *context)
{
	static struct fi_ops fid_ops =
		FID_OPS(.close = domain_close, .bind = NOSYS, .control = NOSYS);
	static struct fi_ops_domain ops = { .size = sizeof(ops),
					    .av_open = av_open,
					    .cq_open = strict_cq_open,
					    .endpoint = strict_ep_open,
					    .cntr_open = NOSYS,
					    .query_atomic = NOSYS };
	struct domain *domain = strict_alloc(sizeof(*domain));

	(void)fabric;
	REQUIRE((info->domain_attr->mr_mode & strict.mr_mode) == strict.mr_mode,
		"a domain keeps the mr_mode of its offer");
	/* This fails only without Yama, where it is not needed. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	domain->fid =
		(struct fid_domain){ { FI_CLASS_DOMAIN, context, &fid_ops }, &ops, &strict_mr_ops };
	domain->has_prov_keys = info->domain_attr->mr_mode & FI_MR_PROV_KEY;
	*out = &domain->fid;
	return 0;
}

static int fabric_close(struct fid *fid)
{
	free(fid);
	return 0;
}

int strict_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **out, void *context)
{
	static struct fi_ops fid_ops =
		FID_OPS(.close = fabric_close, .bind = NOSYS, .control = NOSYS);
	static struct fi_ops_fabric ops = { .size = sizeof(ops),
					    .domain = domain_open,
					    .eq_open = NOSYS,
					    .wait_open = NOSYS,
					    .trywait = strict_trywait };

	*out = strict_alloc(sizeof(**out));
	**out = (struct fid_fabric){ { FI_CLASS_FABRIC, context, &fid_ops },
				     &ops,
				     attr->api_version };
	return 0;
}
