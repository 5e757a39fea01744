/*
 * The link over a core provider.  Frames travel as untagged messages into buffers
 * of ours that are always posted, so the core never has to keep an unexpected
 * message.  Only the bulk of a large message goes straight to the user: over TCP
 * it is placed by tagged receives, and with a card the receiver reads it by RMA.
 *
 * Only TCP can be made to let go of a send, so any other core gets frames in slots of ours.
 */
#ifndef SCHED_CORE_H
#define SCHED_CORE_H

#include "base/pool.h"
#include "link/core/slab.h"
#include "link/internal.h"

#define SCHED_CORE_HEAD (sizeof(struct sched_envelope) + sizeof(struct sched_frame))
#define SCHED_CORE_MAX_INJECT 256
/* The kernel sends in segments of a little under 64 KiB, and a tiny fifth would cost a full one's
 * work. */
#define SCHED_CORE_PAYLOAD ((size_t)254 * 1024)
/* Likewise for a frame that is placed directly.  Once begun, it cannot be passed or cancelled. */
#define SCHED_CORE_PIECE ((size_t)1020 * 1024)
#define SCHED_CORE_WATCHES 4
/* For frames in each direction, without TCP. */
#define SCHED_CORE_SLOTS 64

struct sched_core_watch {
	struct sched_watch watch;
	struct sched_core *core;
};

struct sched_core {
	struct sched_link link;
	const struct sched_core_type *type;
	uint64_t events;
	uint64_t events_seen;
	uint64_t last_active;
	uint64_t retry_at; /* the earliest retry of a refused send */
	size_t max_payload;
	bool has_fragile_reads; /* it crashes if it sees a connection end during an RMA read */
	bool must_stay_open;
	bool serves_rma;
	bool data_takes_buffer; /* the CQ data of a peer's write uses up a receive */
	size_t inject_size;	/* with the head */
	size_t prefix;		/* the core's room before each frame */

	const struct sched_core_domain *domain;
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct fid_av *av;
	struct fid_wait *wait_set;
	struct sched_core_watch watches[SCHED_CORE_WATCHES];
	unsigned int num_watches;
	unsigned int num_watched; /* of those, in the poller */

	struct sched_list posted; /* receive buffers, by who has them */
	struct sched_list idle;
	struct sched_list held;
	struct sched_list sending; /* transmit operations */
	struct sched_list doomed;  /* the same, to peers that are lost */
	struct sched_pool transmits;

	struct sched_list placements;
	unsigned int num_lenders; /* of those, the ones that hold a user's memory */
	uint32_t placed;	  /* messages so far */
	void *scrap;		  /* takes the pieces that nobody wants any more */

	/* For a core that does not use TCP. */
	struct sched_slab inbox, outbox;
	void *any_desc;		   /* one that is valid, for no bytes */
	struct sched_list regions; /* that the link has registered */
	uint64_t last_key;
	int mr_mode;
	bool told_of_memory;

	/* For one that drives a card. */
	bool reads;
	size_t max_read;
	struct sched_hash exposures;
	struct sched_list recalled; /* of those, the oldest first */
	struct sched_list fetches;
	struct sched_list waiting_fetches; /* of those, the ones that a poll looks at */
	uint64_t fetches_due;
	bool has_doomed_fetches;
	struct sched_slab stages;
	unsigned int num_reads, num_staged;
};

/* The core's side of one connection. */
struct sched_core_peer {
	fi_addr_t addr;
	bool carries_frames;
	bool hello_sent;
	bool has_called;
	bool has_own_buffer;
	bool has_done_rma;
	int probe_fd;
	int port_fd; /* an idle connection to a silent peer, which ends when its process does */
	uint64_t sent;
	uint64_t received;
	size_t in_flight;   /* bytes */
	size_t unconfirmed; /* bytes that the peer may not have read yet */
	bool confirming;
	unsigned int held;
	unsigned int num_staged;
	unsigned int drain_polls;
	unsigned int refusals;
	uint64_t refused_since;
	uint64_t retry_at;
};

