#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_cm.h>

#include "backend.h"
#include "launch_fabric.h"

#define LAYER "ofi_sched"
#define LOOPBACK "127.0.0.1"

struct endpoint_name {
	char bytes[256];
};

int launch_check(const struct launch_job *job, const char *call, ssize_t ret)
{
	if (ret < 0)
		launch_warn(job, "%s: %s", call, fi_strerror((int)-ret));
	return (int)ret;
}

int launch_fabric_attr_init(struct launch_fabric_attr *attr, const char *provider, uint64_t caps)
{
	*attr = (struct launch_fabric_attr){
		.provider = provider,
		.av = { .type = FI_AV_TABLE },
		.cq = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC },
		.cq_flags = FI_SEND | FI_RECV,
	};
	launch_default_provider_path();

	attr->hints = fi_allocinfo();
	if (!attr->hints)
		return launch_check(NULL, "fi_allocinfo", -FI_ENOMEM);
	attr->hints->caps = caps;
	attr->hints->mode = FI_CONTEXT;
	attr->hints->ep_attr->type = FI_EP_RDM;
	return 0;
}

void launch_fabric_attr_free(struct launch_fabric_attr *attr)
{
	fi_freeinfo(attr->hints);
	attr->hints = NULL;
}

static bool names_layer(const char *provider)
{
	return provider && strstr(provider, LAYER);
}

int launch_fabric_getinfo(const struct launch_fabric_attr *attr, struct fi_info **info)
{
	bool add_layer = (attr->hints->caps & FI_SCHEDULE) && !names_layer(attr->provider);
	const char *node = attr->node;
	struct fi_info *hints;
	char *name = NULL;
	int ret;

	if (!node && !launch_spans_hosts()) {
		node = LOOPBACK;
		setenv("FI_TCP_IFACE", "lo", 0);
		setenv("FI_NET_IFACE", "lo", 0);
		setenv("FI_SOCKETS_IFACE", "lo", 0);
		setenv("FI_UDP_IFACE", "lo", 0);
	}

	hints = fi_dupinfo(attr->hints);
	if (!hints)
		return -FI_ENOMEM;
	if (attr->provider) {
		/* libfabric tries no utility provider over a plain "sockets". */
		if (asprintf(&name, "%s%s", attr->provider, add_layer ? ";" LAYER : "") < 0) {
			fi_freeinfo(hints);
			return -FI_ENOMEM;
		}
		free(hints->fabric_attr->prov_name);
		hints->fabric_attr->prov_name = name;
	}

	ret = fi_getinfo(LAUNCH_FI_VERSION, node, NULL, node ? FI_SOURCE : 0, hints, info);
	/* The core that is named may have no loopback address, or no socket addresses at all. */
	if (!ret && node && !attr->node && (*info)->addr_format == FI_ADDR_STR) {
		fi_freeinfo(*info);
		ret = -FI_ENODATA;
	}
	if (ret == -FI_ENODATA && node && !attr->node)
		ret = fi_getinfo(LAUNCH_FI_VERSION, NULL, NULL, 0, hints, info);
	fi_freeinfo(hints);
	return ret;
}

static bool layer_is_loaded(void)
{
	struct fi_info *list;
	bool found = false;

	if (fi_getinfo(LAUNCH_FI_VERSION, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &list))
		return false;
	for (struct fi_info *info = list; info; info = info->next)
		found |= names_layer(info->fabric_attr->prov_name);
	fi_freeinfo(list);
	return found;
}

static void explain_no_match(const struct launch_job *job, const struct launch_fabric_attr *attr)
{
	const char *path = getenv("FI_PROVIDER_PATH");

	if (((attr->hints->caps & FI_SCHEDULE) || names_layer(attr->provider)) &&
	    !layer_is_loaded())
		launch_warn(job,
			    "the " LAYER " provider did not load: FI_PROVIDER_PATH is '%s', "
			    "and must name the folder that holds libsched-fi.so",
			    path ? path : "");
	else
		launch_warn(job,
			    "no provider matches '%s' with the capabilities asked for: "
			    "`fi_info -l` lists the providers, and FI_LOG_LEVEL=info gives reasons",
			    attr->provider ? attr->provider : "any");
}

