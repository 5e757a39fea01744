/*
 * A connection carries frames to and from one peer, in order, over whichever
 * link reaches it.  No upcall runs inside sched_conn_send or sched_conn_fail.
 */
#ifndef SCHED_CONN_H
#define SCHED_CONN_H

#include "base/clock.h"
#include "base/hash.h"
#include "link/link.h"

/* For an unwatched peer.  Asking takes a system call. */
#define SCHED_ASKING_PERIOD (20 * SCHED_MS)

#define SCHED_FILE_LIMIT "limit on open files (ulimit -n)"

enum sched_conn_state {
	SCHED_CONN_IDLE,
	SCHED_CONN_SEEKING, /* meeting the peer, over a link that notices if it is gone */
	SCHED_CONN_CALLING, /* meeting it, and only its silence would tell */
	SCHED_CONN_UP,
	SCHED_CONN_DRAINING, /* failed, but what the peer sent is still being read */
	SCHED_CONN_DOWN,
};

/* Whose limit on open files has ended a connection. */
enum sched_file_limit {
	SCHED_NO_LIMIT,
	SCHED_OUR_LIMIT,
	SCHED_THEIR_LIMIT,
};

struct sched_conn {
	enum sched_conn_state state;
	bool heard;	   /* set by each arrival, for the layer above to clear */
	bool deaf;	   /* the peer broke the protocol: drop what it sends */
	bool untimed;	   /* silence does not mean that the peer is lost */
	bool is_unwatched; /* its link would not notice a death, unless it is asked */
	bool direct;	   /* the peer knows direct placement */
	bool reads;	   /* the peer takes offers */
	bool silent;	   /* it is lost because it answered no probe */
	/* The link of each direction.  Until it is up, tx is the one that is trying. */
	struct sched_link *tx;
	struct sched_link *rx;
	void *link_state[SCHED_LINK_ROLES];
	struct sched_links *links;

	struct sched_address address;
	struct sched_hash_node by_address;
	struct sched_token token;
	struct sched_token peer_token; /* from its hello; zero before that */

	struct sched_list pending; /* in links->pending, until due */
	uint64_t since;
	uint64_t due;
	uint64_t last_asked;

	int err; /* positive, once draining or down */
	enum sched_file_limit at_limit;
	const char *why;
};

/* Starts to meet the peer of an idle connection.  The up or down upcall follows. */
void sched_conn_connect(struct sched_conn *conn);
/* Makes one that has failed idle again, for a new endpoint at the same address. */
void sched_conn_revive(struct sched_conn *conn);

/* The down upcall follows, once what has arrived is read.  `why` is a constant. */
void sched_conn_fail(struct sched_conn *conn, int err, const char *why);
/* The same for a peer that broke the protocol, but nothing more is read. */
void sched_conn_reject(struct sched_conn *conn, const char *why);

/* Frames, while it is up */

static inline const struct sched_link_limits *sched_conn_limits(const struct sched_conn *conn)
{
	return &conn->tx->limits;
}

/*
 * Sends a frame with up to size bytes of buffer from offset.  Returns how many it
 * took, which is all or a multiple of SCHED_CUT, or -FI_EAGAIN.  If it goes on
 * reading the buffer, it adds to the loan.  With no loan, it takes all or
 * nothing.  sched_links_flush must follow.
 */
ssize_t sched_conn_send(struct sched_conn *conn, const struct sched_frame *frame,
			const struct sched_buffer *buffer, size_t offset, size_t size,
			struct sched_loan *loan);

/* 0 with the loan raised, -FI_EAGAIN, or the link's refusal. */
int sched_conn_rma(struct sched_conn *conn, const struct sched_rma_args *args,
		   struct sched_loan *loan);

/* Direct placement: a link receives the bulk of a message straight into the user's buffer */

/*
 * Lends the bytes of a message from offset to len, where `start` is its byte 0.  Returns the
 * ticket to send them under, in pieces of *piece, or 0 if they must come as ordinary frames.
 */
uint64_t sched_conn_place(struct sched_conn *conn, uint32_t id, char *start, size_t offset,
			  size_t len, struct sched_loan *loan, uint32_t *piece);
/* The loan comes back in a later poll, once the piece under way has ended. */
void sched_conn_recall(struct sched_conn *conn, const struct sched_loan *loan);
/* The sender has said that no more of this message will come. */
void sched_conn_stop_placing(struct sched_conn *conn, uint32_t id);

/* Offers: the receiver reads a message out of the sender's memory */

/*
 * Opens a buffer of one part to the peer, and raises the loan.  False if it must go as frames.
 * `keep` may be NULL.
 */
bool sched_conn_expose(struct sched_conn *conn, uint32_t id, const struct sched_buffer *buffer,
		       struct sched_keep *keep, struct sched_loan *loan,
		       struct sched_window *window);
/* If the peer has released it, the loan comes back at once.  Otherwise it does so soon. */
void sched_conn_end_exposure(struct sched_conn *conn, uint32_t id, bool is_released);

/*
 * Takes an offer, on a link that has limits.offer_size.  Once it is aimed its bytes come as DATA
 * frames, and the release upcall follows the last read.  NULL without memory.
 */
struct sched_fetch *sched_conn_fetch(struct sched_conn *conn, const struct sched_frame *offer,
				     const struct sched_window *window);
/* It may be aimed again, until it has been given a buffer. */
void sched_conn_aim(struct sched_conn *conn, struct sched_fetch *fetch,
		    const struct sched_aim *aim);
/* Ends every fetch, finished or not.  No more frames come, and a loan comes back in a later poll.
 */
void sched_conn_drop_fetch(struct sched_conn *conn, struct sched_fetch *fetch);

/* A silent peer */

/* It may have stopped halfway through a transfer, which must not hold up other peers. */
void sched_conn_suspect(struct sched_conn *conn);
/* Whether its host says that its endpoint is gone.  The answer may take several calls. */
bool sched_conn_is_gone(struct sched_conn *conn);
/* Fails an unwatched connection whose peer is gone. */
void sched_conn_ask_after(struct sched_conn *conn);
/* The same, unless that was done a moment ago: for a caller that keeps trying in vain. */
void sched_conn_doubt(struct sched_conn *conn);
/* It is no longer in doubt: frees what asking that has taken. */
void sched_conn_trust(struct sched_conn *conn);

#endif
