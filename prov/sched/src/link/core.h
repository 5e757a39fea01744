/*
 * The core provider's endpoint.  Frames travel as untagged messages into buffers
 * of ours that are always posted, so the core never has to keep an unexpected
 * message.  Only the bulk of a large, matched message goes straight to the user.
 */
#ifndef SCHED_CORE_H
#define SCHED_CORE_H

#include "base/buffer.h"
#include "base/list.h"
#include "base/poller.h"
#include "base/pool.h"
#include "link/rma.h"
#include "link/wire.h"

struct sched_link;
struct sched_links;

#define SCHED_CORE_HEAD (sizeof(struct sched_envelope) + sizeof(struct sched_frame))
#define SCHED_CORE_MAX_INJECT 256
/* The kernel sends in segments of a little under 64 KiB, and a tiny fifth would cost a full one's
 * work. */
#define SCHED_CORE_PAYLOAD ((size_t)254 * 1024)
/* Likewise for a frame that goes in place.  Nothing can overtake or cancel one that has begun. */
#define SCHED_CORE_PIECE ((size_t)1020 * 1024)
#define SCHED_CORE_WATCHES 4

/* Counts the core's operations that use a caller's memory. */
struct sched_loan {
	unsigned int count;
	int err; /* the first failure, positive */
	void (*returned)(struct sched_loan *loan);
};

struct sched_core_domain {
	struct fid_fabric *fabric;
	struct fid_domain *domain;
};

struct sched_core_watch {
	struct sched_watch watch;
	struct sched_core *core;
};

struct sched_core {
	bool active; /* worth a system call in every poll */
	bool in_use; /* some link sends or receives frames over it */
	bool serves_rma;
	bool is_sockets; /* has no descriptor to sleep on, and blocks while it connects */
	uint64_t events;
	uint64_t events_seen;
	uint64_t last_active;
	uint64_t retry_at; /* the earliest retry of a refused send */
	size_t inject_payload;
	size_t max_payload;
	size_t piece;		/* 0 if it receives nothing in place */
	bool has_fragile_reads; /* it crashes if it sees a connection end during an RMA read */
	bool must_stay_open;

	struct fid_fabric *fabric;
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct fid_av *av;
	struct fid_wait *wait_set;
	enum fi_wait_obj wait_obj;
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
};

/* The core's side of one link. */
struct sched_core_peer {
	fi_addr_t addr;
	bool carries_frames;
	bool hello_sent;
	bool has_called;
	bool has_own_buffer;
	bool has_done_rma;
	int knock_fd;
	int port_fd; /* an idle connection to a silent peer, which ends when its process does */
	uint64_t sent;
	uint64_t received;
	size_t in_flight;   /* bytes */
	size_t unconfirmed; /* bytes that sockets may not have read yet */
	bool confirming;
	unsigned int held;
	unsigned int refusals;
	uint64_t refused_since;
	uint64_t retry_at;
};

static inline bool sched_core_has_transmitted(const struct sched_core_peer *peer)
{
	return peer->sent || peer->hello_sent || peer->has_done_rma;
}

/* What the core is given as the context of an operation. */
struct sched_core_op {
	struct fi_context2 context;
	struct sched_list entry;
	/* err is 0, or positive. */
	void (*complete)(struct sched_links *links, struct sched_core_op *op, size_t len, int err);
};

/* The endpoint: core.c */

/* Takes a zeroed core.  After a failure it still needs sched_core_close. */
int sched_core_open(struct sched_core *core, const struct sched_core_domain *domain,
		    struct fi_info *info);
int sched_core_enable(struct sched_links *links);
void sched_core_close(struct sched_links *links);
bool sched_core_poll(struct sched_links *links);
/* Does what is due, and returns when to be called again. */
uint64_t sched_core_tick(struct sched_links *links, uint64_t now);
uint64_t sched_core_arm(struct sched_links *links, uint64_t now);
/* Only while nobody sleeps on the poller. */
void sched_core_disarm(struct sched_links *links);

