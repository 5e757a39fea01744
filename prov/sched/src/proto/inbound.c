/* A message at its receiver, from the first frame to the last byte landed. */
#include "base/clock.h"
#include "proto/internal.h"
#include "proto/land.h"

/* More early data than this is left to the next poll, so that posting stays cheap. */
#define LAND_AT_ONCE ((size_t)16 * 1024)

/* An offer that may not wait for its receive still does so briefly: that spares it two copies. */
#define OFFER_PATIENCE (200 * SCHED_US)

static struct sched_peer *sender(const struct sched_msg *msg)
{
	return msg->early.key.peer;
}

/* False if the sender was lost since.  Whoever has its address now knows nothing of this. */
static bool sender_remains(const struct sched_msg *msg)
{
	return msg->generation == sender(msg)->generation;
}

static void reply(const struct sched_msg *msg, enum sched_frame_type type, uint8_t flags)
{
	if (sender_remains(msg))
		sched_peer_reply(sender(msg), type, msg->frame.id, flags, msg->received);
}

static void release_credit(const struct sched_msg *msg, size_t bytes)
{
	if (sender_remains(msg)) {
		sender(msg)->held -= bytes;
		sched_peer_give_credit(sender(msg), bytes);
	}
}

static bool take_credit(struct sched_peer *peer, size_t bytes)
{
	if (bytes && peer->held + bytes > peer->theirs.cap) {
		sched_conn_reject(&peer->conn, "it sent more than its credit");
		return false;
	}
	peer->held += bytes;
	return true;
}

static bool expects_frames(const struct sched_msg *msg)
{
	return !sched_list_empty(&msg->by_id.entry);
}

static SCHED_NOINLINE void drop_fetch(struct sched_msg *msg)
{
	sched_conn_drop_fetch(&sender(msg)->conn, msg->fetch);
	msg->fetch = NULL;
	/* Its sender cannot know how much was read. */
	if (msg->frame.flags & SCHED_WHOLE && sender_remains(msg))
		sched_peer_give_credit(sender(msg), msg->frame.len - msg->received);
}

static void expect_no_frames(struct sched_msg *msg)
{
	if (sched_unlikely(msg->fetch))
		drop_fetch(msg);
	if (expects_frames(msg))
		sched_hash_remove(&sender(msg)->proto->inbound, &msg->by_id);
}

static void drop_stored(struct sched_msg *msg)
{
	while (msg->store.size)
		release_credit(msg, sched_store_pop(&msg->store, &sender(msg)->proto->chunks));
}

static void free_msg(struct sched_msg *msg)
{
	struct sched_proto *proto = sender(msg)->proto;

	drop_stored(msg);
	release_credit(msg, SCHED_MSG_CHARGE);
	expect_no_frames(msg);
	sched_list_remove(&msg->early.arrival);
	if (msg->matched) {
		sender(msg)->waiting--;
		msg->recv->msg = NULL;
	}
	sched_pool_put(&proto->msgs, msg);
}

static void decline(const struct sched_msg *msg)
{
	if (msg->frame.flags & SCHED_WANT_REPLY && expects_frames(msg))
		reply(msg, SCHED_FRAME_DONE, SCHED_FAILED);
}

void sched_msg_discard(struct sched_msg *msg)
{
	decline(msg);
	free_msg(msg);
}

static void loan_returned(struct sched_loan *loan)
{
	sched_msg_advance(container_of(loan, struct sched_msg, loan));
}

static bool can_be_placed(const struct sched_msg *msg, const struct sched_recv *recv, size_t offset)
{
	return !(msg->frame.flags & SCHED_REDUCES) && msg->frame.placeable && !msg->dropped &&
	       offset < msg->frame.len && msg->frame.len <= recv->buffer.iov[0].iov_len &&
	       !recv->gated;
}

/* Asks for the bytes from offset on. */
static void pull(struct sched_msg *msg, const struct sched_recv *recv, size_t offset)
{
	struct sched_frame frame = { .type = SCHED_FRAME_PULL,
				     .id = msg->frame.id,
				     .offset = offset };

	msg->pulled = true;
	if (!sender_remains(msg))
		return;
	if (can_be_placed(msg, recv, offset))
		msg->ticket =
			sched_conn_place(&sender(msg)->conn, frame.id, recv->buffer.iov[0].iov_base,
					 offset, msg->frame.len, &msg->loan, &frame.piece);
	frame.tag = msg->ticket;
	frame.flags = msg->ticket ? SCHED_DIRECT : msg->dropped ? SCHED_REWIND : 0;
	/* A receive that finds its message may have a send to the same peer right behind it. */
	if (msg->ticket && msg->matched)
		sched_peer_say_later(sender(msg), frame);
	else
		sched_peer_say(sender(msg), frame);
}

