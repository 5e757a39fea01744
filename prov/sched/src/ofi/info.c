/* The attributes that this provider advertises. */
#include "ofi/info.h"

#include <sys/param.h>

#include "ofi/objects.h"

#define TRANSFER_CAPS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define DOMAIN_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define TX_CAPS (FI_SCHEDULE | FI_COLLECTIVE | TRANSFER_CAPS | FI_SEND | FI_READ | FI_WRITE)
#define RX_CAPS                                                                   \
	(FI_SCHEDULE | FI_COLLECTIVE | TRANSFER_CAPS | FI_RECV | FI_REMOTE_READ | \
	 FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_SOURCE | FI_MULTI_RECV)
#define ALL_CAPS (TX_CAPS | RX_CAPS | DOMAIN_CAPS)
#define RMA_MODIFIERS (SCHED_RMA_CAPS & ~TRANSFER_CAPS)

/* Nothing but memory limits these. */
#define RX_SIZE ((size_t)1 << 20)
#define OBJECT_COUNT ((size_t)1 << 16)
/* Any bit may be ignored by itself. */
#define ANY_TAG_FORMAT 0xaaaaaaaaaaaaaaaaULL

/* A field of the hints, or 0 if they leave out that part. */
#define HINT(part, field) (hints && hints->part ? hints->part->field : 0)

uint64_t sched_caps_named(const struct fi_info *hints)
{
	return (hints ? hints->caps : 0) | HINT(tx_attr, caps) | HINT(rx_attr, caps);
}

const char *sched_unmet_hint(const struct fi_info *hints, bool has_thread)
{
	const struct {
		const char *name;
		bool unmet;
	} checks[] = {
		{ "caps",
		  sched_caps_named(hints) & ~ALL_CAPS || HINT(domain_attr, caps) & ~DOMAIN_CAPS },
		{ "type", HINT(ep_attr, type) && HINT(ep_attr, type) != FI_EP_RDM },
		{ "protocol", HINT(ep_attr, protocol) &&
				      HINT(ep_attr, protocol) != SCHED_PROTOCOL &&
				      HINT(ep_attr, protocol) != FI_SCHED_PROTO_RDMA },
		{ "protocol_version", HINT(ep_attr, protocol_version) > SCHED_WIRE_VERSION },
		{ "max_msg_size", HINT(ep_attr, max_msg_size) > SCHED_MAX_MSG_SIZE },
		{ "tx_ctx_cnt",
		  HINT(ep_attr, tx_ctx_cnt) > 1 || HINT(domain_attr, max_ep_tx_ctx) > 1 },
		{ "rx_ctx_cnt",
		  HINT(ep_attr, rx_ctx_cnt) > 1 || HINT(domain_attr, max_ep_rx_ctx) > 1 },
		{ "shared contexts",
		  HINT(domain_attr, max_ep_stx_ctx) || HINT(domain_attr, max_ep_srx_ctx) },
		{ "auth_key_size",
		  HINT(ep_attr, auth_key_size) || HINT(domain_attr, auth_key_size) },
		{ "op_flags", HINT(tx_attr, op_flags) & ~SCHED_TX_OP_FLAGS ||
				      HINT(rx_attr, op_flags) & ~SCHED_RX_OP_FLAGS },
		{ "msg_order",
		  (HINT(tx_attr, msg_order) | HINT(rx_attr, msg_order)) & SCHED_ORDER_WITH_SENDS },
		{ "comp_order", HINT(tx_attr, comp_order) || HINT(rx_attr, comp_order) },
		{ "inject_size", HINT(tx_attr, inject_size) > SCHED_INJECT_SIZE },
		{ "size", HINT(tx_attr, size) > SCHED_TX_SIZE || HINT(rx_attr, size) > RX_SIZE },
		{ "iov_limit", HINT(tx_attr, iov_limit) > SCHED_IOV_LIMIT ||
				       HINT(rx_attr, iov_limit) > SCHED_IOV_LIMIT ||
				       HINT(tx_attr, rma_iov_limit) > SCHED_IOV_LIMIT },
		{ "cq_cnt or cntr_cnt", HINT(domain_attr, cq_cnt) > OBJECT_COUNT ||
						HINT(domain_attr, cntr_cnt) > OBJECT_COUNT },
		{ "mr_key_size", HINT(domain_attr, mr_key_size) > sizeof(uint64_t) },
		{ "cq_data_size", HINT(domain_attr, cq_data_size) > sizeof(uint64_t) },
		{ "data_progress, with the progress thread off",
		  HINT(domain_attr, data_progress) == FI_PROGRESS_AUTO && !has_thread },
	};

	for (size_t i = 0; i < sizeof(checks) / sizeof(*checks); i++) {
		if (checks[i].unmet)
			return checks[i].name;
	}
	return NULL;
}

