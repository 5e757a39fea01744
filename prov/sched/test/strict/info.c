/* The entry point, the rules of each card, and fi_getinfo. */
#include <dlfcn.h>

#include <rdma/providers/fi_prov.h>

#include "strict.h"

#define TX_CAPS (FI_MSG | FI_SEND | FI_RMA | FI_READ | FI_WRITE)
#define RX_CAPS (FI_MSG | FI_RECV | FI_RMA | REMOTE_ACCESS)
#define COMM_CAPS (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define CAPS (TX_CAPS | RX_CAPS | COMM_CAPS)
#define NAME "strict"

/* The efa-direct fabric. */
static const struct rules efa = {
	.like = "efa",
	.mode = FI_CONTEXT2, /* fi_efa(7), "Modes" */
	.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
	.addr_format = FI_ADDR_EFA,
	.addr_size = 32,
	.iov_limit = 2, /* this and the next two are limits of the device */
	.inject_size = 32,
	.msg_size = SLOT_SIZE,
	.has_wait_fd = true,	  /* fi_efa(7), "Completion events" */
	.target_needs_av = true,  /* fi_efa(7), "RMA operations" */
	.recv_pins_region = true, /* fi_efa(7), "MR aborting" */
};

/* It has no wait object here, to stand for all cores that have none. */
static const struct rules cxi = {
	.like = "cxi",
	.order = FI_ORDER_SAS,			     /* CXIP_MSG_ORDER */
	.mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED, /* fi_cxi(7) */
	.addr_format = FI_ADDR_CXI,
	.addr_size = 8,
	.iov_limit = 1,
	.inject_size = MAX_INJECT, /* CXIP_INJECT_SIZE */
	.rma_inject_size = MAX_INJECT,
	.msg_size = MAX_TRANSFER,
};

struct rules strict;

/* The one that we were linked with may give a shorter fi_info than the running library frees. */
static __typeof__(fi_dupinfo) *dupinfo;

ssize_t strict_nosys(void)
{
	return -FI_ENOSYS;
}

static bool is_ours(const char *name)
{
	return !name || !strcmp(name, NAME);
}

static bool lacks_mode(uint64_t mode)
{
	return (mode & strict.mode) != strict.mode;
}

static bool meets(const struct fi_info *hints, const struct fi_info *offer)
{
	const struct fi_tx_attr *tx = hints->tx_attr;
	const struct fi_rx_attr *rx = hints->rx_attr;
	const struct fi_ep_attr *ep = hints->ep_attr;
	const struct fi_domain_attr *domain = hints->domain_attr;

	if (hints->caps & ~CAPS || lacks_mode(hints->mode) || hints->dest_addr ||
	    (hints->addr_format && hints->addr_format != strict.addr_format) ||
	    (hints->src_addr && hints->src_addrlen != strict.addr_size) ||
	    (hints->fabric_attr && !is_ours(hints->fabric_attr->name)))
		return false;
	if (tx && (tx->caps & ~CAPS || tx->msg_order & ~strict.order || tx->comp_order ||
		   tx->inject_size > strict.inject_size || tx->size > TX_SIZE ||
		   tx->iov_limit > strict.iov_limit || tx->rma_iov_limit > 1))
		return false;
	if (rx && (rx->caps & ~CAPS || rx->msg_order & ~strict.order || rx->comp_order ||
		   rx->size > RX_SIZE || rx->iov_limit > strict.iov_limit))
		return false;
	if (ep && ((ep->type && ep->type != FI_EP_RDM) || ep->protocol || ep->auth_key_size ||
		   ep->max_msg_size > offer->ep_attr->max_msg_size || ep->max_order_raw_size ||
		   ep->max_order_war_size || ep->max_order_waw_size || ep->tx_ctx_cnt > 1 ||
		   ep->rx_ctx_cnt > 1))
		return false;
	return !domain ||
	       (is_ours(domain->name) && !(domain->caps & ~COMM_CAPS) &&
		(!domain->threading || domain->threading == FI_THREAD_DOMAIN) &&
		domain->data_progress != FI_PROGRESS_AUTO &&
		(domain->mr_mode & strict.mr_mode) == strict.mr_mode &&
		domain->cq_data_size <= offer->domain_attr->cq_data_size &&
		domain->mr_key_size <= offer->domain_attr->mr_key_size && !domain->cntr_cnt &&
		domain->ep_cnt <= MAX_PEERS && domain->cq_cnt <= MAX_PEERS &&
		domain->mr_iov_limit <= 1 && domain->mr_cnt <= MAX_REGIONS);
}

