/* Asking libfabric which cores there are, and what each can do. */
#include <dlfcn.h>
#include <stdio.h>

#include "ofi/info.h"
#include "ofi/objects.h"

/* libfabric's private flags of fi_getinfo, the same from 1.17 to 2.6. */
#define GETINFO_INTERNAL (1ULL << 58)
#define GETINFO_CORE_ONLY (1ULL << 59)
#define GETINFO_UNFILTERED (1ULL << 60)

/* What the link does for a core that does not use TCP. */
#define MODES (FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX | FI_RX_CQ_DATA)
#define MR_MODES                                                                        \
	(FI_MR_LOCAL | FI_MR_RAW | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | \
	 FI_MR_MMU_NOTIFY | FI_MR_ENDPOINT)

/*
 * fi_info grows, and the symbols that we were linked with would give it at the
 * size of those days.  libfabric and the cores expect the size of the library
 * that is running, which its default symbols give.
 */
static struct {
	__typeof__(fi_getinfo) *getinfo;
	__typeof__(fi_dupinfo) *dupinfo;
	__typeof__(fi_freeinfo) *freeinfo;
} running;

bool sched_select_init(void)
{
	running.getinfo = dlsym(RTLD_DEFAULT, "fi_getinfo");
	running.dupinfo = dlsym(RTLD_DEFAULT, "fi_dupinfo");
	running.freeinfo = dlsym(RTLD_DEFAULT, "fi_freeinfo");
	return running.getinfo && running.dupinfo && running.freeinfo;
}

void sched_free_info(struct fi_info *info)
{
	running.freeinfo(info);
}

bool sched_is_inner_query(uint64_t flags)
{
	return flags & (GETINFO_INTERNAL | GETINFO_CORE_ONLY);
}

/* A core may list each address several times, in variants that differ in nothing we use. */
static bool is_repeated(const struct fi_info *first, const struct fi_info *info)
{
	for (; first != info; first = first->next) {
		if (sched_format_is_inet(info->addr_format) && first->src_addr &&
		    first->src_addrlen == info->src_addrlen &&
		    !memcmp(first->src_addr, info->src_addr, info->src_addrlen))
			return true;
	}
	return false;
}

static void drop_first(struct fi_info **list)
{
	struct fi_info *info = *list;

	*list = info->next;
	info->next = NULL;
	running.freeinfo(info);
}

void sched_keep_only(struct fi_info **first, const char *name)
{
	struct fi_info **list = first;

	while (*list) {
		struct fi_info *info = *list;

		if (!strcmp(info->fabric_attr->prov_name, name) && !is_repeated(*first, info))
			list = &info->next;
		else
			drop_first(list);
	}
}

/* The core's hints borrow these from the user's, or give them back if that is NULL. */
static void lend_names(struct fi_info *to, const struct fi_info *hints, bool only_source,
		       bool needs_names)
{
	const struct fi_info none = { 0 };
	const struct fi_info *from = hints ? hints : &none;
	const struct fi_info *rest = only_source ? &none : from;
	const struct fi_info *named = needs_names ? from : rest;

	to->addr_format = from->addr_format;
	to->src_addr = from->src_addr;
	to->src_addrlen = from->src_addrlen;
	to->dest_addr = rest->dest_addr;
	to->dest_addrlen = rest->dest_addrlen;
	to->fabric_attr->name = named->fabric_attr ? named->fabric_attr->name : NULL;
	to->domain_attr->name = named->domain_attr ? named->domain_attr->name : NULL;
}

/* What we pass on from the core, it must meet. */
static void pass_limits(struct fi_info *ask, const struct fi_info *hints)
{
	if (hints->tx_attr) {
		ask->tx_attr->msg_order |= hints->tx_attr->msg_order;
		ask->tx_attr->rma_iov_limit = hints->tx_attr->rma_iov_limit;
	}
	if (hints->rx_attr)
		ask->rx_attr->msg_order |= hints->rx_attr->msg_order;
	if (hints->ep_attr) {
		ask->ep_attr->max_msg_size = hints->ep_attr->max_msg_size;
		ask->ep_attr->max_order_raw_size = hints->ep_attr->max_order_raw_size;
		ask->ep_attr->max_order_war_size = hints->ep_attr->max_order_war_size;
		ask->ep_attr->max_order_waw_size = hints->ep_attr->max_order_waw_size;
	}
	if (hints->domain_attr) {
		ask->domain_attr->ep_cnt = hints->domain_attr->ep_cnt;
		ask->domain_attr->mr_iov_limit = hints->domain_attr->mr_iov_limit;
		ask->domain_attr->mr_cnt = hints->domain_attr->mr_cnt;
	}
}

