/* Opening, binding, controlling and closing an endpoint. */
#include <rdma/fi_cm.h>

#include "engine/command.h"
#include "ofi/addon.h"
#include "ofi/eq.h"
#include "ofi/info.h"
#include "ofi/op.h"

#define DEFAULT_MIN_MULTI_RECV 64

static struct sched_ep *lock_fid(struct fid *fid)
{
	return sched_ep_lock(container_of(fid, struct fid_ep, fid));
}

static int bind_cq(struct sched_ep *ep, struct sched_cq *cq, uint64_t flags)
{
	struct sched_direction *directions[] = { flags & FI_TRANSMIT ? &ep->tx : NULL,
						 flags & FI_RECV ? &ep->rx : NULL };

	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION))
		return sched_refuse_ctrl(FI_EBADFLAGS, "unknown flags for binding a CQ");
	if ((directions[0] && ep->tx.cq) || (directions[1] && ep->rx.cq))
		return sched_refuse_ctrl(FI_EINVAL, "a CQ is bound for that direction already");
	for (int i = 0; i < 2; i++) {
		if (!directions[i])
			continue;
		directions[i]->cq = cq;
		directions[i]->selective = flags & FI_SELECTIVE_COMPLETION;
		cq->users++;
	}
	return 0;
}

static int bind_cntr(struct sched_ep *ep, struct sched_cntr *cntr, uint64_t flags)
{
	static const uint64_t counted[SCHED_COUNTERS] = {
		[SCHED_COUNT_SEND] = FI_SEND,
		[SCHED_COUNT_RECV] = FI_RECV,
		[SCHED_COUNT_READ] = FI_READ,
		[SCHED_COUNT_WRITE] = FI_WRITE,
	};

	if (flags & ~(FI_SEND | FI_RECV | FI_READ | FI_WRITE))
		return sched_refuse_ctrl(FI_EBADFLAGS,
					 "a counter counts only sends, receives, reads and writes");
	for (int i = 0; i < SCHED_COUNTERS; i++) {
		if (flags & counted[i] && ep->cntrs[i])
			return sched_refuse_ctrl(FI_EINVAL,
						 "a counter is bound for those operations already");
	}
	for (int i = 0; i < SCHED_COUNTERS; i++) {
		if (flags & counted[i]) {
			ep->cntrs[i] = cntr;
			cntr->users++;
		}
	}
	return 0;
}

static int bind_eq(struct sched_ep *ep, struct sched_eq *eq)
{
	/* Only a join has an event for it. */
	if (!ep->addon)
		return 0;
	if (!eq || ep->eq)
		return sched_refuse_ctrl(FI_EINVAL, "an endpoint binds one EQ, of its provider");
	ep->eq = eq;
	atomic_fetch_add(&eq->users, 1);
	return 0;
}

static int bind_object(struct sched_ep *ep, struct fid *bfid, uint64_t flags)
{
	struct sched_cntr *cntr = sched_cntr_of(bfid);
	struct sched_cq *cq = sched_cq_of(bfid);
	struct sched_av *av = sched_av_of(bfid);

	if (ep->enabled)
		return sched_refuse_ctrl(FI_EOPBADSTATE, "the endpoint is enabled already");
	if (cq && cq->domain == ep->domain)
		return bind_cq(ep, cq, flags);
	if (cntr && cntr->domain == ep->domain)
		return bind_cntr(ep, cntr, flags);
	if (av && av->domain == ep->domain && !ep->av) {
		ep->av = av;
		av->users++;
		return 0;
	}
	if (bfid && bfid->fclass == FI_CLASS_EQ)
		return bind_eq(ep, sched_eq_of(bfid));
	return sched_refuse_ctrl(
		FI_EINVAL, "an endpoint binds one AV, and CQs and counters, all of its domain");
}

static int ep_bind(struct fid *fid, struct fid *bfid, uint64_t flags)
{
	struct sched_ep *ep = lock_fid(fid);

	return (int)sched_ep_unlock(ep, bind_object(ep, bfid, flags));
}