/* Behind a gate there is room only for what is on credit. */
static SCHED_NOINLINE void aim_fetch(struct sched_msg *msg, struct sched_recv *recv)
{
	struct sched_aim aim = { .keep = recv ? recv->keep : NULL, .loan = &msg->loan };

	msg->pulled = recv && !recv->gated;
	if (!msg->pulled && !(msg->frame.flags & SCHED_WHOLE))
		return;
	if (!msg->pulled)
		aim.due = sched_now() + OFFER_PATIENCE;
	else if (!(msg->frame.flags & SCHED_REDUCES) &&
		 msg->frame.len <= recv->buffer.iov[0].iov_len)
		aim.into = &recv->buffer;
	sched_conn_aim(&sender(msg)->conn, msg->fetch, &aim);
}

static int outcome(const struct sched_recv *recv)
{
	return recv->got.len > recv->buffer.len ? FI_ETRUNC : 0;
}

static void land_stored(struct sched_msg *msg)
{
	size_t size;
	const void *bytes = sched_store_front(&msg->store, &size);

	sched_land(msg->recv, &msg->frame, msg->store.offset, bytes, size);
	release_credit(msg, sched_store_pop(&msg->store, &sender(msg)->proto->chunks));
}

void sched_msg_advance(struct sched_msg *msg)
{
	struct sched_recv *recv = msg->recv;
	int err = msg->err;

	if (sched_unlikely(msg->fetch) && !err && !msg->pulled)
		aim_fetch(msg, recv);
	/* Behind a gate there is nowhere to put more data, so ask only if there is none. */
	else if (!err && msg->frame.flags & SCHED_WANT_PULL && !msg->pulled &&
		 (!recv->gated || msg->frame.flags & SCHED_WHOLE))
		pull(msg, recv, msg->received);
	if (!err && recv->gated)
		return;
	if (!err && msg->store.size > LAND_AT_ONCE) {
		sched_list_join(&sender(msg)->proto->landing, &msg->early.arrival);
		return;
	}
	while (!err && msg->store.size)
		land_stored(msg);
	sched_list_remove(&msg->early.arrival);
	if (!err && msg->received < msg->frame.len)
		return;
	if (sched_unlikely(msg->loan.count)) {
		sched_conn_recall(&sender(msg)->conn, &msg->loan);
		return;
	}

	if (!err && msg->frame.flags & SCHED_WANT_DELIVERY)
		reply(msg, SCHED_FRAME_DONE, 0);
	free_msg(msg);
	recv->done(recv, err ? err : outcome(recv));
}

SCHED_NOINLINE bool sched_proto_land(struct sched_proto *proto)
{
	struct sched_msg *msg = sched_list_first(&proto->landing, struct sched_msg, early.arrival);

	land_stored(msg);
	sched_msg_advance(msg);
	return true;
}

void sched_msg_bind(struct sched_msg *msg, struct sched_recv *recv)
{
	recv->got = sched_msg_info(sender(msg), &msg->frame);
	if (recv->discards) {
		sched_msg_discard(msg);
		recv->done(recv, 0);
		return;
	}
	recv->msg = msg;
	msg->recv = recv;
	msg->matched = true;
	sched_peer_await(sender(msg));
	sched_msg_advance(msg);
}

/* Lands or keeps the next bytes.  False if there was no memory or no credit for them. */
static bool take_bytes(struct sched_msg *msg, struct sched_recv *open_recv, const void *bytes,
		       size_t size, bool on_credit)
{
	struct sched_peer *peer = sender(msg);

	if (open_recv) {
		if (bytes)
			sched_land(open_recv, &msg->frame, msg->received, bytes, size);
		if (on_credit)
			sched_peer_give_credit(peer, size);
	} else if (!take_credit(peer, size)) {
		return false;
	} else if (!sched_store_append(&msg->store, &peer->proto->chunks, bytes, size)) {
		peer->held -= size;
		sched_peer_out_of_memory(peer);
		peer->conn.deaf = true;
		return false;
	} else {
		peer->proto->links.counts.early_bytes += size;
	}
	msg->received += size;
	if (msg->received == msg->frame.len && msg->frame.flags & SCHED_WANT_RECEIPT)
		reply(msg, SCHED_FRAME_DONE, 0);
	return true;
}

static struct sched_msg *new_msg(struct sched_peer *peer, const struct sched_frame *frame,
				 struct sched_key key, size_t size)
{
	struct sched_proto *proto = peer->proto;
	struct sched_msg *msg;

