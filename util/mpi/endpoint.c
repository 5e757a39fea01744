#include "endpoint.h"

#include <stdlib.h>

#include <rdma/fi_cm.h>

#include "error.h"
#include "refusal.h"

static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;

static int find_provider(struct fi_info **info)
{
	struct fi_info *hints = fi_allocinfo();
	int ret;

	if (!hints)
		return error_no_memory();
	hints->caps = FI_SCHEDULE | FI_TAGGED | FI_MSG;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_SAFE;
	/* A rank that is blocked in the MPI library must still do its part of a collective. */
	hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
	kallsyms_hide(true);
	ret = fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, info);
	kallsyms_hide(false);
	fi_freeinfo(hints);
	if (ret == -FI_ENODATA)
		return error_set(MPI_ERR_OTHER,
				 "no provider offers FI_SCHEDULE with a progress thread; see "
				 "FI_PROVIDER_PATH, FI_PROVIDER and FI_OFI_SCHED_PROGRESS_THREAD");
	return ret ? error_from_fabric("fi_getinfo", ret) : MPI_SUCCESS;
}

static int check(const char *what, int ret)
{
	if (!ret)
		return MPI_SUCCESS;
	return error_set(MPI_ERR_OTHER, "%s: %s; FI_LOG_LEVEL=warn says more", what,
			 fi_strerror(-ret));
}

#define TRY(function, ...) check(#function, function(__VA_ARGS__))

int endpoint_open(union address *address)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE, .count = layer.world_size };
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_UNSPEC };
	size_t len = sizeof(*address);
	struct fi_info *info;
	int err = find_provider(&info);
	bool failed;

	if (err)
		return err;
	failed = TRY(fi_fabric, info->fabric_attr, &fabric, NULL) ||
		 TRY(fi_domain, fabric, info, &domain, NULL) ||
		 TRY(fi_av_open, domain, &av_attr, &av, NULL) ||
		 TRY(fi_cq_open, domain, &cq_attr, &layer.cq, NULL) ||
		 TRY(fi_endpoint, domain, info, &layer.ep, NULL) ||
		 TRY(fi_ep_bind, layer.ep, &av->fid, 0) ||
		 TRY(fi_ep_bind, layer.ep, &layer.cq->fid, FI_SEND | FI_RECV) ||
		 TRY(fi_enable, layer.ep) || TRY(fi_getname, &layer.ep->fid, address, &len) ||
		 check("fi_recv", refusal_listen());
	fi_freeinfo(info);
	return failed ? MPI_ERR_OTHER : MPI_SUCCESS;
}

int endpoint_add_peer(const union address *address)
{
	int ret = fi_av_insert(av, address, 1, NULL, 0, NULL);

	return ret == 1 ? MPI_SUCCESS : check("fi_av_insert", ret ? ret : -FI_EINVAL);
}

void endpoint_close(void)
{
	/* Requests that the program never freed keep it open, until the process ends. */
	if (layer.ep && fi_close(&layer.ep->fid))
		return;
	if (layer.cq)
		fi_close(&layer.cq->fid);
	if (av)
		fi_close(&av->fid);
	if (domain)
		fi_close(&domain->fid);
	if (fabric)
		fi_close(&fabric->fid);
}
