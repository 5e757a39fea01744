/* Between the user's fi_addr_t and the protocol's peers. */
#include <inttypes.h>

#include "base/table.h"
#include "ofi/ep.h"

SCHED_NOINLINE int sched_ep_resolve(struct sched_ep *ep, fi_addr_t addr, struct sched_peer **peer)
{
	const struct sched_av_entry *entry;
	int ret = sched_ep_check_enabled(ep);

	if (ret)
		return ret;
	entry = sched_av_at(ep->av, addr);
	if (!entry)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "address %" PRId64 " is not in the AV", (int64_t)addr);
	*peer = sched_peer_of(sched_links_get(&ep->port.proto.links, &entry->address));
	if (!*peer || !sched_grow_table(&ep->peers, &ep->peers_capacity, addr))
		return sched_refuse(FI_LOG_EP_DATA, FI_ENOMEM, "no memory for a peer");
	(*peer)->addr = addr;
	ep->peers[addr] = *peer;
	return 0;
}

fi_addr_t sched_ep_address_of(struct sched_ep *ep, struct sched_peer *peer)
{
	const struct sched_av_entry *entry;

	if (!peer)
		return FI_ADDR_NOTAVAIL;
	entry = peer->addr == FI_ADDR_NOTAVAIL ? sched_av_find(ep->av, &peer->conn.address) : NULL;
	if (entry)
		peer->addr = entry->index;
	return peer->addr;
}

/* Inserting the address of a lost peer again is how to reach its successor. */
void sched_ep_address_inserted(struct sched_ep *ep, const struct sched_av_entry *entry)
{
	struct sched_conn *conn = sched_links_find(&ep->port.proto.links, &entry->address);

	if (conn)
		sched_conn_revive(conn);
}

/* Operations under way, and prepared commands, keep the peer that they named. */
void sched_ep_address_removed(struct sched_ep *ep, const struct sched_av_entry *entry)
{
	struct sched_conn *conn = sched_links_find(&ep->port.proto.links, &entry->address);

	if (conn)
		sched_peer_of(conn)->addr = FI_ADDR_NOTAVAIL;
	if (entry->index < ep->peers_capacity)
		ep->peers[entry->index] = NULL;
}