	/* These pass the cap, or a receive could wait for ever behind messages that have none. */
	if (!size && frame->flags & (SCHED_WANT_PULL | SCHED_FAILED))
		peer->held += SCHED_MSG_CHARGE;
	else if (!take_credit(peer, SCHED_MSG_CHARGE))
		return NULL;
	msg = sched_pool_get(&proto->msgs);
	if (!msg) {
		sched_peer_out_of_memory(peer);
		/* A later message must not match in this one's place. */
		peer->conn.deaf = true;
		return NULL;
	}
	msg->early.key = key;
	msg->frame = *frame;
	msg->claimant = NULL;
	msg->received = 0;
	msg->generation = peer->generation;
	msg->err = frame->flags & SCHED_FAILED ? FI_EREMOTEIO : 0;
	msg->matched = msg->pulled = msg->dropped = false;
	msg->ticket = 0;
	msg->fetch = NULL;
	msg->loan = (struct sched_loan){ .returned = loan_returned };
	sched_list_init(&msg->early.arrival);
	sched_list_init(&msg->by_id.entry);
	sched_store_init(&msg->store);
	if (size < frame->len || frame->flags & SCHED_WANT_REPLY)
		sched_hash_insert(&proto->inbound, &msg->by_id, sched_id_hash(peer, frame->id));
	return msg;
}

static bool is_open(const struct sched_recv *recv)
{
	return !recv->gated && !recv->discards;
}

static struct sched_key key_of(struct sched_peer *peer, const struct sched_frame *frame)
{
	return (struct sched_key){ peer, sched_channel(frame->space, frame->flags & SCHED_TAGGED),
				   frame->tag };
}

static struct sched_recv *find_posted(struct sched_peer *peer, const struct sched_frame *frame)
{
	struct sched_posted *posted =
		sched_match_find_posted(&peer->proto->match, key_of(peer, frame));

	return posted ? container_of(posted, struct sched_recv, posted) : NULL;
}

/* The receive for a message, given the posted one that it matches.  Both may be NULL. */
static struct sched_recv *take_recv(struct sched_msg *msg, struct sched_recv *recv)
{
	struct sched_recv *carved = recv && recv->carve ? recv->carve(recv, msg->frame.len) : NULL;

	if (recv && !carved)
		sched_recv_unpost(sender(msg)->proto, recv);
	return carved ? carved : recv;
}

static void bind_or_keep(struct sched_msg *msg, struct sched_recv *recv)
{
	if (recv)
		sched_msg_bind(msg, recv);
	else
		sched_match_add_early(&sender(msg)->proto->match, &msg->early);
}

/* Any message but a whole one that finds a plain receive and wants no reply. */
static SCHED_NOINLINE void start_msg(struct sched_peer *peer, const struct sched_frame *frame,
				     const void *payload, size_t size, struct sched_recv *recv)
{
	struct sched_msg *msg = new_msg(peer, frame, key_of(peer, frame), size);

	if (!msg)
		return;
	recv = take_recv(msg, recv);
	/* The sender can be on its way with the rest while these bytes land. */
	if (recv && is_open(recv) && frame->flags & SCHED_WANT_PULL)
		pull(msg, recv, size);
	if (!take_bytes(msg, recv && is_open(recv) ? recv : NULL, payload, size, true))
		msg->err = peer->conn.err;
	bind_or_keep(msg, recv);
}

/* What is wrong with a frame that starts a message, or NULL. */
static const char *fault_in(const struct sched_frame *frame, size_t size)
{
	if (frame->len > SCHED_MAX_MSG_SIZE || size > frame->len)
		return "a message has an impossible length";
	if (size < frame->len && size % SCHED_CUT)
		return "a message is cut at a wrong place";
	if (!(frame->flags & SCHED_REDUCES))
		return NULL;
	if (!sched_reduce_kernel(frame->datatype, frame->op))
		return "a message has an unknown datatype or op";
	if (frame->len & (sched_reduce_element_size(frame->datatype) - 1))
		return "a message is not a whole number of elements";
	return NULL;
}

void sched_inbound_on_msg(struct sched_peer *peer, const struct sched_frame *frame,
			  const void *payload, size_t size)
{
	const char *fault = fault_in(frame, size);
	struct sched_recv *recv;

	if (sched_unlikely(fault)) {
		sched_conn_reject(&peer->conn, fault);
		return;
	}
	recv = find_posted(peer, frame);
	if (!recv || size < frame->len || frame->flags & (SCHED_WANT_REPLY | SCHED_FAILED) ||
	    !is_open(recv) || recv->carve) {
		start_msg(peer, frame, payload, size, recv);
		return;
	}
	sched_land(recv, frame, 0, payload, size);
	sched_recv_unpost(peer->proto, recv);
	sched_peer_give_credit(peer, SCHED_MSG_CHARGE + size);
	recv->got = sched_msg_info(peer, frame);
	recv->done(recv, outcome(recv));
}

