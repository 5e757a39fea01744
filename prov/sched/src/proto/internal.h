/* What the files of this folder share. */
#ifndef SCHED_PROTO_INTERNAL_H
#define SCHED_PROTO_INTERNAL_H

#include "proto/proto.h"

#define SCHED_WANT_DONE (SCHED_WANT_RECEIPT | SCHED_WANT_DELIVERY)
#define SCHED_WANT_REPLY (SCHED_WANT_PULL | SCHED_WANT_DONE)

/* A message that came before its receive, or in more than one frame. */
struct sched_msg {
	struct sched_early early;     /* until matched; its arrival entry then serves other lists */
	struct sched_hash_node by_id; /* while more frames may come */
	struct sched_frame frame;
	union {
		struct sched_recv *recv;
		const void *claimant;
	};
	size_t received;
	uint64_t ticket;	   /* for all but the first frame, if that is placed directly */
	struct sched_fetch *fetch; /* if it was offered, while more frames may come */
	uint32_t generation;
	int err;
	bool matched;
	bool pulled;		/* or its fetch is aimed at its receive */
	bool dropped;		/* bytes from `received` on found no room */
	struct sched_loan loan; /* of the receive's buffer */
	struct sched_store store;
};

/* Frames out: peer.c */

void sched_log_frame(const struct sched_peer *peer, const char *direction,
		     const struct sched_frame *frame, size_t size);

/* As sched_conn_send.  Any frame gives back the credit that is owed. */
static inline ssize_t sched_peer_transmit(struct sched_peer *peer, struct sched_frame *frame,
					  const struct sched_buffer *buffer, size_t offset,
					  size_t size, struct sched_loan *loan)
{
	ssize_t taken;

	frame->credit = peer->owed;
	taken = sched_conn_send(&peer->conn, frame, buffer, offset, size, loan);
	if (taken < 0)
		return taken;
	peer->owed = 0;
	if (sched_unlikely(peer->proto->log_frames))
		sched_log_frame(peer, "tx", frame, (size_t)taken);
	return taken;
}

static inline bool sched_peer_is_up(const struct sched_peer *peer)
{
	return peer->conn.state == SCHED_CONN_UP && !peer->said_bye;
}

static inline void sched_peer_make_busy(struct sched_peer *peer)
{
	sched_list_join(&peer->proto->busy, &peer->in_busy);
}

/* Credit waits to go with another frame, unless it is much or the peer may be at its cap. */
static inline bool sched_peer_credit_is_due(const struct sched_peer *peer)
{
	size_t batch = MAX(peer->theirs.budget, SCHED_LEAST_CAP / 2) / 2;

	return peer->owed >= batch || (peer->held > peer->theirs.cap - 2 * batch && peer->owed);
}

static inline void sched_peer_give_credit(struct sched_peer *peer, size_t bytes)
{
	peer->owed += (uint32_t)bytes;
	if (sched_unlikely(sched_peer_credit_is_due(peer)))
		sched_peer_make_busy(peer);
}

/* Sends a frame with no payload, now or later. */
void sched_peer_say(struct sched_peer *peer, struct sched_frame frame);
/* The same, but not before the next poll. */
void sched_peer_say_later(struct sched_peer *peer, struct sched_frame frame);

static inline void sched_peer_reply(struct sched_peer *peer, enum sched_frame_type type,
				    uint32_t id, uint8_t flags, uint64_t offset)
{
	sched_peer_say(peer, (struct sched_frame){
				     .type = type, .flags = flags, .id = id, .offset = offset });
}

bool sched_peer_is_flushed(const struct sched_peer *peer);
void sched_peer_drop_replies(struct sched_peer *peer);
int sched_replies_init(struct sched_proto *proto);

static inline void sched_peer_out_of_memory(struct sched_peer *peer)
{
	sched_conn_fail(&peer->conn, FI_ENOMEM, "there was no memory to follow the protocol");
}

static inline uint64_t sched_id_hash(const struct sched_peer *peer, uint32_t id)
{
	return sched_hash_of(id, (uintptr_t)peer);
}

/* Liveness: liveness.c */

void sched_peer_watch(struct sched_peer *peer);

/* Counts an operation as waiting for the peer, which is met if it has not been. */
static inline void sched_peer_await(struct sched_peer *peer)
{
	peer->waiting++;
	if ((!peer->conn.untimed || peer->conn.is_unwatched) && sched_list_empty(&peer->in_watched))
		sched_peer_watch(peer);
}

/* send.c */

/* Sends the next frames of the peer's messages.  True if any went. */
bool sched_send_pump(struct sched_peer *peer);
/* Sends only the first frame of the next message, if that is due.  True if it went. */
bool sched_send_announce(struct sched_peer *peer);
void sched_send_on_reply(struct sched_peer *peer, const struct sched_frame *frame);
void sched_send_peer_lost(struct sched_peer *peer);

/* inbound.c */

void sched_inbound_on_msg(struct sched_peer *peer, const struct sched_frame *frame,
			  const void *payload, size_t size);
void sched_inbound_on_offer(struct sched_peer *peer, const struct sched_frame *frame,
			    const void *payload, size_t size);
void sched_inbound_on_data(struct sched_peer *peer, const struct sched_frame *frame,
			   const void *payload, size_t size);
void sched_inbound_on_abort(struct sched_peer *peer, const struct sched_frame *frame);
void sched_inbound_peer_lost(struct sched_peer *peer);

/* Gives a message that is in no matching queue to a receive that is in none either. */
void sched_msg_bind(struct sched_msg *msg, struct sched_recv *recv);
/* Moves a bound message on, as far as its gate and its data allow. */
void sched_msg_advance(struct sched_msg *msg);
/* Ends a bound message's receive with FI_ECANCELED, and tells a sender that waits. */
void sched_msg_cancel(struct sched_msg *msg);
/* Frees a message that is in no matching queue, and tells a sender that waits. */
void sched_msg_discard(struct sched_msg *msg);

static inline struct sched_msg_info sched_msg_info(struct sched_peer *peer,
						   const struct sched_frame *frame)
{
	return (struct sched_msg_info){ .peer = peer,
					.tag = frame->tag,
					.data = frame->data,
					.len = frame->len,
					.has_data = frame->flags & SCHED_HAS_DATA };
}

/* recv.c */

static inline void sched_recv_unpost(struct sched_proto *proto, struct sched_recv *recv)
{
	sched_match_unpost(&proto->match, &recv->posted);
	if (recv->posted.pattern.peer && !recv->discards)
		recv->posted.pattern.peer->waiting--;
}

/* Ends the posted receives that name the peer, or all of them if it is NULL. */
void sched_recv_fail_posted(struct sched_proto *proto, const struct sched_peer *peer, int err);
void sched_recv_drop_early(struct sched_proto *proto);

/* rma.c */

bool sched_rma_pump(struct sched_peer *peer);
void sched_rma_peer_lost(struct sched_peer *peer);

#endif
