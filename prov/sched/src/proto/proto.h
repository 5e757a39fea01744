/*
 * Messages between endpoints: matching, flow control and peer liveness.
 *
 * The domain's lock guards everything here.  An operation belongs to its caller,
 * who fills in the first group of fields.  Its done callback runs exactly once,
 * possibly before the starting call returns.  It may free the operation, but
 * must only queue further work, never start it.  Errors are positive.
 */
#ifndef SCHED_PROTO_H
#define SCHED_PROTO_H

#include <sys/param.h>

#include "base/fp_mode.h"
#include "link/links.h"
#include "proto/early.h"
#include "proto/match.h"

/*
 * Flow control.  A message is charged SCHED_MSG_CHARGE, plus the bytes that the
 * receiver must keep if it has no receive for them.  Payload goes unasked up to
 * the budget, and tiny messages up to the cap.  Past that, ordinary sends are
 * refused, and any other is only announced and waits for its match.
 */
#define SCHED_MSG_CHARGE ((size_t)128)
#define SCHED_TINY ((size_t)128)
#define SCHED_BUDGET ((size_t)2 << 20)
#define SCHED_CAP ((size_t)20 << 20)

/*
 * Those are for an endpoint's first few peers.  The nth gets a share of the budget that falls as
 * 1 / n, and of the cap as its square, so their sums are bounded with no need to take credit back.
 */
#define SCHED_FULL_SHARES 8
#define SCHED_LEAST_CAP ((size_t)4096)

struct sched_allowance {
	size_t budget, cap;
};

/* For the connection whose token, at the receiver, has this index. */
static inline struct sched_allowance sched_allowance_of(uint32_t index)
{
	size_t n = MAX((size_t)index + 1, SCHED_FULL_SHARES);
	size_t budget = SCHED_BUDGET * SCHED_FULL_SHARES / n / SCHED_CUT * SCHED_CUT;
	size_t cap = SCHED_CAP * SCHED_FULL_SHARES / n * SCHED_FULL_SHARES / n;

	return (struct sched_allowance){ budget, MAX(cap, budget + SCHED_LEAST_CAP) };
}

/* Ordinary operations that may wait for one peer's connection. */
#define SCHED_TX_SIZE 1024

enum sched_send_option {
	SCHED_SEND_AWAIT_MATCH = SCHED_WANT_PULL,
	SCHED_SEND_AWAIT_RECEIPT = SCHED_WANT_RECEIPT,
	SCHED_SEND_AWAIT_DELIVERY = SCHED_WANT_DELIVERY,
};

struct sched_send {
	struct sched_peer *peer;
	/* Of flags, the caller sets TAGGED, HAS_DATA, REDUCES and the sched_send_options. */
	struct sched_frame frame;
	bool remote_ready;
	void (*done)(struct sched_send *send, int err);
	struct sched_buffer buffer;
	struct sched_keep *keep; /* NULL unless it is a command's */

	bool announced;
	bool stopped;
	uint8_t awaited; /* the SCHED_WANT_* replies still to come */
	int err;
	uint32_t id;
	size_t sent;
	size_t lead;  /* bytes that go on credit */
	size_t limit; /* bytes that may go before the next reply */
	bool placeable;
	uint32_t piece;	 /* 0 unless the rest is placed directly */
	uint64_t ticket; /* the receiver's name for it */
	bool tried_exposure;
	bool is_exposed; /* for the receiver to read */
	struct sched_window window;
	struct sched_loan loan;
	struct sched_list queued;
	struct sched_hash_node by_id; /* while a reply is awaited */
};

/* What a message says of itself. */
struct sched_msg_info {
	struct sched_peer *peer;
	uint64_t tag;
	uint64_t data;
	size_t len; /* as sent, so above the buffer's after a truncation */
	bool has_data;
};

struct sched_recv {
	struct sched_posted posted; /* the caller sets its pattern */
	bool gated;		    /* match, but land nothing until sched_recv_open_gate */
	bool discards;
	const struct sched_fp_mode *fp_mode; /* for a message that reduces */
	const char *operand;		     /* NULL if the buffer is its own left operand */
	void (*done)(struct sched_recv *recv, int err);
	/* If set, gives a receive for one message and leaves this one posted; or NULL to use it. */
	struct sched_recv *(*carve)(struct sched_recv *recv, size_t len);
	struct sched_buffer buffer;
	struct sched_keep *keep; /* NULL unless it is a command's */

	struct sched_msg *msg; /* once matched */
	struct sched_msg_info got;
};

struct sched_rma {
	struct sched_peer *peer;
	void (*done)(struct sched_rma *rma, int err);
	struct sched_rma_args args;

	struct sched_loan loan;
	struct sched_list queued;
};

struct sched_peer {
	struct sched_conn conn;
	struct sched_proto *proto;
	unsigned int waiting; /* operations that end only if the peer lives */
	uint32_t next_id;
	size_t spent;			     /* of our budget at the peer */
	uint32_t owed;			     /* credit that we have yet to give back */
	size_t held;			     /* of its budget here */
	struct sched_allowance ours, theirs; /* the limits of `spent` and of `held` */
	size_t num_fresh;
	size_t num_rmas;