bool sched_caps_are_open(const struct fi_info *hints)
{
	uint64_t caps = sched_caps_named(hints);

	/* Naming any of libfabric's primary capabilities rules out the others. */
	return !(caps & TRANSFER_CAPS) &&
	       (caps & FI_SCHEDULE || !(caps & (FI_DIRECTED_RECV | FI_COLLECTIVE)));
}

uint64_t sched_caps_wanted(const struct fi_info *hints)
{
	uint64_t caps = sched_caps_named(hints);

	/* Only on request, since an endpoint with it keeps its EQ from closing. */
	if (!caps)
		return ALL_CAPS & ~FI_COLLECTIVE;
	if (sched_caps_are_open(hints))
		caps |= TRANSFER_CAPS;
	if (caps & (FI_MSG | FI_TAGGED | FI_COLLECTIVE) && !(caps & (FI_SEND | FI_RECV)))
		caps |= FI_SEND | FI_RECV;
	if (caps & (FI_RMA | FI_ATOMIC) && !(caps & RMA_MODIFIERS))
		caps |= RMA_MODIFIERS;
	return caps | FI_SCHEDULE | DOMAIN_CAPS | (caps & FI_RECV ? FI_MULTI_RECV : 0);
}

static void offer_domain(struct fi_domain_attr *attr, const struct fi_info *hints, bool has_thread)
{
	enum fi_progress progress = has_thread ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL;

	attr->domain = HINT(domain_attr, domain);
	attr->threading = HINT(domain_attr, threading) ?: FI_THREAD_SAFE;
	attr->control_progress = HINT(domain_attr, control_progress) ?: progress;
	/* Only a join outlasts its call.  Refusing would stop programs that do read their queues.
	 */
	if (attr->control_progress == FI_PROGRESS_AUTO && sched_caps_named(hints) & FI_COLLECTIVE)
		attr->control_progress = progress;
	attr->data_progress = HINT(domain_attr, data_progress) ?: progress;
	attr->resource_mgmt = HINT(domain_attr, resource_mgmt) ?: FI_RM_ENABLED;
	attr->av_type = HINT(domain_attr, av_type);
	attr->cq_data_size = MIN(attr->cq_data_size, sizeof(uint64_t));
	attr->cq_cnt = attr->cntr_cnt = OBJECT_COUNT;
	attr->tx_ctx_cnt = attr->rx_ctx_cnt = attr->ep_cnt;
	attr->max_ep_tx_ctx = attr->max_ep_rx_ctx = 1;
	attr->max_ep_stx_ctx = attr->max_ep_srx_ctx = 0;
	attr->mode = 0;
	attr->max_err_data = sizeof(struct fi_sched_error);
}

