/* The set of an endpoint's links, and its polling as a whole. */
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"
#include "link/link.h"

int sched_links_init(struct sched_links *links, const struct sched_link_ops *ops,
		     const struct sched_settings *settings, struct sched_poller *poller,
		     const struct sched_core_domain *core, struct fi_info *core_info)
{
	int ret;

	links->ops = ops;
	links->settings = settings;
	links->poller = poller;
	sched_list_init(&links->pending);
	sched_neighbourhood_init(&links->neighbourhood);

	ret = sched_core_open(&links->core, core, core_info);
	if (ret)
		return ret;
	/* Keys must differ from those of an earlier endpoint at the same address. */
	if (getrandom(&links->last_key, sizeof(links->last_key), 0) < 0)
		return sched_refuse(FI_LOG_EP_CTRL, errno, "getrandom: %s", strerror(errno));
	if (getifaddrs(&links->interfaces))
		return sched_refuse(FI_LOG_EP_CTRL, errno, "getifaddrs: %s", strerror(errno));
	return sched_hash_init(&links->by_address);
}

int sched_links_enable(struct sched_links *links)
{
	int ret = sched_core_enable(links);

	return ret ? ret : sched_neighbourhood_listen(links);
}

void sched_links_disconnect(struct sched_links *links)
{
	/* First, so that a neighbour that sees us go finds the core's sockets closed too. */
	sched_core_close(links);
	for (uint32_t i = 0; i < links->count; i++) {
		struct sched_link *link = links->table[i];

		link->deaf = true;
		sched_link_fail(link, FI_ECANCELED, "this endpoint closed");
		sched_link_down(link);
	}
	sched_neighbourhood_close(links);
}

void sched_links_free(struct sched_links *links)
{
	sched_hash_free(&links->by_address);
	freeifaddrs(links->interfaces);
	free(links->table);
}

struct sched_link *sched_links_find(struct sched_links *links, const union sched_address *address)
{
	sched_list_for_each (at,
			     sched_hash_bucket(&links->by_address, sched_address_hash(address))) {
		struct sched_link *link = container_of(at, struct sched_link, by_address.entry);

		if (sched_address_equal(&link->address, address))
			return link;
	}
	return NULL;
}

struct sched_link *sched_links_by_token(struct sched_links *links, struct sched_token token)
{
	if (token.index >= links->count || links->table[token.index]->token.key != token.key)
		return NULL;
	return links->table[token.index];
}

struct sched_link *sched_links_get(struct sched_links *links, const union sched_address *address)
{
	struct sched_link *link = sched_links_find(links, address);

	if (link)
		return link;
	if (links->count == links->capacity &&
	    !sched_grow_table(&links->table, &links->capacity, links->count))
		return NULL;
	link = links->ops->create(links);
	if (!link)
		return NULL;

	link->links = links;
	link->address = *address;
	link->token.index = links->count;
	links->table[links->count++] = link;
	sched_hash_insert(&links->by_address, &link->by_address, sched_address_hash(address));
	sched_list_init(&link->pending);
	sched_core_peer_init(&link->core);
	sched_link_reset(link);
	return link;
}

uint64_t sched_links_arm(struct sched_links *links, uint64_t now)
{
	uint64_t due;

	if (!sched_neighbourhood_arm(&links->neighbourhood))
		return 0;
	due = sched_core_arm(links, now);
	sched_list_for_each (at, &links->pending)
		due = MIN(due, container_of(at, struct sched_link, pending)->due);
	return due;
}
