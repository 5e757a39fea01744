/* Between the user's fi_addr_t and the protocol's peers. */
#include <inttypes.h>

#include "base/table.h"
#include "ofi/ep.h"

/* NULL without memory. */
static struct sched_peer_page *make_page(struct sched_ep *ep, fi_addr_t addr)
{
	size_t index = addr / SCHED_PAGE_PEERS;

	if (!sched_grow_table(&ep->peer_pages, &ep->num_peer_pages, index))
		return NULL;
	if (!ep->peer_pages[index])
		ep->peer_pages[index] = calloc(1, sizeof(struct sched_peer_page));
	return ep->peer_pages[index];
}

SCHED_NOINLINE int sched_ep_resolve(struct sched_ep *ep, fi_addr_t addr, struct sched_peer **peer)
{
	struct sched_address address;
	struct sched_peer_page *page;
	int ret = sched_ep_check_enabled(ep);

	if (ret)
		return ret;
	if (!sched_av_get(&ep->av->table, addr, &address))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "address %" PRId64 " is not in the AV", (int64_t)addr);
	*peer = sched_peer_of(sched_links_get(&ep->port.proto.links, &address));
	page = *peer ? make_page(ep, addr) : NULL;
	if (!page)
		return sched_refuse(FI_LOG_EP_DATA, FI_ENOMEM, "no memory for a peer");
	(*peer)->addr = addr;
	page->peers[addr % SCHED_PAGE_PEERS] = *peer;
	return 0;
}

fi_addr_t sched_ep_address_of(struct sched_ep *ep, struct sched_peer *peer)
{
	if (!peer)
		return FI_ADDR_NOTAVAIL;
	if (peer->addr == FI_ADDR_NOTAVAIL)
		peer->addr = sched_av_find(&ep->av->table, &peer->conn.address);
	return peer->addr;
}

/* Inserting the address of a lost peer again is how to reach its successor. */
void sched_ep_address_inserted(struct sched_ep *ep, const struct sched_address *address,
			       fi_addr_t addr SCHED_UNUSED)
{
	struct sched_conn *conn = sched_links_find(&ep->port.proto.links, address);

	if (conn)
		sched_conn_revive(conn);
}

/* Operations under way, and prepared commands, keep the peer that they named. */
void sched_ep_address_removed(struct sched_ep *ep, const struct sched_address *address,
			      fi_addr_t addr)
{
	struct sched_conn *conn = sched_links_find(&ep->port.proto.links, address);
	struct sched_peer_page *page = sched_ep_peer_page(ep, addr);

	if (conn)
		sched_peer_of(conn)->addr = FI_ADDR_NOTAVAIL;
	if (page)
		page->peers[addr % SCHED_PAGE_PEERS] = NULL;
}
