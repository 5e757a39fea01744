/* Deciding whether to make an offer, and over which core providers. */
#include <stdio.h>
#include <strings.h>

#include "ofi/info.h"
#include "ofi/objects.h"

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

/* How far to search for the cores that the name, or else FI_PROVIDER, may stand for. */
static enum sched_core_range range_for(const char *name, const char *filter)
{
	if (!name || !core_part(name))
		return filter && filter[0] != '^' ? SCHED_ALL_CORES : SCHED_NETWORK_CORES;
	for (const struct sched_core_type *type = sched_tcp_cores; type->name; type++) {
		if (name_allows(name, type->name))
			return SCHED_TCP_CORES;
	}
	return SCHED_ALL_CORES;
}

/* What a program has said of the provider that it wants: in its hints, and in FI_PROVIDER. */
struct wish {
	const char *name;
	char *filter;
};

/* Whether it has named the provider at the bottom of this core, with the suffix after that. */
static bool names_base(const struct wish *wish, const char *core, const char *suffix)
{
	char text[64];

	snprintf(text, sizeof(text), "%.*s%s", (int)strcspn(core, ";"), core, suffix);
	return names(wish->name, text) || names(wish->filter, text);
}

/* A layered core takes the name of its base, if we were asked for over that and have no offer. */
static bool stands_in(const char *core, const struct wish *wish, const struct fi_info *offers)
{
	size_t base = strcspn(core, ";");

	for (; offers; offers = offers->next) {
		const char *name = offers->fabric_attr->prov_name;

		if (strlen(name) == base && !strncmp(name, core, base))
			return false;
	}
	return core[base] && names_base(wish, core, ";" SCHED_NAME);
}

static bool is_wanted(const struct sched_candidate *core, const struct wish *wish)
{
	if (core->type->is_by_name &&
	    (names(wish->name, core->type->name) || names(wish->filter, core->type->name)))
		return true;
	return (core->reaches_other_hosts && !core->type->is_by_name) ||
	       names_base(wish, core->name, "");
}

static bool has_protocol(const struct sched_candidate *core, const struct fi_info *hints)
{
	uint32_t protocol = hints && hints->ep_attr ? hints->ep_attr->protocol : 0;

	return !protocol || core->is_rdma == (protocol == FI_SCHED_PROTO_RDMA);
}

/* Appends this core's offers at *end. */
static int offer_core(const struct sched_query *query, const struct sched_candidate *core,
		      bool has_thread, struct fi_info **end)
{
	uint64_t caps = sched_caps_wanted(query->hints), lacks = core->type->lacks;
	bool is_open = sched_caps_are_open(query->hints);
	int ret;

	if (caps & lacks && !is_open)
		return -FI_ENODATA;
	if (!core->reaches_other_hosts && sched_caps_named(query->hints) & FI_REMOTE_COMM)
		return -FI_ENODATA;
	caps &= ~lacks & ~(core->reaches_other_hosts ? 0 : FI_REMOTE_COMM);
	ret = sched_ask_core(query, core, caps, end);
	if (ret == -FI_ENODATA && is_open && caps & FI_ATOMIC) {
		caps &= ~FI_ATOMIC;
		ret = sched_ask_core(query, core, caps, end);
	}
	/* A card's RMA has rules for registration, which only a program that asks for it knows. */
	if (ret == -FI_ENODATA && is_open && !core->type->uses_tcp) {
		caps &= ~SCHED_RMA_CAPS;
		ret = sched_ask_core(query, core, caps, end);
	}
	for (struct fi_info *info = *end; info; info = info->next)
		sched_make_offer(info, core->type, query->hints, caps, has_thread);
	return ret;
}

static int offer_cores(const struct sched_query *query, const struct wish *wish, bool has_thread,
		       struct fi_info **info)
{
	struct sched_candidate cores[SCHED_MOST_CORES];
	int count = sched_list_cores(query, range_for(wish->name, wish->filter), cores);
	struct fi_info **end = info;

	*info = NULL;
	if (count < 0)
		return count;
	for (const struct sched_candidate *core = cores; core < cores + count; core++) {
		bool is_stand_in = stands_in(core->name, wish, *info);

		if (!name_allows(wish->name, core->name) || !has_protocol(core, query->hints) ||
		    !is_wanted(core, wish))
			continue;
		if (offer_core(query, core, has_thread, end) == -FI_ENOMEM) {
			sched_free_info(*info);
			return -FI_ENOMEM;
		}
		for (; *end; end = &(*end)->next) {
			if (is_stand_in)
				(*end)->fabric_attr->prov_name[strcspn(core->name, ";")] = '\0';
		}
	}
	return *info ? 0 : -FI_ENODATA;
}

int sched_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		  const struct fi_info *hints, struct fi_info **info)
{
	struct wish wish = { hints && hints->fabric_attr ? hints->fabric_attr->prov_name : NULL,
			     NULL };
	struct sched_query query = { version, node, service, flags, hints, false };
	const char *unmet;
	bool has_thread;
	int ret;

	fi_param_get_str(NULL, "provider", &wish.filter);
	if (sched_is_inner_query(flags) ||
	    !((hints && hints->caps & FI_SCHEDULE) || names(wish.name, SCHED_NAME) ||
	      names(wish.filter, SCHED_NAME)))
		return -FI_ENODATA;
	has_thread = sched_settings_want_thread();
	unmet = sched_unmet_hint(hints, has_thread);
	if (unmet)
		return sched_refuse(FI_LOG_CORE, FI_ENODATA, "cannot meet the hint for %s", unmet);

	ret = offer_cores(&query, &wish, has_thread, info);
	/* libfabric's filter wants the whole name.  Without a core in it, the fastest is used. */
	if (!ret && wish.filter && !strcasecmp(wish.filter, SCHED_NAME)) {
		sched_keep_only(info, (*info)->fabric_attr->prov_name);
		for (struct fi_info *offer = *info; offer; offer = offer->next) {
			free(offer->fabric_attr->prov_name);
			offer->fabric_attr->prov_name = NULL;
		}
	}
	return ret;
}

int sched_core_info(uint32_t version, const struct fi_info *offer, const char *core,
		    struct fi_info **core_info)
{
	struct sched_query query = { .version = version, .hints = offer, .is_reopen = true };
	const char *name = core ? core : offer->fabric_attr->prov_name;
	struct sched_candidate cores[SCHED_MOST_CORES];
	int count = sched_list_cores(&query, range_for(name, NULL), cores);
	int ret = count < 0 ? count : -FI_ENODATA;

	for (const struct sched_candidate *at = cores; ret == -FI_ENODATA && at < cores + count;
	     at++) {
		if (!(offer->caps & at->type->lacks) &&
		    (core ? !strcmp(core, at->name) :
			    name_allows(name, at->name) && has_protocol(at, offer)))
			ret = sched_ask_core(&query, at, offer->caps, core_info);
	}
	if (ret)
		sched_warn(FI_LOG_CORE, "no core provider for %s: %s", name ? name : SCHED_NAME,
			   fi_strerror(-ret));
	return ret;
}
