/* Linked into the baseline for memory: an enabled endpoint of the core provider, with no layer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_endpoint.h>

#define MUST(call) must(#call, call)

static void must(const char *call, int ret)
{
	if (ret) {
		fprintf(stderr, "mpi_bench: %s returned %d\n", call, ret);
		exit(EXIT_FAILURE);
	}
}

__attribute__((constructor)) static void open_core(void)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_TAGGED };
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;

	MUST(!hints);
	hints->caps = FI_MSG;
	hints->ep_attr->type = FI_EP_RDM;
	/* The layer's default core, which libfabric 1.18 renamed. */
	hints->fabric_attr->prov_name = strdup(fi_version() < FI_VERSION(1, 18) ? "net" : "tcp");
	MUST(fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_av_open(domain, &av_attr, &av, NULL));
	MUST(fi_cq_open(domain, &cq_attr, &cq, NULL));
	MUST(fi_endpoint(domain, info, &ep, NULL));
	MUST(fi_ep_bind(ep, &av->fid, 0));
	MUST(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV));
	MUST(fi_enable(ep));
	fi_freeinfo(hints);
	fi_freeinfo(info);
}