static struct fi_info *new_hints(void)
{
	struct fi_info *ask = running.dupinfo(NULL);

	if (!ask)
		return NULL;
	ask->caps = FI_MSG | FI_SEND | FI_RECV;
	ask->mode = MODES;
	ask->ep_attr->type = FI_EP_RDM;
	/* All our calls to the core are under one lock, and we do the driving. */
	ask->domain_attr->threading = FI_THREAD_DOMAIN;
	ask->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	ask->domain_attr->mr_mode = MR_MODES;
	return ask;
}

/* Frees `ask`.  No form of the call comes back to us. */
static int get_info(const struct sched_query *query, const char *name, uint64_t flags,
		    bool needs_names, struct fi_info *ask, struct fi_info **list)
{
	int ret;

	lend_names(ask, query->hints, query->is_reopen, needs_names);
	ask->fabric_attr->prov_name = (char *)name;
	ret = running.getinfo(query->version, query->node, query->service,
			      query->flags | GETINFO_UNFILTERED | flags, ask, list);
	ask->fabric_attr->prov_name = NULL;
	lend_names(ask, NULL, false, false);
	running.freeinfo(ask);
	if (ret)
		*list = NULL;
	return ret;
}

/* We pass it no descriptors. */
static void ask_for_tcp(struct fi_info *ask, const struct sched_query *query)
{
	const struct fi_info *hints = query->hints;

	ask->caps |= FI_TAGGED;
	ask->mode = FI_CONTEXT | FI_CONTEXT2;
	ask->tx_attr->msg_order |= FI_ORDER_SAS;
	ask->rx_attr->msg_order |= FI_ORDER_SAS;
	ask->domain_attr->mr_mode =
		hints && hints->domain_attr ?
			hints->domain_attr->mr_mode & ~(FI_MR_LOCAL | FI_MR_ENDPOINT) :
			0;
}

/* Messages are ours, in every limit.  False if the program's RMA cannot be the core's. */
static bool ask_for_other(struct fi_info *ask, const struct sched_query *query,
			  const struct sched_core_type *type)
{
	const struct fi_info *hints = query->hints;

	ask->domain_attr->resource_mgmt = FI_RM_ENABLED;
	ask->tx_attr->msg_order &= ~FI_ORDER_SAS;
	ask->rx_attr->msg_order &= ~FI_ORDER_SAS;
	ask->domain_attr->mr_mode &= ~type->unwanted_modes;
	if (!(ask->caps & (FI_RMA | FI_ATOMIC))) {
		ask->ep_attr->max_msg_size = 0;
		return true;
	}
	if (hints && hints->tx_attr && !query->is_reopen)
		ask->tx_attr->iov_limit = hints->tx_attr->iov_limit;
	if (!hints || !hints->domain_attr)
		return true;
	if (!query->is_reopen)
		ask->domain_attr->cq_data_size = hints->domain_attr->cq_data_size;
	ask->domain_attr->mr_mode &= hints->domain_attr->mr_mode | FI_MR_LOCAL;
	return hints->domain_attr->mr_mode != FI_MR_BASIC;
}

/* A name that we wrap cannot be looked up, so a program that gives one needs socket addresses. */
static bool gives_address(const struct sched_query *query)
{
	const struct fi_info *hints = query->hints;

	return query->node || query->service ||
	       (hints && (hints->addr_format || hints->src_addr || hints->dest_addr));
}

static void drop_unfit(const struct sched_query *query, struct fi_info **list)
{
	bool needs_inet = gives_address(query);

	while (*list) {
		struct fi_info *info = *list;
		bool is_inet = sched_format_is_inet(info->addr_format);

		if (needs_inet ? is_inet : !is_inet || !query->is_reopen)
			list = &info->next;
		else
			drop_first(list);
	}
}

