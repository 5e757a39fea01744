#include "util/mpi/runtime/endpoint.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rdma/fi_cm.h>
#include <rdma/providers/fi_prov.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/refusal.h"

/* What the provider takes for peers on the host, and a few for its passing needs. */
#define DESCRIPTORS_PER_PEER 2
#define MOST_WITH_SHM 16
#define SPARE_DESCRIPTORS 8

#define API_VERSION FI_VERSION(1, 17)

/* The provider, if libfabric does not know it. */
static struct fi_provider *unlisted;

static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;

union address address_of_offer(const struct fi_info *offer)
{
	union address address;

	memset(&address, 0, sizeof(address));
	if (offer->src_addr)
		memcpy(&address, offer->src_addr, MIN(offer->src_addrlen, sizeof(address)));
	return address;
}

int address_compare_ips(const union address *a, const union address *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return a->any.sa_family - b->any.sa_family;
	if (a->any.sa_family == AF_INET)
		return memcmp(&a->in.sin_addr, &b->in.sin_addr, sizeof(a->in.sin_addr));
	return memcmp(&a->in6.sin6_addr, &b->in6.sin6_addr, sizeof(a->in6.sin6_addr));
}

/* Intel MPI's libfabric takes only Intel's own files from FI_PROVIDER_PATH. */
static void load_unlisted(void)
{
	char *folders = NULL, *filter = NULL;
	struct fi_provider *(*entry)(void);

	fi_param_get_str(NULL, "provider_path", &folders);
	fi_param_get_str(NULL, "provider", &filter);
	if (filter && *filter == '^' && strcasestr(filter, "ofi_sched"))
		return;
	for (const char *at = folders; at && *at && !unlisted; at += strspn(at, ":")) {
		int length = (int)strcspn(at, ":");
		char path[PATH_MAX];
		void *file;

		snprintf(path, sizeof(path), "%.*s/libsched-fi.so", length, at);
		at += length;
		file = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
		if (file) {
			dlclose(file);
			return;
		}
		file = dlopen(path, RTLD_NOW);
		*(void **)&entry = file ? dlsym(file, "fi_prov_ini") : NULL;
		unlisted = entry ? entry() : NULL;
	}
}

static int get_offers(const struct fi_info *hints, struct fi_info **offers)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int ret = fi_getinfo(API_VERSION, NULL, NULL, 0, hints, offers);

	if (ret != -FI_ENODATA)
		return ret;
	pthread_once(&once, load_unlisted);
	return unlisted ? unlisted->getinfo(API_VERSION, NULL, NULL, 0, hints, offers) : ret;
}

static int open_fabric(struct fi_fabric_attr *attr)
{
	int ret = unlisted ? unlisted->fabric(attr, &fabric, NULL) : fi_fabric(attr, &fabric, NULL);

	if (!ret && unlisted)
		fabric->api_version = API_VERSION;
	return ret;
}

int endpoint_find_offers(struct fi_info **offers)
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
	ret = get_offers(hints, offers);
	fi_freeinfo(hints);
	if (ret == -FI_ENODATA)
		return error_set(MPI_ERR_OTHER,
				 "no provider offers FI_SCHEDULE with a progress thread; see "
				 "FI_PROVIDER_PATH, FI_PROVIDER and FI_OFI_SCHED_PROGRESS_THREAD");
	return ret ? error_from_fabric("fi_getinfo", ret) : MPI_SUCCESS;
}

static bool has_card(const struct fi_info *offer)
{
	return offer->ep_attr->protocol == FI_SCHED_PROTO_RDMA;
}

static struct fi_info *first_offer(struct fi_info *offer, bool with_card)
{
	while (offer && has_card(offer) != with_card)
		offer = offer->next;
	return layer.ep && layer.uses_card != with_card ? NULL : offer;
}

struct fi_info *endpoint_card_offer(struct fi_info *offers)
{
	return first_offer(offers, true);
}

struct fi_info *endpoint_plain_offer(struct fi_info *offers)
{
	return first_offer(offers, false);
}

