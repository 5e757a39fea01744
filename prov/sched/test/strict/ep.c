/* The endpoint.  It has one AV and one CQ, and shares neither. */
#include <sys/stat.h>

#include "strict.h"

static int ep_bind(struct fid *fid, struct fid *to, uint64_t flags)
{
	struct endpoint *ep = (struct endpoint *)fid;
	struct av *av = (struct av *)to;
	struct cq *cq = (struct cq *)to;
	struct stat bell;

	REQUIRE(!ep->is_enabled, "an endpoint is bound before it is enabled");
	if (to->fclass == FI_CLASS_AV && !ep->av && !av->ep) {
		ep->av = av;
		av->ep = ep;
		for (size_t i = 0; i < av->count; i++)
			ep->port->known[i] = av->peers[i].id;
		return 0;
	}
	if (to->fclass != FI_CLASS_CQ || flags & FI_SELECTIVE_COMPLETION ||
	    (ep->cq ? ep->cq != cq : !!cq->ep))
		return -FI_ENOSYS;
	ep->cq = cq;
	cq->ep = ep;
	if (cq->wait_fd >= 0 && !fstat(cq->bell[1], &bell)) {
		ep->port->bell_fd = cq->bell[1];
		ep->port->bell_inode = bell.st_ino;
	}
	return 0;
}

static int ep_control(struct fid *fid, int command, void *arg)
{
	struct endpoint *ep = (struct endpoint *)fid;

	(void)arg;
	if (command != FI_ENABLE)
		return -FI_ENOSYS;
	REQUIRE(ep->av && ep->cq, "an endpoint needs an AV and a CQ");
	ep->is_enabled = true;
	return 0;
}

/* What identifies the endpoint comes last, so an address that was cut short is noticed. */
static int ep_getname(fid_t fid, void *addr, size_t *size)
{
	struct endpoint *ep = (struct endpoint *)fid;
	size_t room = *size, padding = strict.addr_size - sizeof(ep->port->id);

	if (!ep->is_enabled)
		return -FI_EOPBADSTATE; /* as cxip_ep.c */
	*size = strict.addr_size;
	if (room < *size)
		return -FI_ETOOSMALL;
	memset(addr, 0, padding);
	memcpy((char *)addr + padding, &ep->port->id, sizeof(ep->port->id));
	return 0;
}

static void discard(struct endpoint *ep, struct ops *list)
{
	for (struct op *op = TAILQ_FIRST(list), *next; op; op = next) {
		next = TAILQ_NEXT(op, link);
		if (op->peer)
			op->peer->queued--;
		strict_retire(ep, list, op);
	}
}

static int ep_close(struct fid *fid)
{
	struct endpoint *ep = (struct endpoint *)fid;

	if (ep->bound_regions)
		return -FI_EBUSY; /* fi_mr(3) */
	strict_port_destroy(ep->port);
	discard(ep, &ep->sends);
	discard(ep, &ep->recvs);
	discard(ep, &ep->done);
	if (ep->av)
		ep->av->ep = NULL;
	if (ep->cq)
		ep->cq->ep = NULL;
	LIST_REMOVE(ep, link);
	ep->domain->users--;
	free(ep);
	return 0;
}

int strict_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **out,
		   void *context)
{
	static struct fi_ops fid_ops =
		FID_OPS(.close = ep_close, .bind = ep_bind, .control = ep_control);
	static struct fi_ops_ep ops = {
		.size = sizeof(ops), .cancel = NOSYS, .getopt = NOSYS, .setopt = NOSYS
	};
	static struct fi_ops_cm cm_ops = { .size = sizeof(cm_ops),
					   .setname = NOSYS,
					   .getname = ep_getname };
	struct endpoint *ep = strict_alloc(sizeof(*ep));

	REQUIRE((info->mode & strict.mode) == strict.mode,
		"an endpoint keeps the mode of its offer");
	ep->fid = (struct fid_ep){ .fid = { FI_CLASS_EP, context, &fid_ops },
				   .ops = &ops,
				   .cm = &cm_ops,
				   .msg = &strict_msg_ops,
				   .rma = &strict_rma_ops };
	ep->domain = (struct domain *)domain;
	ep->caps = info->caps;
	ep->seed = ep->pass = 1;
	ep->port = strict_port_create();
	TAILQ_INIT(&ep->sends);
	TAILQ_INIT(&ep->recvs);
	TAILQ_INIT(&ep->done);
	LIST_INSERT_HEAD(&ep->domain->endpoints, ep, link);
	ep->domain->users++;
	for (size_t i = 0; i < ep->domain->region_count; i++) {
		if (ep->domain->regions[i])
			strict_expose(ep, ep->domain->regions[i]);
	}
	*out = &ep->fid;
	return 0;
}