static int enable(struct sched_ep *ep)
{
	int ret;

	if (ep->enabled)
		return 0;
	if (!ep->av)
		return sched_refuse_ctrl(FI_ENOAV, "the endpoint has no AV");
	ret = sched_port_enable(&ep->port);
	ep->enabled = !ret;
	sched_engine_note_activity(&ep->domain->engine);
	return ret;
}

static int control_op_flags(struct sched_ep *ep, int command, uint64_t *flags)
{
	bool is_tx = *flags & FI_TRANSMIT;
	uint64_t *op_flags = is_tx ? &ep->tx.op_flags : &ep->rx.op_flags;

	if (is_tx == !!(*flags & FI_RECV))
		return sched_refuse_ctrl(FI_EINVAL,
					 "the flags must name one of FI_TRANSMIT and FI_RECV");
	if (command == FI_GETOPSFLAG)
		*flags = *op_flags;
	else
		*op_flags = *flags & (is_tx ? SCHED_TX_OP_FLAGS : SCHED_RX_OP_FLAGS);
	return 0;
}

static int ep_control(struct fid *fid, int command, void *arg)
{
	struct sched_ep *ep = lock_fid(fid);
	int ret = -FI_ENOSYS;

	if (command == FI_ENABLE)
		ret = enable(ep);
	else if (command == FI_GETOPSFLAG || command == FI_SETOPSFLAG)
		ret = control_op_flags(ep, command, arg);
	return (int)sched_ep_unlock(ep, ret);
}

static int ep_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context)
{
	(void)fid;
	(void)context;
	if (flags || strcmp(name, FI_SCHED_OPS_1) != 0)
		return -FI_ENOSYS;
	*ops = &sched_extension_ops;
	return 0;
}

static void unbind_all(struct sched_ep *ep)
{
	for (int i = 0; i < SCHED_COUNTERS; i++) {
		if (ep->cntrs[i])
			ep->cntrs[i]->users--;
	}
	if (ep->tx.cq)
		ep->tx.cq->users--;
	if (ep->rx.cq)
		ep->rx.cq->users--;
	if (ep->av)
		ep->av->users--;
	if (ep->eq)
		atomic_fetch_sub(&ep->eq->users, 1);
}

static int ep_close(struct fid *fid)
{
	struct sched_ep *ep = container_of(fid, struct sched_ep, fid.fid);
	int ret = ep->addon ? sched_addon.finish(ep->addon) : 0;

	if (ret)
		return ret;
	if (ep->eq)
		sched_eq_remove_joiner(ep);
	sched_ep_lock(&ep->fid);
	if (!sched_list_empty(&ep->port.schedules) || ep->regions)
		return (int)sched_ep_unlock(
			ep, sched_refuse_ctrl(FI_EBUSY, "the endpoint has open %s",
					      ep->regions ? "memory regions" : "schedules"));
	ep->closing = true;
	sched_port_close(&ep->port);
	unbind_all(ep);
	sched_list_remove(&ep->in_domain);
	ep->domain->users--;
	sched_ep_unlock(ep, 0);
	if (ep->addon)
		sched_addon.free(ep->addon);
	for (size_t i = 0; i < ep->num_peer_pages; i++)
		free(ep->peer_pages[i]);
	free(ep->peer_pages);
	free(ep);
	return 0;
}

struct fi_ops sched_ep_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = ep_close,
	.bind = ep_bind,
	.control = ep_control,
	.ops_open = ep_ops_open,
};

static ssize_t ep_cancel(struct fid *fid, void *context)
{
	struct sched_ep *ep = lock_fid(fid);
	struct sched_command *command;

	if (sched_cancel_recv(ep, context))
		return sched_ep_unlock(ep, 0);
	command = sched_command_find(&ep->port, context);
	if (command && command->schedule)
		return sched_ep_unlock(
			ep,
			sched_refuse_ctrl(FI_EBUSY,
					  "command %p is released only when its schedule closes",
					  context));
	if (command)
		sched_command_release(&ep->port, command);
	return sched_ep_unlock(ep, 0);
}