static int ask_core(const struct sched_query *query, const struct sched_candidate *core,
		    uint64_t caps, uint64_t own_caps, struct fi_info **list)
{
	struct fi_info *ask = new_hints();
	int ret;

	*list = NULL;
	if (!ask)
		return -FI_ENOMEM;
	ask->caps |= caps & (FI_RMA | FI_ATOMIC) ? caps & SCHED_RMA_CAPS : 0;
	if (query->hints && !query->is_reopen)
		pass_limits(ask, query->hints);
	if (core->type->uses_tcp) {
		ask_for_tcp(ask, query);
	} else if (!ask_for_other(ask, query, core->type)) {
		running.freeinfo(ask);
		return -FI_ENODATA;
	}
	ask->caps |= own_caps;
	/* A card may have no address by which to find it again. */
	ret = get_info(query, core->name, strchr(core->name, ';') ? 0 : GETINFO_CORE_ONLY,
		       !core->type->uses_tcp && !gives_address(query), ask, list);
	sched_keep_only(list, core->name);
	if (!core->type->uses_tcp)
		drop_unfit(query, list);
	return ret || *list ? ret : -FI_ENODATA;
}

int sched_ask_core(const struct sched_query *query, const struct sched_candidate *core,
		   uint64_t caps, struct fi_info **list)
{
	int ret = core->is_rdma ? ask_core(query, core, caps, SCHED_CORE_READS, list) : -FI_ENODATA;

	return ret == -FI_ENODATA ? ask_core(query, core, caps, 0, list) : ret;
}

/* Unless asked, a core need not say that it reaches other hosts. */
static int find_others(const struct sched_query *query, uint64_t caps, struct fi_info **list)
{
	struct fi_info *ask = new_hints();

	if (!ask)
		return -FI_ENOMEM;
	ask->caps |= caps;
	return get_info(query, NULL, GETINFO_INTERNAL, false, ask, list) == -FI_ENOMEM ?
		       -FI_ENOMEM :
		       0;
}

struct listing {
	struct sched_candidate *cores;
	size_t count;
};

static void add_core(struct listing *listing, const char *name, struct sched_candidate core)
{
	for (size_t i = 0; i < listing->count; i++) {
		if (!strcmp(listing->cores[i].name, name))
			return;
	}
	if (listing->count < SCHED_MOST_CORES &&
	    snprintf(core.name, sizeof(core.name), "%s", name) < (int)sizeof(core.name))
		listing->cores[listing->count++] = core;
}

/* Adds the cores in the list that drive a card, or the others. */
static void add_cores(struct listing *listing, const struct fi_info *list, bool is_rdma,
		      bool reaches_other_hosts)
{
	for (; list; list = list->next) {
		const char *name = list->fabric_attr->prov_name;
		const struct sched_core_type *type = sched_core_type_named(name);

		if (type && !type->uses_tcp && sched_core_is_rdma(type, list) == is_rdma)
			add_core(
				listing, name,
				(struct sched_candidate){ "", type, is_rdma, reaches_other_hosts });
	}
}

int sched_list_cores(const struct sched_query *query, enum sched_core_range range,
		     struct sched_candidate cores[SCHED_MOST_CORES])
{
	struct fi_info *remote = NULL, *any = NULL;
	struct listing listing = { cores, 0 };
	int ret = 0;

	/* Before that version, registration had other rules. */
	if (range > SCHED_TCP_CORES && FI_VERSION_GE(query->version, FI_VERSION(1, 5))) {
		ret = find_others(query, FI_REMOTE_COMM, &remote);
		if (!ret && range == SCHED_ALL_CORES)
			ret = find_others(query, 0, &any);
	}
	add_cores(&listing, remote, true, true);
	for (const struct sched_core_type *type = sched_tcp_cores; type->name; type++)
		add_core(&listing, type->name, (struct sched_candidate){ "", type, false, true });
	add_cores(&listing, remote, false, true);
	add_cores(&listing, any, true, false);
	add_cores(&listing, any, false, false);
	running.freeinfo(remote);
	running.freeinfo(any);
	return ret ? ret : (int)listing.count;
}
