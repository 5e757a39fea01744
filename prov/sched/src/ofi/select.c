/* Deciding whether to make an offer, and over which core providers. */
#include <dlfcn.h>
#include <stdio.h>
#include <strings.h>

#include "ofi/info.h"
#include "ofi/objects.h"

/* libfabric's private flags of fi_getinfo, the same from 1.17 to 2.6. */
#define GETINFO_INTERNAL (1ULL << 58)
#define GETINFO_CORE_ONLY (1ULL << 59)
#define GETINFO_UNFILTERED (1ULL << 60)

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

struct query {
	uint32_t version;
	const char *node;
	const char *service;
	uint64_t flags;
	const struct fi_info *hints;
	bool is_reopen; /* the hints are an offer of ours, of which only the source counts */
};

/* A core may list each address several times, in variants that differ in nothing we use. */
static bool is_repeated(const struct fi_info *first, const struct fi_info *info)
{
	for (; first != info; first = first->next) {
		if (first->src_addr && first->src_addrlen == info->src_addrlen &&
		    !memcmp(first->src_addr, info->src_addr, info->src_addrlen))
			return true;
	}
	return false;
}

static void keep_only(struct fi_info **first, const char *core)
{
	struct fi_info **list = first;

	while (*list) {
		struct fi_info *info = *list;

		if (!strcmp(info->fabric_attr->prov_name, core) && !is_repeated(*first, info)) {
			list = &info->next;
			continue;
		}
		*list = info->next;
		info->next = NULL;
		running.freeinfo(info);
	}
}