void sched_core_peer_init(struct sched_core_peer *peer);
/* Frames will pass over the core, one way or both. */
void sched_core_use(struct sched_link *link);
/* Closes the connection that sched_core_port_is_closed has made, if any. */
void sched_core_leave_port(struct sched_link *link);
/* The link is down: its loans will come back, by force if need be. */
void sched_core_part(struct sched_link *link);

/* Sleeping: core_wait.c */

int sched_core_open_cq(struct sched_core *core, struct fid_domain *domain, bool is_net);
int sched_core_watches_open(struct sched_links *links);
void sched_core_watches_close(struct sched_links *links);
/* Puts the core's descriptors in the poller, or takes them out. */
int sched_core_watch(struct sched_links *links, bool on);
/* Makes them unreadable until there is news.  False if there is some already. */
bool sched_core_may_sleep(struct sched_core *core);

/* Transmitting: core_send.c */

int sched_core_transmits_init(struct sched_core *core);
int sched_core_send_hello(struct sched_link *link);
ssize_t sched_core_send(struct sched_link *link, const struct sched_frame *frame,
			const struct sched_buffer *buffer, size_t offset, size_t size,
			struct sched_loan *loan);
/* 0 with the loan raised, -FI_EAGAIN, or the core's refusal. */
int sched_core_rma(struct sched_link *link, const struct sched_rma_args *args,
		   struct sched_loan *loan);

/* Lost peers: core_reclaim.c */

void sched_core_doom(struct sched_link *link);
/* Cuts the connections to a lost peer, if they are stuck. */
void sched_core_cut(const struct sched_link *link);
uint64_t sched_core_reclaim(struct sched_links *links, uint64_t now);
/* After the core's endpoint has closed. */
void sched_core_transmits_free(struct sched_links *links);

/* Receiving: core_recv.c */

int sched_core_add_buffer(struct sched_core *core);
/* A silent peer may have stopped halfway through a buffer, so make up for it. */
void sched_core_suspect(struct sched_link *link);
void sched_core_repost(struct sched_core *core);
void sched_core_drop_held(struct sched_link *link);
void sched_core_buffers_free(struct sched_core *core);
/* Delivers, in its turn, a frame whose payload is in place. */
void sched_core_arrived_in_place(struct sched_link *link, uint64_t sequence,
				 const struct sched_frame *frame, size_t size);

/* Receiving in place: core_place.c */

/*
 * Lends the core the bytes of a message from offset to len, where `start` is its byte 0.
 * Returns the tag to send them under, or 0 if they must come as ordinary frames.
 */
uint64_t sched_core_place(struct sched_link *link, uint32_t id, char *start, size_t offset,
			  size_t len, struct sched_loan *loan);
/* The loan comes back in a later poll, once the piece under way has ended. */
void sched_core_recall(struct sched_core *core, const struct sched_loan *loan);
/* The sender has said that no more of this message will come. */
void sched_core_stop_placing(struct sched_link *link, uint32_t id);
void sched_core_doom_places(struct sched_link *link);
/* Forces the return of what lost peers hold, and returns when to be called again. */
uint64_t sched_core_reclaim_places(struct sched_links *links, uint64_t now);
/* After the core's endpoint has closed. */
void sched_core_placements_free(struct sched_core *core);

/* The core's sockets: core_socket.c */

/* Shuts down the connections to a lost peer that have been silent for so long. */
void sched_core_sever(const struct sched_link *link, uint64_t silence);
/* Shuts down the connections that the core has accepted but not answered.  False if none. */
bool sched_core_hang_up_on_callers(const struct sched_links *links);
/* Whether the peer's port takes connections, found out without blocking. */
bool sched_core_knock(struct sched_link *link);
/* Whether the peer's host has refused a connection there.  The answer may take several calls. */
bool sched_core_port_is_closed(struct sched_link *link);

#endif
