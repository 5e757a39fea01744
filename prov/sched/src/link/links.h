/* An endpoint's links, and its connections over them.  The layers above start here. */
#ifndef SCHED_LINKS_H
#define SCHED_LINKS_H

#include <rdma/fi_sched.h>

#include "base/poller.h"
#include "base/settings.h"
#include "link/conn.h"

/* Supplied by the layer above. */
struct sched_link_upcalls {
	/* Zeroed memory for a new connection, and its end in sched_links_free. */
	struct sched_conn *(*create)(struct sched_links *links);
	void (*destroy)(struct sched_conn *conn);
	void (*up)(struct sched_conn *conn);
	void (*down)(struct sched_conn *conn);
	/* The payload is valid during the call.  It is NULL if it was placed directly. */
	void (*frame)(struct sched_conn *conn, const struct sched_frame *frame, const void *payload,
		      size_t size);
	/* The peer may have the memory of that offer back. */
	void (*release)(struct sched_conn *conn, uint32_t id);
	/* A peer's RMA write or atomic came with CQ data. */
	void (*remote_write)(struct sched_links *links, const struct fi_cq_data_entry *entry);
};

struct sched_links {
	struct sched_link *link[SCHED_LINK_ROLES];
	const struct sched_link_upcalls *upcalls;
	struct sched_list pending; /* connections that a link has scheduled */
	const struct sched_settings *settings;
	struct sched_poller *poller;

	/* From the network link. */
	struct fid_ep *core_ep; /* for the calls that pass through, such as fi_getname */
	struct sched_address name;
	uint64_t name_space; /* differs between cores whose addresses may be alike; 0 for TCP */
	struct fi_sched_counts counts;

	uint64_t host;
	struct ifaddrs *interfaces;
	struct sched_hash by_address;
	struct sched_conn **conns; /* by token */
	size_t capacity;
	uint32_t count;
	uint32_t last_key;
	bool told_of_limit;
	bool is_leaving;
	bool has_unwatched; /* connections, now or before */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `at` is a name to declare. */
#define sched_for_each_link(at, links)                                 \
	for (struct sched_link *const *at##_slot = (links)->link, *at; \
	     at##_slot < (links)->link + SCHED_LINK_ROLES && (at = *at##_slot, true); at##_slot++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Takes zeroed links.  After a failure they still need the last two calls below. */
int sched_links_init(struct sched_links *links, const struct sched_link_upcalls *upcalls,
		     const struct sched_settings *settings, struct sched_poller *poller,
		     const struct sched_core_domain *core, struct fi_info *core_info);
/* Starts listening, after which the name is known. */
int sched_links_enable(struct sched_links *links);
/* Every connection goes down, and every loan comes back. */
void sched_links_disconnect(struct sched_links *links);
void sched_links_free(struct sched_links *links);

struct sched_conn *sched_links_find(struct sched_links *links, const struct sched_address *address);
/* Finds or creates.  NULL without memory. */
struct sched_conn *sched_links_get(struct sched_links *links, const struct sched_address *address);

/* Whether the address is one of this host's. */
bool sched_links_is_local(const struct sched_links *links, const struct sched_address *address);
/* Whether the address leads to the endpoint that calls itself `name`, which may be a wildcard. */
bool sched_links_leads_to(const struct sched_links *links, const struct sched_address *address,
			  const struct sched_address *name);

/* Progress */

/* Reads what has arrived.  True if anything happened. */
bool sched_links_poll(struct sched_links *links);
/* Wakes the peers that were sent to.  That may wait for a cache line, so it comes last. */
void sched_links_flush(struct sched_links *links);
/* Whether something that was sent still needs polling to get out. */
bool sched_links_have_backlog(const struct sched_links *links);
/* Whether they need polling at times: a core may hold frames back, and its peers send probes. */
static inline bool sched_links_need_watch(const struct sched_links *links)
{
	const struct sched_link *network = links->link[SCHED_NETWORK_LINK];

	return network->in_use || network->is_blind;
}

/* The most that one poll is likely to bring from a peer. */
size_t sched_links_frame_size(const struct sched_links *links);
/* Does the timed work that is due, and returns when to be called again. */
uint64_t sched_links_tick(struct sched_links *links, uint64_t now);

/*
 * Before a sleep on the poller: arranges that news makes it readable.  Returns
 * the time at which to poll again even so, which is 0 if there is work now.
 */
uint64_t sched_links_arm(struct sched_links *links, uint64_t now);
/* After the sleep. */
void sched_links_disarm(struct sched_links *links);
/* While nobody sleeps on the poller: takes the descriptors out that are polled anyway. */
void sched_links_unwatch(struct sched_links *links);

#endif