/* The core's hints borrow these from the user's, or give them back if that is NULL. */
static void lend_names(struct fi_info *to, const struct fi_info *hints, bool only_source)
{
	const struct fi_info none = { 0 };
	const struct fi_info *from = hints ? hints : &none;
	const struct fi_info *rest = only_source ? &none : from;

	to->addr_format = from->addr_format;
	to->src_addr = from->src_addr;
	to->src_addrlen = from->src_addrlen;
	to->dest_addr = rest->dest_addr;
	to->dest_addrlen = rest->dest_addrlen;
	to->fabric_attr->name = rest->fabric_attr ? rest->fabric_attr->name : NULL;
	to->domain_attr->name = rest->domain_attr ? rest->domain_attr->name : NULL;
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

static int ask_core(const struct query *query, const char *core, uint64_t caps,
		    struct fi_info **list)
{
	const struct fi_info *hints = query->hints;
	struct fi_info *ask = running.dupinfo(NULL);
	int ret;

	*list = NULL;
	if (!ask)
		return -FI_ENOMEM;
	ask->caps = FI_MSG | FI_TAGGED | FI_SEND | FI_RECV |
		    (caps & (FI_RMA | FI_ATOMIC) ? caps & SCHED_RMA_CAPS : 0);
	ask->mode = FI_CONTEXT | FI_CONTEXT2;
	ask->ep_attr->type = FI_EP_RDM;
	ask->tx_attr->msg_order = ask->rx_attr->msg_order = FI_ORDER_SAS;
	if (hints && !query->is_reopen)
		pass_limits(ask, hints);
	/* All our calls to the core are under one lock, and we do the driving. */
	ask->domain_attr->threading = FI_THREAD_DOMAIN;
	ask->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	/* We pass no descriptors. */
	if (hints && hints->domain_attr)
		ask->domain_attr->mr_mode =
			hints->domain_attr->mr_mode & ~(FI_MR_LOCAL | FI_MR_ENDPOINT);
	lend_names(ask, hints, query->is_reopen);
	ask->fabric_attr->prov_name = (char *)core;

	/* Neither form of the call comes back to us. */
	ret = running.getinfo(query->version, query->node, query->service,
			      query->flags | GETINFO_UNFILTERED |
				      (strchr(core, ';') ? 0 : GETINFO_CORE_ONLY),
			      ask, list);

	ask->fabric_attr->prov_name = NULL;
	lend_names(ask, NULL, false);
	running.freeinfo(ask);
	if (ret) {
		*list = NULL;
		return ret;
	}
	keep_only(list, core);
	return *list ? 0 : -FI_ENODATA;
}

/* The length of a provider name without our own at its end. */
static size_t core_part(const char *name)
{
	const char *ours = strcasestr(name, SCHED_NAME);

	return !ours ? strlen(name) : ours == name ? 0 : (size_t)(ours - name) - 1;
}

/* A core's name also allows all that is layered on it. */
static bool name_allows(const char *name, const char *core)
{
	size_t len = name ? core_part(name) : 0;

	return !len || (!strncasecmp(name, core, len) && (!core[len] || core[len] == ';'));
}

static bool names(const char *text, const char *name)
{
	return text && text[0] != '^' && strcasestr(text, name);
}

/* Whether we were asked for over the core that this one stands for, and that has made no offer. */
static bool stands_in(const struct sched_core_type *core, const char *name, const char *filter,
		      const struct fi_info *offers)
{
	char asked[64];

	if (!core->stands_for)
		return false;
	for (; offers; offers = offers->next) {
		if (!strcmp(offers->fabric_attr->prov_name, core->stands_for))
			return false;
	}
	snprintf(asked, sizeof(asked), "%s;" SCHED_NAME, core->stands_for);
	return names(name, asked) || names(filter, asked);
}

/* Appends this core's offers at *end. */
static int offer_core(const struct query *query, const struct sched_core_type *core,
		      bool has_thread, struct fi_info **end)
{
	uint64_t caps = sched_caps_wanted(query->hints);
	bool is_open = sched_caps_are_open(query->hints);
	int ret;

	if (caps & core->lacks && !is_open)
		return -FI_ENODATA;
	caps &= ~core->lacks;
	ret = ask_core(query, core->name, caps, end);
	if (ret == -FI_ENODATA && is_open && caps & FI_ATOMIC) {
		caps &= ~FI_ATOMIC;
		ret = ask_core(query, core->name, caps, end);
	}
	for (struct fi_info *info = *end; info; info = info->next)
		sched_make_offer(info, query->hints, caps, has_thread);
	return ret;
}

int sched_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		  const struct fi_info *hints, struct fi_info **info)
{
	const char *name = hints && hints->fabric_attr ? hints->fabric_attr->prov_name : NULL;
	struct query query = { version, node, service, flags, hints, false };
	struct fi_info **end = info;
	char *filter = NULL;
	const char *unmet;
	bool has_thread;

	fi_param_get_str(NULL, "provider", &filter);
	if (flags & (GETINFO_INTERNAL | GETINFO_CORE_ONLY) ||
	    !((hints && hints->caps & FI_SCHEDULE) || names(name, SCHED_NAME) ||
	      names(filter, SCHED_NAME)))
		return -FI_ENODATA;
	has_thread = sched_settings_want_thread();
	unmet = sched_unmet_hint(hints, has_thread);
	if (unmet)
		return sched_refuse(FI_LOG_CORE, FI_ENODATA, "cannot meet the hint for %s", unmet);

	*info = NULL;
	for (const struct sched_core_type *core = sched_core_types; core->name; core++) {
		bool is_stand_in = stands_in(core, name, filter, *info);

		if (!name_allows(name, core->name))
			continue;
		if (offer_core(&query, core, has_thread, end) == -FI_ENOMEM) {
			running.freeinfo(*info);
			return -FI_ENOMEM;
		}
		for (; *end; end = &(*end)->next) {
			if (is_stand_in)
				(*end)->fabric_attr->prov_name[strlen(core->stands_for)] = '\0';
		}
	}
	/* libfabric's filter wants the whole name.  Without a core in it, the fastest is used. */
	if (*info && filter && !strcasecmp(filter, SCHED_NAME)) {
		keep_only(info, (*info)->fabric_attr->prov_name);
		for (struct fi_info *offer = *info; offer; offer = offer->next) {
			free(offer->fabric_attr->prov_name);
			offer->fabric_attr->prov_name = NULL;
		}
	}
	return *info ? 0 : -FI_ENODATA;
}

int sched_core_info(uint32_t version, const struct fi_info *offer, const char *core,
		    struct fi_info **core_info)
{
	struct query query = { .version = version, .hints = offer, .is_reopen = true };
	const char *name = core ? core : offer->fabric_attr->prov_name;
	int ret = -FI_ENODATA;

	for (const struct sched_core_type *type = sched_core_types;
	     type->name && ret == -FI_ENODATA; type++) {
		if (!(offer->caps & type->lacks) &&
		    (core ? !strcmp(core, type->name) : name_allows(name, type->name)))
			ret = ask_core(&query, type->name, offer->caps, core_info);
	}
	if (ret)
		sched_warn(FI_LOG_CORE, "no core provider for %s: %s", name ? name : SCHED_NAME,
			   fi_strerror(-ret));
	return ret;
}
