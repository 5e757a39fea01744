#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "endpoint.h"

#define MUST(call) must(#call, call)

static void must(const char *call, int ret)
{
	if (ret) {
		fprintf(stderr, "mpi_bench: %s returned %d\n", call, ret);
		exit(EXIT_FAILURE);
	}
}

struct fi_info *find_provider(const char *provider, uint64_t caps)
{
	struct fi_info *hints = fi_allocinfo(), *info;

	MUST(!hints);
	hints->caps = caps;
	hints->ep_attr->type = FI_EP_RDM;
	hints->fabric_attr->prov_name = provider ? strdup(provider) : NULL;
	MUST(fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
	fi_freeinfo(hints);
	return info;
}

void open_endpoint(struct bench_endpoint *self, const char *provider, uint64_t caps)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_TAGGED };
	struct fid_fabric *fabric;
	struct fid_cq *cq;

	self->info = find_provider(provider, caps);
	MUST(fi_fabric(self->info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, self->info, &self->domain, NULL));
	MUST(fi_av_open(self->domain, &av_attr, &self->av, NULL));
	MUST(fi_cq_open(self->domain, &cq_attr, &cq, NULL));
	MUST(fi_endpoint(self->domain, self->info, &self->ep, NULL));
	MUST(fi_ep_bind(self->ep, &self->av->fid, 0));
	MUST(fi_ep_bind(self->ep, &cq->fid, FI_SEND | FI_RECV));
	MUST(fi_enable(self->ep));
}