SCHED_NOINLINE void sched_inbound_on_offer(struct sched_peer *peer, const struct sched_frame *frame,
					   const void *payload, size_t size)
{
	const char *fault = fault_in(frame, 0);
	struct sched_window window;
	struct sched_recv *recv;
	struct sched_msg *msg;

	if (size != sizeof(window) || !frame->len || frame->flags & SCHED_FAILED ||
	    (frame->flags & SCHED_WHOLE && frame->len > SCHED_BUDGET))
		fault = "an offer is of no possible message";
	if (fault) {
		sched_conn_reject(&peer->conn, fault);
		return;
	}
	memcpy(&window, payload, sizeof(window));
	msg = new_msg(peer, frame, key_of(peer, frame), 0);
	if (!msg)
		return;
	msg->fetch = sched_conn_fetch(&peer->conn, frame, &window);
	if (!msg->fetch) {
		sched_peer_out_of_memory(peer);
		msg->err = peer->conn.err;
	}
	recv = take_recv(msg, find_posted(peer, frame));
	if (!recv && msg->fetch && !(frame->flags & SCHED_WANT_PULL))
		aim_fetch(msg, NULL);
	bind_or_keep(msg, recv);
}

/* NULL for a message that has been discarded or finished meanwhile. */
static struct sched_msg *find_msg(struct sched_peer *peer, uint32_t id)
{
	sched_list_for_each (at,
			     sched_hash_bucket(&peer->proto->inbound, sched_id_hash(peer, id))) {
		struct sched_msg *msg = container_of(at, struct sched_msg, by_id.entry);

		if (sender(msg) == peer && msg->frame.id == id)
			return msg;
	}
	return NULL;
}

SCHED_NOINLINE void sched_inbound_on_data(struct sched_peer *peer, const struct sched_frame *frame,
					  const void *payload, size_t size)
{
	struct sched_msg *msg = find_msg(peer, frame->id);
	bool on_credit = frame->flags & SCHED_ON_CREDIT;
	struct sched_recv *recv;

	if (!msg) {
		sched_peer_give_credit(peer, on_credit ? size : 0);
		return;
	}
	/* What was on its way when we began to drop comes again. */
	if (msg->dropped && !on_credit && frame->offset != msg->received)
		return;
	if (frame->offset != msg->received || !size || msg->ticket != (payload ? 0 : frame->tag) ||
	    size > msg->frame.len - msg->received ||
	    (size < msg->frame.len - msg->received && size % SCHED_CUT)) {
		sched_conn_reject(&peer->conn, "data lies at a wrong place in its message");
		return;
	}

	recv = msg->matched && !msg->recv->gated ? msg->recv : NULL;
	if (!recv && !on_credit)
		msg->dropped = true;
	else if (take_bytes(msg, recv, payload, size, on_credit) && recv)
		sched_msg_advance(msg);
}

/* The message keeps its place, so that no later one is taken for it. */
static void fail_msg(struct sched_msg *msg, int err)
{
	expect_no_frames(msg);
	drop_stored(msg);
	msg->err = err;
	if (msg->matched)
		sched_msg_advance(msg);
}

void sched_msg_cancel(struct sched_msg *msg)
{
	decline(msg);
	fail_msg(msg, msg->err ? msg->err : FI_ECANCELED);
}

SCHED_COLD void sched_inbound_on_abort(struct sched_peer *peer, const struct sched_frame *frame)
{
	struct sched_msg *msg = find_msg(peer, frame->id);

	sched_conn_stop_placing(&peer->conn, frame->id);
	if (!msg)
		return;
	if (frame->flags & SCHED_FAILED || msg->matched || msg->claimant) {
		fail_msg(msg, FI_EREMOTEIO);
		return;
	}
	sched_match_remove_early(&peer->proto->match, &msg->early);
	free_msg(msg);
}

static void lose_msg(struct sched_hash_node *node, void *peer)
{
	struct sched_msg *msg = container_of(node, struct sched_msg, by_id);

	if (sender(msg) == peer && msg->received < msg->frame.len)
		fail_msg(msg, sender(msg)->conn.err);
	else if (sender(msg) == peer)
		expect_no_frames(msg);
}

void sched_inbound_peer_lost(struct sched_peer *peer)
{
	sched_hash_walk(&peer->proto->inbound, lose_msg, peer);
}