extern const struct sched_link_ops sched_core_ops;

static inline struct sched_core *sched_core_of(const struct sched_conn *conn)
{
	return container_of(conn->links->link[SCHED_NETWORK_LINK], struct sched_core, link);
}

static inline struct sched_core_peer *sched_core_peer(const struct sched_conn *conn)
{
	return conn->link_state[SCHED_NETWORK_LINK];
}

static inline bool sched_core_has_transmitted(const struct sched_core_peer *peer)
{
	return peer->sent || peer->hello_sent || peer->has_done_rma;
}

/* What the core is given as the context of an operation. */
struct sched_core_op {
	struct fi_context2 context;
	struct sched_list entry;
	/* err is 0, or positive. */
	void (*complete)(struct sched_core *core, struct sched_core_op *op, size_t len, int err);
};

/* Meeting and leaving a peer: connect.c */

void *sched_core_new_peer(void);
void sched_core_connect(struct sched_conn *conn);
void sched_core_hear_hello(struct sched_core *core, const struct sched_hello *hello);
void sched_core_meet(struct sched_conn *conn);
void sched_core_use(struct sched_conn *conn);
/* The core has to connect.  Fails the peer later if descriptors are why it does not. */
void sched_core_await_connection(struct sched_conn *conn);
void sched_core_check(struct sched_conn *conn);
bool sched_core_is_draining(struct sched_conn *conn);
/* Closes the socket that sched_core_port_is_closed has made, if any. */
void sched_core_leave_port(struct sched_conn *conn);
void sched_core_disconnect(struct sched_conn *conn);

/* Sleeping: wait.c */

int sched_core_open_cq(struct sched_core *core, struct fid_domain *domain);
int sched_core_watches_open(struct sched_core *core);
void sched_core_watches_close(struct sched_core *core);
/* Puts the core's descriptors in the poller, or takes them out. */
int sched_core_watch(struct sched_core *core, bool on);
/* Makes them unreadable until there is news.  False if there is some already. */
bool sched_core_may_sleep(struct sched_core *core);

/* Transmitting: send.c */

int sched_core_transmits_init(struct sched_core *core);
/* False while the peer is to be left alone, or if the core refuses its address. */
bool sched_core_may_post(struct sched_conn *conn);
/* Takes the core's answer to a post.  One that is not -FI_EAGAIN fails the connection. */
bool sched_core_took(struct sched_conn *conn, ssize_t ret);
/* NULL if there is none, and no more can be had. */
struct sched_slab_slot *sched_core_take_slot(struct sched_core *core);
int sched_core_send_hello(struct sched_conn *conn);
ssize_t sched_core_send(struct sched_conn *conn, const struct sched_frame *frame,
			const struct sched_buffer *buffer, size_t offset, size_t size,
			struct sched_loan *loan);
int sched_core_rma(struct sched_conn *conn, const struct sched_rma_args *args,
		   struct sched_loan *loan);

/* Lost peers: reclaim.c */

void sched_core_doom(struct sched_conn *conn);
/* Cuts the connections to a lost peer, if they are stuck. */
void sched_core_cut(const struct sched_conn *conn);
/*
 * Keeps the card from the memory of an operation with a lost peer.  Its regions end with NULL.
 * False if nothing can, so that the operation has to end by itself.
 */
bool sched_core_stop_card(const struct sched_core *core, struct sched_region **regions);
uint64_t sched_core_reclaim(struct sched_core *core, uint64_t now);
/* After the core's endpoint has closed. */
void sched_core_transmits_free(struct sched_core *core);

/* Receiving: recv.c */