struct option {
	void *value; /* NULL if there is no such option */
	size_t size;
	const char *usage;
};

static struct option find_option(struct fid *fid, int level, int name)
{
	struct sched_ep *ep = container_of(fid, struct sched_ep, fid.fid);

	if (level == FI_OPT_ENDPOINT && name == FI_OPT_MIN_MULTI_RECV)
		return (struct option){ &ep->min_multi_recv, sizeof(size_t),
					"FI_OPT_MIN_MULTI_RECV takes a size_t" };
	if (level == FI_OPT_ENDPOINT && name == FI_SCHED_OPT_KEEP_SILENT_PEERS)
		return (struct option){ &ep->port.proto.keeps_silent_peers, sizeof(bool),
					"FI_SCHED_OPT_KEEP_SILENT_PEERS takes a bool" };
	if (level == FI_OPT_ENDPOINT && name == FI_SCHED_OPT_RUNS_ONLY)
		return (struct option){ &ep->port.runs_only, sizeof(bool),
					"FI_SCHED_OPT_RUNS_ONLY takes a bool" };
	if (level == FI_OPT_ENDPOINT && name == FI_SCHED_OPT_SPARE_CPUS)
		return (struct option){ &ep->port.spare_cpus, sizeof(cpu_set_t),
					"FI_SCHED_OPT_SPARE_CPUS takes a cpu_set_t" };
	if (level == FI_OPT_ENDPOINT && name == FI_SCHED_OPT_COUNTS)
		return (struct option){ &ep->port.proto.links.counts,
					sizeof(struct fi_sched_counts),
					"FI_SCHED_OPT_COUNTS cannot be set" };
	return (struct option){ 0 };
}

static int ep_getopt(struct fid *fid, int level, int name, void *value, size_t *len)
{
	struct option option = find_option(fid, level, name);
	struct sched_ep *ep;
	size_t room;

	if (!option.value)
		return -FI_ENOPROTOOPT;
	room = *len;
	*len = option.size;
	if (room < option.size)
		return -FI_ETOOSMALL;
	ep = lock_fid(fid);
	memcpy(value, option.value, option.size);
	return (int)sched_ep_unlock(ep, 0);
}

static int ep_setopt(struct fid *fid, int level, int name, const void *value, size_t len)
{
	struct option option = find_option(fid, level, name);
	struct sched_ep *ep;

	if (!option.value)
		return -FI_ENOPROTOOPT;
	if (len != option.size || name == FI_SCHED_OPT_COUNTS)
		return sched_refuse_ctrl(FI_EINVAL, "%s", option.usage);
	ep = lock_fid(fid);
	memcpy(option.value, value, len);
	if (name == FI_SCHED_OPT_SPARE_CPUS)
		sched_thread_move(ep->port.engine, &ep->port.spare_cpus);
	/* The thread may be asleep on the strength of the old value. */
	if (name == FI_SCHED_OPT_RUNS_ONLY)
		sched_engine_note_activity(ep->port.engine);
	return (int)sched_ep_unlock(ep, 0);
}

static struct fi_ops_ep ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = ep_cancel,
	.getopt = ep_getopt,
	.setopt = ep_setopt,
	.tx_ctx = SCHED_NOSYS,
	.rx_ctx = SCHED_NOSYS,
	.rx_size_left = SCHED_NOSYS,
	.tx_size_left = SCHED_NOSYS,
};

static int ep_setname(struct fid *fid, void *addr, size_t len)
{
	struct sched_ep *ep = lock_fid(fid);

	if (ep->enabled)
		return (int)sched_ep_unlock(
			ep, sched_refuse_ctrl(FI_EOPBADSTATE, "the endpoint is enabled already"));
	if (!sched_format_is_inet(ep->domain->core.info->addr_format))
		return (int)sched_ep_unlock(
			ep,
			sched_refuse_ctrl(FI_ENOSYS, "this core chooses the endpoint's address"));
	return (int)sched_ep_unlock(ep, fi_setname(&sched_ep_core(ep)->fid, addr, len));
}

