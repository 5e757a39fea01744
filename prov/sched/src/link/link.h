/*
 * A link carries frames to one peer, in order: through shared memory if the
 * peer is a neighbour on this host, and over the core provider otherwise.
 *
 * The domain's lock guards everything here.  No callback runs inside
 * sched_link_send or sched_link_fail, so their callers need not expect any.
 */
#ifndef SCHED_LINK_H
#define SCHED_LINK_H

#include "base/hash.h"
#include "base/settings.h"
#include "link/core.h"
#include "link/neighbour.h"

enum sched_link_state {
	SCHED_LINK_IDLE,
	SCHED_LINK_SEEKING, /* the address is this host's, but nobody listens there yet */
	SCHED_LINK_MEETING, /* greeting a neighbour */
	SCHED_LINK_CALLING, /* greeting over the core */
	SCHED_LINK_UP,
	SCHED_LINK_DRAINING, /* failed, but what the peer sent is still being read */
	SCHED_LINK_DOWN,
};

struct sched_link {
	enum sched_link_state state;
	bool shared;  /* frames go out through the neighbour's ring */
	bool heard;   /* set by each arrival, for the layer above to clear */
	bool deaf;    /* the peer broke the protocol: drop what it sends */
	bool untimed; /* silence does not mean that the peer is lost */
	bool places;  /* both ends can have the core receive in place */
	bool silent;  /* it is lost because it answered no probe */
	struct sched_neighbour *neighbour;
	struct sched_links *links;

	union sched_address address;
	struct sched_hash_node by_address;
	struct sched_token token;
	struct sched_token peer_token; /* from its hello; zero before that */
	struct sched_core_peer core;

	struct sched_list pending; /* in links->pending, until due */
	uint64_t since;
	uint64_t due;
	unsigned int drain_polls;

	int err; /* positive, once draining or down */
	const char *why;
	uint8_t limit_signal; /* tells a neighbour whose limit on open files ended it; else 0 */
};

/* Supplied by the layer above. */
struct sched_link_ops {
	/* Zeroed memory for a new link, which must stay until sched_links_free. */
	struct sched_link *(*create)(struct sched_links *links);
	void (*up)(struct sched_link *link);
	void (*down)(struct sched_link *link);
	/* The payload is valid during the call.  It is NULL if the core has put it in place. */
	void (*frame)(struct sched_link *link, const struct sched_frame *frame, const void *payload,
		      size_t size);
	/* A peer's RMA write or atomic came with CQ data. */
	void (*remote_write)(struct sched_links *links, const struct fi_cq_data_entry *entry);
};

/* All the links of an endpoint. */
struct sched_links {
	const struct sched_link_ops *ops;
	const struct sched_settings *settings;
	struct sched_poller *poller;
	struct sched_list pending;
	struct sched_neighbourhood neighbourhood;
	struct sched_core core;

	union sched_address name;
	struct ifaddrs *interfaces;
	struct sched_hash by_address;
	struct sched_link **table; /* by token */
	size_t capacity;
	uint32_t count;
	uint32_t last_key;
	bool told_of_limit;
};

/* Takes zeroed links.  After a failure they still need the last two calls below. */
int sched_links_init(struct sched_links *links, const struct sched_link_ops *ops,
		     const struct sched_settings *settings, struct sched_poller *poller,
		     const struct sched_core_domain *core, struct fi_info *core_info);
/* Starts listening, after which the name is known. */
int sched_links_enable(struct sched_links *links);
/* Every link goes down, and every loan comes back. */
void sched_links_disconnect(struct sched_links *links);
void sched_links_free(struct sched_links *links);

struct sched_link *sched_links_find(struct sched_links *links, const union sched_address *address);
/* Finds or creates.  NULL without memory. */
struct sched_link *sched_links_get(struct sched_links *links, const union sched_address *address);

/* Starts to meet the peer of an idle link.  The up or down callback follows. */
void sched_link_connect(struct sched_link *link);
/* Makes a link that is down idle again, for a new endpoint at the same address. */
void sched_link_revive(struct sched_link *link);

/* The down callback follows, once what has arrived is read.  `why` is a constant. */
void sched_link_fail(struct sched_link *link, int err, const char *why);
/* The same for a peer that broke the protocol, but nothing more is read. */
void sched_link_reject(struct sched_link *link, const char *why);

/*
 * Sends a frame on a link that is up, with up to size bytes of buffer from
 * offset.  Returns how many it took, which is all or a multiple of SCHED_CUT,
 * or -FI_EAGAIN.  If it goes on reading the buffer, it adds to the loan.
 */
static inline ssize_t sched_link_send(struct sched_link *link, const struct sched_frame *frame,
				      const struct sched_buffer *buffer, size_t offset, size_t size,
				      struct sched_loan *loan)
{
	if (link->shared)
		return sched_neighbour_send(link->neighbour, frame, buffer, offset, size);
	return sched_core_send(link, frame, buffer, offset, size, loan);
}

/* The largest payload that sched_link_send takes whole, and with no loan. */
static inline size_t sched_link_copy_limit(const struct sched_link *link)
{
	return link->shared ? SCHED_RING_INLINE : link->links->core.inject_payload;
}

bool sched_links_attend(struct sched_links *links);

/* Reads what has arrived.  True if anything happened. */
static inline bool sched_links_poll(struct sched_links *links)
{
	bool progress = sched_neighbourhood_poll(&links->neighbourhood);

	if (links->core.active)
		progress |= sched_core_poll(links);
	if (sched_unlikely(!sched_list_empty(&links->pending)))
		progress |= sched_links_attend(links);
	return progress;
}

/*
 * Before a sleep on the poller: arranges that news makes it readable.  Returns
 * the time at which to poll again even so, which is 0 if there is work now.
 */
uint64_t sched_links_arm(struct sched_links *links, uint64_t now);

/* For the files of this folder */

void sched_link_hello(const struct sched_link *link, struct sched_hello *hello);
/* The link that a hello is about, or NULL if it is refused.  `known` may be NULL. */
struct sched_link *sched_links_greeted(struct sched_links *links, struct sched_link *known,
				       const struct sched_hello *hello);
void sched_link_call(struct sched_link *link);
void sched_link_up(struct sched_link *link);
struct sched_link *sched_links_by_token(struct sched_links *links, struct sched_token token);
void sched_link_schedule(struct sched_link *link, uint64_t due);
void sched_link_retry_later(struct sched_link *link);
/* The link cannot be made under the limit on open files of this process, or else of the peer's. */
void sched_link_fail_at_limit(struct sched_link *link, bool is_ours);
/* Warns, once and at any log level, since the job may end on an error that names no cause. */
void sched_links_tell_of_limit(struct sched_links *links);
/* The link needs a connection of the core's.  Fails it later if descriptors are why none comes. */
void sched_link_await_connection(struct sched_link *link);
void sched_link_down(struct sched_link *link);
void sched_link_reset(struct sched_link *link);

#endif