int sched_core_buffers_init(struct sched_core *core);
/* A silent peer may have stopped halfway through a buffer, so make up for it. */
void sched_core_suspect(struct sched_conn *conn);
void sched_core_repost(struct sched_core *core);
void sched_core_drop_held(struct sched_conn *conn);
void sched_core_buffers_free(struct sched_core *core);
/* Delivers, in its turn, a frame whose payload was placed directly. */
void sched_core_arrived_direct(struct sched_conn *conn, uint64_t sequence,
			       const struct sched_frame *frame, size_t size);

/* Direct placement: direct.c */

uint64_t sched_core_place(struct sched_conn *conn, uint32_t id, char *start, size_t offset,
			  size_t len, struct sched_loan *loan);
void sched_core_recall(struct sched_conn *conn, const struct sched_loan *loan);
void sched_core_stop_placing(struct sched_conn *conn, uint32_t id);
void sched_core_doom_places(struct sched_conn *conn);
/* Forces the return of what lost peers hold, and returns when to be called again. */
uint64_t sched_core_reclaim_places(struct sched_core *core, uint64_t now);
/* After the core's endpoint has closed. */
void sched_core_placements_free(struct sched_core *core);

/* Registration: region.c */

/*
 * Holds a region for that access to the part: the program's, the kept one, or a new one.  It is
 * NULL if the core needs none.  False, with one warning, if registration fails.
 */
bool sched_core_get_region(struct sched_core *core, const struct iovec *part, const void *desc,
			   uint64_t access, struct sched_keep *keep, struct sched_region **out);
/* Once, and at any log level. */
void sched_core_tell_of_memory(struct sched_core *core, const char *what, int err);
/* Holds a region of ours that opens just that contiguous buffer to a peer, or gives NULL. */
struct sched_region *sched_core_get_key(struct sched_core *core, const struct sched_buffer *buffer,
					struct sched_keep *keep);
/* Closes it now, whoever holds it, unless it is the program's.  Takes NULL. */
void sched_region_revoke(struct sched_region *region);
void sched_core_revoke_regions(struct sched_core *core);

static inline void *sched_region_desc(const struct sched_region *region)
{
	return region ? fi_mr_desc(region->mr) : NULL;
}

/* Offers at their sender: expose.c */

bool sched_core_expose(struct sched_conn *conn, uint32_t id, const struct sched_buffer *buffer,
		       struct sched_keep *keep, struct sched_loan *loan,
		       struct sched_window *window);
void sched_core_end_exposure(struct sched_conn *conn, uint32_t id, bool is_released);
uint64_t sched_core_reclaim_exposures(struct sched_core *core, uint64_t now);
/* Those to a lost peer, or all for NULL. */
void sched_core_take_back_exposures(struct sched_core *core, struct sched_conn *conn);

/* Offers at their receiver: fetch.c */

struct sched_fetch *sched_core_fetch(struct sched_conn *conn, const struct sched_frame *offer,
				     const struct sched_window *window);
void sched_core_aim(struct sched_fetch *fetch, const struct sched_aim *aim);
void sched_core_drop_fetch(struct sched_fetch *fetch);
bool sched_core_serve_fetches(struct sched_core *core);
/* At `due` the card is stopped, if the reads have not ended before. */
void sched_core_doom_fetches(struct sched_conn *conn, uint64_t due);
uint64_t sched_core_reclaim_fetches(struct sched_core *core, uint64_t now);
/* After the core's endpoint has closed. */
void sched_core_fetches_free(struct sched_core *core);

/* The core's sockets, if it uses TCP: quirks.c */

/* Shuts down the connections to a lost peer that have been silent for so long. */
void sched_core_sever(const struct sched_conn *conn, uint64_t silence);
/* Shuts down the connections that the core has accepted but not answered.  False if none. */
bool sched_core_hang_up_on_callers(const struct sched_core *core);
/* Whether the peer's port takes connections, found out without blocking. */
bool sched_core_port_is_open(struct sched_conn *conn);
/* Whether the peer's host has refused a connection there.  The answer may take several calls. */
bool sched_core_port_is_closed(struct sched_conn *conn);

#endif
