/* The endpoint. */
#ifndef SCHED_EP_H
#define SCHED_EP_H

#include "ofi/av.h"
#include "ofi/cntr.h"
#include "ofi/cq.h"

enum sched_counted {
	SCHED_COUNT_SEND,
	SCHED_COUNT_RECV,
	SCHED_COUNT_READ,
	SCHED_COUNT_WRITE,
	SCHED_COUNTERS
};

struct sched_direction {
	struct sched_cq *cq;
	bool selective;
	uint64_t op_flags;
};

/* So that a few peers among many addresses take little memory. */
#define SCHED_PAGE_PEERS 256

struct sched_peer_page {
	struct sched_peer *peers[SCHED_PAGE_PEERS];
};

struct sched_ep {
	struct fid_ep fid;
	struct sched_domain *domain;
	bool enabled;
	bool closing;
	bool is_rdma;
	unsigned int regions; /* bound to it, under FI_MR_ENDPOINT */
	uint64_t caps;
	struct sched_direction tx;
	struct sched_direction rx;
	struct sched_cntr *cntrs[SCHED_COUNTERS];
	struct sched_av *av;
	struct sched_peer_page **peer_pages; /* by fi_addr_t, filled in on first use */
	size_t num_peer_pages;
	size_t min_multi_recv;
	struct sched_list receives; /* ordinary ones, for fi_cancel */
	struct sched_list in_domain;
	struct sched_port port;
	/* These only with FI_COLLECTIVE. */
	struct sched_eq *eq;
	struct sched_list in_joiners;
	void *addon;
};

extern struct fi_ops sched_ep_fid_ops;
extern struct fi_ops_msg sched_msg_ops;
extern struct fi_ops_tagged sched_tagged_ops;
extern struct fi_ops_rma sched_rma_ops;
extern struct fi_ops_atomic sched_atomic_ops;
extern struct fi_ops_sched_ep sched_extension_ops;

int sched_open(struct fid_ep *fid, struct fid_sched **out, void *context);

static inline struct sched_ep *sched_ep_of(struct fid_ep *ep)
{
	return container_of(ep, struct sched_ep, fid);
}

static inline struct fid_ep *sched_ep_core(const struct sched_ep *ep)
{
	return ep->port.proto.links.core_ep;
}

static inline struct sched_ep *sched_ep_lock(struct fid_ep *fid)
{
	struct sched_ep *ep = sched_ep_of(fid);

	sched_engine_lock(&ep->domain->engine);
	return ep;
}

/* Unlocks after a call that has started nothing, and passes its result through. */
static inline ssize_t sched_ep_unlock(struct sched_ep *ep, ssize_t ret)
{
	sched_engine_unlock(&ep->domain->engine);
	return ret;
}

static inline int sched_ep_check_enabled(const struct sched_ep *ep)
{
	return ep->enabled ?
		       0 :
		       sched_refuse(FI_LOG_EP_CTRL, FI_EOPBADSTATE, "the endpoint is not enabled");
}

/* Peers and addresses: ep_peers.c */

int sched_ep_resolve(struct sched_ep *ep, fi_addr_t addr, struct sched_peer **peer);

static inline struct sched_peer_page *sched_ep_peer_page(const struct sched_ep *ep, fi_addr_t addr)
{
	size_t index = addr / SCHED_PAGE_PEERS;

	return index < ep->num_peer_pages ? ep->peer_pages[index] : NULL;
}

/* Refuses an address that is not in the AV, and any before the endpoint is enabled. */
static inline int sched_ep_peer(struct sched_ep *ep, fi_addr_t addr, struct sched_peer **peer)
{
	const struct sched_peer_page *page = sched_ep_peer_page(ep, addr);

	*peer = page ? page->peers[addr % SCHED_PAGE_PEERS] : NULL;
	return sched_likely(*peer) ? 0 : sched_ep_resolve(ep, addr, peer);
}

/* FI_ADDR_NOTAVAIL if the peer is NULL or not in the AV. */
fi_addr_t sched_ep_address_of(struct sched_ep *ep, struct sched_peer *peer);

typedef void sched_address_news(struct sched_ep *ep, const struct sched_address *address,
				fi_addr_t addr);
sched_address_news sched_ep_address_inserted, sched_ep_address_removed;

#endif