static int get_name(struct sched_ep *ep, void *addr, size_t *len)
{
	struct sched_address name;
	size_t room = *len;
	int ret;

	if (ep->domain->core.type->uses_tcp)
		return fi_getname(&sched_ep_core(ep)->fid, addr, len);
	ret = sched_core_get_name(&ep->domain->core, sched_ep_core(ep), &name);
	if (ret)
		return ret;
	*len = name.len;
	sched_copy(addr, name.bytes, MIN(room, name.len));
	return room < name.len ? -FI_ETOOSMALL : 0;
}

static int ep_getname(struct fid *fid, void *addr, size_t *len)
{
	struct sched_ep *ep = lock_fid(fid);

	return (int)sched_ep_unlock(ep, get_name(ep, addr, len));
}

static int ep_join(struct fid_ep *ep, const void *addr, uint64_t flags, struct fid_mc **mc,
		   void *context)
{
	return flags & FI_COLLECTIVE ? sched_addon.join(ep, addr, flags, mc, context) : -FI_ENOSYS;
}

static struct fi_ops_cm cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = ep_setname,
	.getname = ep_getname,
	.getpeer = SCHED_NOSYS,
	.connect = SCHED_NOSYS,
	.listen = SCHED_NOSYS,
	.accept = SCHED_NOSYS,
	.reject = SCHED_NOSYS,
	.shutdown = SCHED_NOSYS,
	.join = ep_join,
};

static int open_port(struct sched_ep *ep, const struct fi_info *info)
{
	struct sched_domain *domain = ep->domain;
	struct fi_info *core_info;
	int ret = sched_core_info(domain->fabric->fid.api_version, info,
				  domain->core.info->fabric_attr->prov_name, &core_info);

	if (ret)
		return ret;
	sched_engine_lock(&domain->engine);
	ep->port.proto.remote_write = sched_report_remote_write;
	ret = sched_port_init(&ep->port, &domain->engine, &domain->core, core_info);
	if (!ret) {
		sched_list_append(&domain->endpoints, &ep->in_domain);
		domain->users++;
	}
	sched_engine_unlock(&domain->engine);
	sched_free_info(core_info);
	return ret;
}

int sched_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **out,
		  void *context)
{
	const char *unmet = info ? sched_unmet_hint(info, true) : "fi_info, which is NULL";
	struct sched_ep *ep;
	int ret;

	if (unmet)
		return sched_refuse_ctrl(FI_EINVAL, "cannot open an endpoint with that %s", unmet);
	ep = calloc(1, sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;
	ep->fid = (struct fid_ep){
		.fid = { FI_CLASS_EP, context, &sched_ep_fid_ops },
		.ops = &ep_ops,
		.cm = &cm_ops,
		.msg = &sched_msg_ops,
		.rma = &sched_rma_ops,
		.tagged = &sched_tagged_ops,
		.atomic = &sched_atomic_ops,
		.collective = sched_addon.ops,
	};
	ep->domain = sched_domain_of(domain);
	ep->caps = info->caps;
	ep->is_rdma = sched_core_is_rdma(ep->domain->core.type, ep->domain->core.info);
	ep->tx.op_flags = info->tx_attr ? info->tx_attr->op_flags : 0;
	ep->rx.op_flags = info->rx_attr ? info->rx_attr->op_flags : 0;
	ep->min_multi_recv = DEFAULT_MIN_MULTI_RECV;
	sched_list_init(&ep->receives);
	sched_list_init(&ep->in_joiners);
	ret = ep->caps & FI_COLLECTIVE ? sched_addon.open(&ep->fid, &ep->addon) : 0;
	if (!ret)
		ret = open_port(ep, info);
	if (ret) {
		if (ep->addon)
			sched_addon.free(ep->addon);
		free(ep);
		return ret;
	}
	*out = &ep->fid;
	return 0;
}