static int check(const char *what, int ret)
{
	if (!ret)
		return MPI_SUCCESS;
	return error_set(MPI_ERR_OTHER, "%s: %s; %s", what, fi_strerror(-ret),
			 ret == -FI_EMFILE ? "raise the limit on open files (ulimit -n)" :
			 ret == -FI_ENOMEM && layer.uses_card ?
					     "raise the limit on locked memory (ulimit -l)" :
					     "FI_LOG_LEVEL=warn says more");
}

#define TRY(function, ...) check(#function, function(__VA_ARGS__))

static bool open_all(struct fi_info *offer)
{
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE, .count = layer.world_size };
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_UNSPEC };

	if (check("fi_fabric", open_fabric(offer->fabric_attr)) ||
	    TRY(fi_domain, fabric, offer, &domain, NULL) ||
	    TRY(fi_av_open, domain, &av_attr, &av, NULL) ||
	    TRY(fi_cq_open, domain, &cq_attr, &layer.cq, NULL) ||
	    TRY(fi_endpoint, domain, offer, &layer.ep, NULL))
		return false;
	layer.uses_card = has_card(offer);
	snprintf(layer.provider, sizeof(layer.provider), "%s on %s",
		 offer->fabric_attr->prov_name ?: "ofi_sched", offer->domain_attr->name);
	/* The launcher ends a job that has lost a rank.  Another provider may lack the option. */
	fi_setopt(&layer.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_KEEP_SILENT_PEERS, &(bool){ true },
		  sizeof(bool));
	fi_setopt(&layer.ep->fid, FI_OPT_ENDPOINT, FI_SCHED_OPT_RUNS_ONLY, &(bool){ true },
		  sizeof(bool));
	return !(TRY(fi_ep_bind, layer.ep, &av->fid, 0) ||
		 TRY(fi_ep_bind, layer.ep, &layer.cq->fid, FI_SEND | FI_RECV) ||
		 TRY(fi_enable, layer.ep) || check("fi_recv", refusal_listen()));
}

int endpoint_open(struct fi_info *offer, struct endpoint_name *name)
{
	/* Threads may make their sessions' first communicators at the same time. */
	static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
	bool is_open;

	pthread_mutex_lock(&opening);
	is_open = layer.ep || open_all(offer);
	if (!is_open)
		endpoint_close();
	pthread_mutex_unlock(&opening);
	name->len = sizeof(name->bytes);
	return is_open ? TRY(fi_getname, &layer.ep->fid, name->bytes, &name->len) : MPI_ERR_OTHER;
}

int endpoint_check_descriptors(uint32_t local_peers, bool uses_shm)
{
	size_t for_peers = DESCRIPTORS_PER_PEER * (size_t)local_peers, opened = 0;
	size_t needed = (uses_shm ? MIN(for_peers, MOST_WITH_SHM) : for_peers) + SPARE_DESCRIPTORS;
	int *fds = calloc(needed, sizeof(*fds));
	struct rlimit limit;

	if (!fds)
		return error_no_memory();
	while (opened < needed && (fds[opened] = eventfd(0, EFD_CLOEXEC)) >= 0)
		opened++;
	for (size_t i = 0; i < opened; i++)
		close(fds[i]);
	free(fds);
	if (opened == needed)
		return MPI_SUCCESS;
	getrlimit(RLIMIT_NOFILE, &limit);
	return error_set(MPI_ERR_OTHER,
			 "they need %zu more files than the limit on open files (ulimit -n) of %ju",
			 needed - opened, (uintmax_t)limit.rlim_cur);
}

int endpoint_add_peers(const void *addresses, uint32_t count, fi_addr_t *addrs)
{
	int ret = fi_av_insert(av, addresses, count, addrs, 0, NULL);

	return ret == (int)count ? MPI_SUCCESS : check("fi_av_insert", ret < 0 ? ret : -FI_EINVAL);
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
	layer.ep = NULL;
	layer.cq = NULL;
	av = NULL;
	domain = NULL;
	fabric = NULL;
}