static int getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		   const struct fi_info *hints, struct fi_info **out)
{
	const struct fi_domain_attr *asked = hints ? hints->domain_attr : NULL;
	bool has_rma = !hints || !hints->caps || hints->caps & FI_RMA;
	uint64_t caps = has_rma ? CAPS : FI_MSG | FI_SEND | FI_RECV | COMM_CAPS;
	int mr_mode = strict.mr_mode | (asked ? asked->mr_mode & FI_MR_PROV_KEY : 0);
	struct fi_info *info;

	(void)version, (void)flags;
	if (node || service)
		return -FI_ENODATA;
	info = dupinfo(NULL);
	if (!info)
		return -FI_ENOMEM;
	info->caps = caps;
	info->mode = strict.mode;
	info->addr_format = strict.addr_format;
	info->src_addrlen = strict.addr_size;
	*info->tx_attr = (struct fi_tx_attr){ .caps = caps & TX_CAPS,
					      .mode = strict.mode,
					      .msg_order = strict.order,
					      .inject_size = strict.inject_size,
					      .size = TX_SIZE,
					      .iov_limit = strict.iov_limit,
					      .rma_iov_limit = 1 };
	*info->rx_attr = (struct fi_rx_attr){ .caps = caps & RX_CAPS,
					      .mode = strict.mode,
					      .msg_order = strict.order,
					      .size = RX_SIZE,
					      .iov_limit = strict.iov_limit };
	/* As efa-direct does, this hides the limit of messages from those who ask for RMA. */
	*info->ep_attr =
		(struct fi_ep_attr){ .type = FI_EP_RDM,
				     .max_msg_size = has_rma ? MAX_TRANSFER : strict.msg_size,
				     .msg_prefix_size = strict.prefix,
				     .tx_ctx_cnt = 1,
				     .rx_ctx_cnt = 1 };
	*info->domain_attr =
		(struct fi_domain_attr){ .threading = FI_THREAD_DOMAIN,
					 .control_progress = FI_PROGRESS_AUTO,
					 .data_progress = FI_PROGRESS_MANUAL,
					 .resource_mgmt = FI_RM_ENABLED,
					 .av_type = asked && asked->av_type ? asked->av_type :
									      FI_AV_TABLE,
					 .mr_mode = mr_mode,
					 .mr_key_size = mr_mode & ~strict.mr_mode ? 8 : 4,
					 .cq_data_size = 4,
					 .cq_cnt = MAX_PEERS,
					 .ep_cnt = MAX_PEERS,
					 .max_ep_tx_ctx = 1,
					 .max_ep_rx_ctx = 1,
					 .mr_iov_limit = 1,
					 .caps = COMM_CAPS,
					 .mr_cnt = MAX_REGIONS };
	info->src_addr = strict_alloc(strict.addr_size);
	info->domain_attr->name = memcpy(strict_alloc(sizeof(NAME)), NAME, sizeof(NAME));
	info->fabric_attr->name = memcpy(strict_alloc(sizeof(NAME)), NAME, sizeof(NAME));
	if (hints && !meets(hints, info)) {
		fi_freeinfo(info);
		return -FI_ENODATA;
	}
	*out = info;
	return 0;
}

static struct fi_provider provider = {
	.version = FI_VERSION(1, 0),
	.name = NAME,
	.getinfo = getinfo,
	.fabric = strict_fabric_open,
};

FI_EXT_INI;

FI_EXT_INI
{
	char *like = "efa";
	int has_prefix = 0;

	fi_param_define(&provider, "like", FI_PARAM_STRING, "Whose rules: efa (default) or cxi");
	fi_param_define(&provider, "prefix", FI_PARAM_BOOL,
			"With efa's rules, demand FI_MSG_PREFIX and FI_RX_CQ_DATA (default: no)");
	fi_param_define(&provider, "memlock", FI_PARAM_SIZE_T,
			"The bytes that a process may have registered (default: no limit)");
	fi_param_define(&provider, "read_ms", FI_PARAM_INT,
			"The milliseconds that the card takes for an RMA read (default: 0)");
	fi_param_get_str(&provider, "like", &like);
	REQUIRE(!strcmp(like, efa.like) || !strcmp(like, cxi.like), "FI_STRICT_LIKE is efa or cxi");
	strict = strcmp(like, efa.like) ? cxi : efa;
	fi_param_get_bool(&provider, "prefix", &has_prefix);
	if (has_prefix && !strcmp(like, efa.like)) {
		strict.mode |= FI_MSG_PREFIX | FI_RX_CQ_DATA;
		strict.prefix = 40; /* as efa's datagram endpoint */
	}
	fi_param_get_int(&provider, "read_ms", &strict.read_ms);
	strict.memlock = SIZE_MAX;
	fi_param_get_size_t(&provider, "memlock", &strict.memlock);
	/* libfabric skips a provider that is older than the caller asks for. */
	provider.fi_version = fi_version();
	dupinfo = dlsym(RTLD_DEFAULT, "fi_dupinfo");
	return dupinfo ? &provider : NULL;
}