static int open_objects(const struct launch_fabric_attr *attr, struct launch_fabric *fab)
{
	struct fi_av_attr av_attr = attr->av;
	struct fi_cq_attr cq_attr = attr->cq;
	int ret;

	ret = fi_fabric(fab->info->fabric_attr, &fab->fabric, NULL);
	if (ret)
		return launch_check(fab->job, "fi_fabric", ret);
	ret = fi_domain(fab->fabric, fab->info, &fab->domain, NULL);
	if (ret)
		return launch_check(fab->job, "fi_domain", ret);
	ret = fi_av_open(fab->domain, &av_attr, &fab->av, NULL);
	if (ret)
		return launch_check(fab->job, "fi_av_open", ret);
	ret = fi_cq_open(fab->domain, &cq_attr, &fab->cq, NULL);
	if (ret)
		return launch_check(fab->job, "fi_cq_open", ret);
	ret = fi_endpoint(fab->domain, fab->info, &fab->ep, NULL);
	if (ret)
		return launch_check(fab->job, "fi_endpoint", ret);

	ret = fi_ep_bind(fab->ep, &fab->av->fid, 0);
	if (!ret)
		ret = fi_ep_bind(fab->ep, &fab->cq->fid, attr->cq_flags);
	return launch_check(fab->job, "fi_ep_bind", ret);
}

int launch_fabric_create(struct launch_job *job, const struct launch_fabric_attr *attr,
			 struct launch_fabric *fab)
{
	int ret;

	*fab = (struct launch_fabric){ .job = job };
	ret = launch_fabric_getinfo(attr, &fab->info);
	if (ret == -FI_ENODATA) {
		explain_no_match(job, attr);
		return ret;
	}
	if (ret)
		return launch_check(job, "fi_getinfo", ret);

	ret = open_objects(attr, fab);
	if (ret)
		launch_fabric_close(fab);
	return ret;
}

static int insert_names(struct launch_fabric *fab, const struct endpoint_name *names)
{
	for (int i = 0; i < launch_size(fab->job); i++) {
		int ret = fi_av_insert(fab->av, &names[i], 1, &fab->addr[i], 0, NULL);

		if (ret != 1)
			return launch_check(fab->job, "fi_av_insert", ret < 0 ? ret : -FI_EINVAL);
	}
	return 0;
}

int launch_fabric_connect(struct launch_fabric *fab)
{
	size_t ranks = (size_t)launch_size(fab->job);
	struct endpoint_name mine = { { 0 } };
	struct endpoint_name *names;
	size_t len = sizeof(mine);
	int ret;

	ret = fi_enable(fab->ep);
	if (ret)
		return launch_check(fab->job, "fi_enable", ret);
	ret = fi_getname(&fab->ep->fid, &mine, &len);
	if (ret)
		return launch_check(fab->job, "fi_getname", ret);

	fab->addr = calloc(ranks, sizeof(*fab->addr));
	names = calloc(ranks, sizeof(*names));
	if (!fab->addr || !names) {
		free(names);
		return launch_check(fab->job, "calloc", -FI_ENOMEM);
	}
	launch_allgather(fab->job, &mine, names, sizeof(mine));
	ret = insert_names(fab, names);
	free(names);

	/* So that no message comes from a rank that its receiver does not know yet. */
	launch_barrier(fab->job);
	return ret;
}

int launch_fabric_open(struct launch_job *job, const struct launch_fabric_attr *attr,
		       struct launch_fabric *fab)
{
	int ret = launch_fabric_create(job, attr, fab);

	if (ret)
		return ret;
	ret = launch_fabric_connect(fab);
	if (ret)
		launch_fabric_close(fab);
	return ret;
}

int launch_fabric_close(struct launch_fabric *fab)
{
	/* Each of these structs begins with its fid. */
	const struct {
		struct fid *fid;
		const char *call;
	} objects[] = {
		{ (struct fid *)fab->ep, "fi_close(endpoint)" },
		{ (struct fid *)fab->cq, "fi_close(CQ)" },
		{ (struct fid *)fab->av, "fi_close(AV)" },
		{ (struct fid *)fab->domain, "fi_close(domain)" },
		{ (struct fid *)fab->fabric, "fi_close(fabric)" },
	};
	int ret = 0;

	for (size_t i = 0; !ret && i < sizeof(objects) / sizeof(*objects); i++) {
		if (objects[i].fid)
			ret = launch_check(fab->job, objects[i].call, fi_close(objects[i].fid));
	}
	fi_freeinfo(fab->info);
	free(fab->addr);
	*fab = (struct launch_fabric){ .job = fab->job };
	return ret;
}
