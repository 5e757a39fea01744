/*
 * The interface of a link, which is a way to move frames and bulk data to peers.
 * Each is a folder here that fills in the table of operations and states its limits.
 *
 * The domain's lock guards everything.  No upcall runs inside `send`.
 */
#ifndef SCHED_LINK_H
#define SCHED_LINK_H

#include <sys/types.h>

#include "base/buffer.h"
#include "link/cores.h"
#include "link/region.h"
#include "link/rma.h"
#include "link/wire.h"

struct sched_conn;
struct sched_fetch;
struct sched_links;

/* An endpoint has a link for each role.  A peer is tried on them in this order. */
enum sched_link_role {
	SCHED_LOCAL_LINK,   /* reaches some of the peers on this host */
	SCHED_NETWORK_LINK, /* reaches any peer, and gives the endpoint its address */
	SCHED_LINK_ROLES
};

struct sched_link_limits {
	size_t inline_size;  /* the largest payload that a send may take with no loan */
	size_t frame_size;   /* the payload that bulk data is best cut into */
	size_t window;	     /* bytes worth sending before the receiver has answered */
	size_t direct_piece; /* the size of a piece that it places directly; 0 if it places none */
	size_t offer_size;   /* from which a receiver should read a message; 0 if it cannot */
	bool has_rma;	     /* it reads and writes a peer's memory */
	bool loses_at_close; /* what the peer has not yet received */
};

/* The start of each link's own state. */
struct sched_link {
	const struct sched_link_ops *ops;
	struct sched_links *links;
	bool active;	/* it is worth polling */
	bool unflushed; /* it has sent since its last flush */
	bool in_use;	/* frames may come over it at any time */
	bool is_blind;	/* no descriptor tells of its news */
	struct sched_link_limits limits;
};

/* Counts a link's operations that use a caller's memory. */
struct sched_loan {
	unsigned int count;
	int err; /* the first failure, positive */
	void (*returned)(struct sched_loan *loan);
};

static inline void sched_loan_return(struct sched_loan *loan, int err)
{
	if (!loan->err)
		loan->err = err;
	if (!--loan->count)
		loan->returned(loan);
}

/* Where and when the rest of an offered message is read. */
struct sched_aim {
	uint64_t due;
	const struct sched_buffer *into; /* if NULL, or of no use, the frames have payloads */
	struct sched_keep *keep;	 /* may be NULL */
	struct sched_loan *loan;	 /* raised while `into` is in use */
};

struct sched_link_ops {
	const char *name; /* for the log */
	size_t size;	  /* of its state, which starts zeroed */

	/* The endpoint.  `close` follows a failure of `open` too. */
	int (*open)(struct sched_link *link, const struct sched_core_domain *domain,
		    struct fi_info *info);
	int (*enable)(struct sched_link *link);
	void (*close)(struct sched_link *link);

	/* Takes the next step in meeting the peer: at first, and whenever it is due again. */
	void (*connect)(struct sched_conn *conn);
	/* The connection is down.  Delivers what is left, and sees that the loans come back. */
	void (*disconnect)(struct sched_conn *conn);
	/* As sched_conn_send. */
	ssize_t (*send)(struct sched_conn *conn, const struct sched_frame *frame,
			const struct sched_buffer *buffer, size_t offset, size_t size,
			struct sched_loan *loan);
	/* As sched_links_poll and sched_links_arm. */
	bool (*poll)(struct sched_link *link);
	uint64_t (*arm)(struct sched_link *link, uint64_t now);

	/* The rest may be NULL.  Those without a comment are as in links.h and conn.h. */

	void (*flush)(struct sched_link *link);
	bool (*has_backlog)(struct sched_link *link);
	uint64_t (*tick)(struct sched_link *link, uint64_t now);
	void (*disarm)(struct sched_link *link);
	void (*unwatch)(struct sched_link *link);

	/* Makes its state for a new connection, which is freed with that.  NULL without memory. */
	void *(*new_state)(void);
	/* We are about to call the peer, or its hello has come, over any link. */
	void (*meet)(struct sched_conn *conn);
	/* Frames will pass over this link, one way or both.  It may be told more than once. */
	void (*use)(struct sched_conn *conn);
	/* A connection that is up, and that a link has scheduled, is due. */
	void (*check)(struct sched_conn *conn);
	/* Another link cannot connect: asks whether the peer is out of descriptors. */
	void (*ask_of_limit)(struct sched_conn *conn);
	/* A connection has failed.  True, with it scheduled again, while more may arrive. */
	bool (*is_draining)(struct sched_conn *conn);

	void (*suspect)(struct sched_conn *conn);
	bool (*is_gone)(struct sched_conn *conn);
	void (*trust)(struct sched_conn *conn);

	/* Needed with limits.direct_piece. */
	uint64_t (*place)(struct sched_conn *conn, uint32_t id, char *start, size_t offset,
			  size_t len, struct sched_loan *loan);
	void (*recall)(struct sched_conn *conn, const struct sched_loan *loan);
	void (*stop_placing)(struct sched_conn *conn, uint32_t id);

	/* Needed with limits.offer_size. */
	bool (*expose)(struct sched_conn *conn, uint32_t id, const struct sched_buffer *buffer,
		       struct sched_keep *keep, struct sched_loan *loan,
		       struct sched_window *window);
	void (*end_exposure)(struct sched_conn *conn, uint32_t id, bool is_released);
	struct sched_fetch *(*fetch)(struct sched_conn *conn, const struct sched_frame *offer,
				     const struct sched_window *window);
	void (*aim)(struct sched_fetch *fetch, const struct sched_aim *aim);
	void (*drop_fetch)(struct sched_fetch *fetch);

	/* Needed with limits.has_rma. */
	int (*rma)(struct sched_conn *conn, const struct sched_rma_args *args,
		   struct sched_loan *loan);
};

#endif