	/* What waits for the link, most urgent first. */
	struct sched_list in_busy;
	struct sched_list replies;
	struct sched_list fresh; /* sends in matching order, until their lead has gone */
	struct sched_list streaming;
	struct sched_list rmas;

	uint32_t generation; /* of the endpoint at this address */
	bool said_bye;
	bool probed;
	uint64_t silence;
	struct sched_list in_watched;

	fi_addr_t addr; /* kept for the layers above */
};

struct sched_proto {
	struct sched_list busy;	   /* peers with something to send */
	struct sched_list landing; /* matched messages with early data still to copy */
	bool log_frames;
	struct sched_match match;
	struct sched_links links;

	struct sched_hash sends;   /* by peer and id */
	struct sched_hash inbound; /* likewise */
	struct sched_list claimed;
	struct sched_pool msgs;
	struct sched_pool replies;
	struct sched_chunk_pools chunks;

	struct sched_list watched;
	uint64_t last_sweep;
	uint64_t last_asking;
	bool keeps_silent_peers; /* unless the user has set a timeout */

	/* Supplied by the layer above. */
	void (*remote_write)(struct sched_proto *proto, const struct fi_cq_data_entry *entry);
};

/* The endpoint: proto.c */

/* Takes a zeroed proto.  After a failure it still needs sched_proto_close. */
int sched_proto_init(struct sched_proto *proto, const struct sched_settings *settings,
		     struct sched_poller *poller, const struct sched_core_domain *core,
		     struct fi_info *core_info);
/* Cancels the receives and starts the goodbyes.  Poll until sched_proto_has_left, then close. */
void sched_proto_leave(struct sched_proto *proto);
bool sched_proto_has_left(struct sched_proto *proto);
/* Whatever is unfinished ends with an error. */
void sched_proto_close(struct sched_proto *proto);

static inline struct sched_peer *sched_peer_of(struct sched_conn *conn)
{
	return conn ? container_of(conn, struct sched_peer, conn) : NULL;
}

static inline bool sched_peer_is_lost(const struct sched_peer *peer)
{
	return peer->conn.state == SCHED_CONN_DOWN;
}

bool sched_proto_pump(struct sched_proto *proto);
bool sched_proto_land(struct sched_proto *proto);

/* One round of progress.  True if anything happened. */
static inline bool sched_proto_poll(struct sched_proto *proto)
{
	bool progress = false;

	if (!sched_list_empty(&proto->busy))
		progress = sched_proto_pump(proto);
	if (sched_unlikely(!sched_list_empty(&proto->landing)))
		progress |= sched_proto_land(proto);
	return sched_links_poll(&proto->links) || progress;
}

/* Whether something is left to do that no news will bring up. */
static inline bool sched_proto_has_backlog(const struct sched_proto *proto)
{
	return !sched_list_empty(&proto->busy) || !sched_list_empty(&proto->landing) ||
	       sched_links_have_backlog(&proto->links);
}

/* Probes silent peers and does the links' timed work.  Returns when to be called again. */
uint64_t sched_proto_tick(struct sched_proto *proto, uint64_t now);

/* Sending: send.c */

/* False while the peer holds as many of our messages as it must. */
bool sched_peer_has_credit(const struct sched_peer *peer);
/*
 * False if an ordinary send should get -FI_EAGAIN.  One with no completion needs credit, since its
 * sender may close before it is matched.
 */
bool sched_peer_can_send(const struct sched_peer *peer, bool needs_credit);
void sched_send_start(struct sched_send *send);
/*
 * Ends a started send early; done follows once its buffer is free.  With
 * `spread` the matching receive fails, and without it only if already matched.
 */
void sched_send_abort(struct sched_send *send, bool spread);
/* Fails the receive that a send which never started would have matched. */
void sched_send_failure(const struct sched_send *send);

/* Receiving: recv.c */

void sched_recv_post(struct sched_proto *proto, struct sched_recv *recv);
void sched_recv_open_gate(struct sched_recv *recv);
/* Bytes that have come for a receive that is matched and not done; otherwise 0. */
size_t sched_recv_arrived(const struct sched_recv *recv);
/*
 * Ends a posted receive: at once, or when the link has finished a piece that it
 * is placing directly.  With `spread`, the message meant for it will be discarded.
 */
void sched_recv_abort(struct sched_proto *proto, struct sched_recv *recv, bool spread);
/* Discards the message that a receive which was never posted would have matched. */
void sched_recv_failure(struct sched_proto *proto, const struct sched_recv *recv);

/* The early message that a receive with this pattern would match, or NULL. */
struct sched_msg *sched_recv_peek(struct sched_proto *proto, const struct sched_pattern *pattern,
				  struct sched_msg_info *info);
/* Hides a peeked message from all but sched_recv_claimed with the same claimant. */
void sched_recv_claim(struct sched_proto *proto, struct sched_msg *msg, const void *claimant);
/* Like sched_recv_post.  False, with no callback, if the claimant has no message. */
bool sched_recv_claimed(struct sched_proto *proto, struct sched_recv *recv, const void *claimant);

/* RMA and atomics: rma.c */

void sched_rma_start(struct sched_rma *rma);
/* One that the link has already runs to its end. */
void sched_rma_abort(struct sched_rma *rma);

#endif