/* For a core that does not use TCP.  Its needs and limits show only in RMA, which is its own. */
static void hide_core(struct fi_info *info, uint64_t caps)
{
	struct fi_domain_attr *domain = info->domain_attr;

	if (caps & (FI_RMA | FI_ATOMIC)) {
		domain->mr_mode &= ~FI_MR_LOCAL;
	} else {
		domain->mr_mode = 0;
		domain->mr_key_size = MIN(domain->mr_key_size, sizeof(uint64_t));
		domain->cq_data_size = sizeof(uint64_t);
		info->ep_attr->max_msg_size = SCHED_MAX_MSG_SIZE;
		info->tx_attr->iov_limit = SCHED_IOV_LIMIT;
	}
	info->tx_attr->msg_order |= FI_ORDER_SAS;
	info->rx_attr->msg_order |= FI_ORDER_SAS;
	info->ep_attr->msg_prefix_size = 0;
	/* The core finds its key again when it is opened. */
	free(domain->auth_key);
	free(info->ep_attr->auth_key);
	domain->auth_key = info->ep_attr->auth_key = NULL;
	domain->auth_key_size = info->ep_attr->auth_key_size = 0;
	if (sched_format_is_inet(info->addr_format))
		return;
	free(info->src_addr);
	free(info->dest_addr);
	info->src_addr = info->dest_addr = NULL;
	info->src_addrlen = info->dest_addrlen = 0;
	info->addr_format = FI_FORMAT_UNSPEC;
}

void sched_make_offer(struct fi_info *info, const struct sched_core_type *type,
		      const struct fi_info *hints, uint64_t caps, bool has_thread)
{
	bool is_rdma = sched_core_is_rdma(type, info);

	if (type->uses_tcp) {
		info->tx_attr->iov_limit = SCHED_IOV_LIMIT;
		info->domain_attr->cq_data_size = sizeof(uint64_t);
	} else {
		hide_core(info, caps);
	}
	info->caps = caps;
	info->mode = 0;
	/* Programs that did not ask for it may check these two for flags that they do not know. */
	caps &= sched_caps_named(hints) | ~FI_SCHEDULE;
	info->tx_attr->caps = caps & TX_CAPS;
	info->tx_attr->mode = 0;
	info->tx_attr->op_flags = HINT(tx_attr, op_flags);
	info->tx_attr->msg_order &= ~SCHED_ORDER_WITH_SENDS;
	info->tx_attr->comp_order = 0;
	info->tx_attr->inject_size = SCHED_INJECT_SIZE;
	info->tx_attr->size = SCHED_TX_SIZE;
	info->tx_attr->iov_limit = MIN(info->tx_attr->iov_limit, SCHED_IOV_LIMIT);
	info->tx_attr->rma_iov_limit = MIN(info->tx_attr->rma_iov_limit, SCHED_IOV_LIMIT);

	info->rx_attr->caps = caps & RX_CAPS;
	info->rx_attr->mode = 0;
	info->rx_attr->op_flags = HINT(rx_attr, op_flags);
	info->rx_attr->msg_order &= ~SCHED_ORDER_WITH_SENDS;
	info->rx_attr->comp_order = 0;
	info->rx_attr->total_buffered_recv = 0;
	info->rx_attr->size = HINT(rx_attr, size) ?: SCHED_TX_SIZE;
	info->rx_attr->iov_limit = SCHED_IOV_LIMIT;

	info->ep_attr->protocol = is_rdma ? FI_SCHED_PROTO_RDMA : SCHED_PROTOCOL;
	info->ep_attr->protocol_version = SCHED_WIRE_VERSION;
	info->ep_attr->max_msg_size = MIN(info->ep_attr->max_msg_size, SCHED_MAX_MSG_SIZE);
	info->ep_attr->mem_tag_format = HINT(ep_attr, mem_tag_format) ?: ANY_TAG_FORMAT;
	info->ep_attr->tx_ctx_cnt = info->ep_attr->rx_ctx_cnt = 1;

	info->domain_attr->caps = caps & DOMAIN_CAPS;
	offer_domain(info->domain_attr, hints, has_thread);
	info->fabric_attr->fabric = HINT(fabric_attr, fabric);
}
