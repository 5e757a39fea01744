/*
 * A message at its sender.  Its lead goes at once, on credit.  If that is not
 * all of it, the rest follows the receiver's PULL, which the lead gives time for.
 * Where the link can, a large one is only offered, and the receiver reads it.
 */
#include <sys/param.h>

#include "proto/internal.h"

/* A lead is copied at the receiver, so it is short where the rest can be placed directly. */
#define WINDOW_PLACED ((size_t)32 * 1024)

/* A larger message is left to the next poll, so that posting stays cheap. */
#define SEND_AT_ONCE ((size_t)32 * 1024)

/* One poll sends this much to a peer, then turns to what has arrived. */
#define BURST_FRAMES 16
#define BURST_BYTES ((size_t)16 * 1024)

/* The most that so many messages take, if they leave all but the least for their PULL. */
static size_t charge_for(size_t messages)
{
	return messages * (SCHED_MSG_CHARGE + SCHED_TINY);
}

bool sched_peer_can_send(const struct sched_peer *peer, bool needs_credit)
{
	/* Only its greeting tells what it allows. */
	size_t cap = needs_credit && !sched_peer_is_up(peer) ? SCHED_LEAST_CAP : peer->ours.cap;

	return peer->num_fresh < SCHED_TX_SIZE &&
	       peer->spent + charge_for(peer->num_fresh + 1) <= cap;
}

bool sched_peer_has_credit(const struct sched_peer *peer)
{
	return peer->spent + charge_for(1) <= peer->ours.cap;
}

static void finish_if_done(struct sched_send *send)
{
	if (send->awaited || send->loan.count || (!send->stopped && send->sent < send->buffer.len))
		return;
	send->peer->waiting--;
	send->done(send, send->err ? send->err : send->loan.err);
}

static void loan_returned(struct sched_loan *loan)
{
	finish_if_done(container_of(loan, struct sched_send, loan));
}

static void stop_awaiting(struct sched_send *send, uint8_t replies)
{
	if (!send->awaited)
		return;
	send->awaited &= ~replies;
	if (!send->awaited)
		sched_hash_remove(&send->peer->proto->sends, &send->by_id);
}

/* Puts an announced send in the queue that its state calls for, or finishes it. */
static void requeue(struct sched_send *send)
{
	struct sched_peer *peer = send->peer;

	if (!send->stopped && send->sent < send->lead) {
		sched_list_join(&peer->fresh, &send->queued);
		sched_peer_make_busy(peer);
		return;
	}
	sched_list_remove(&send->queued);
	if (!send->stopped && send->sent < send->limit) {
		sched_list_append(&peer->streaming, &send->queued);
		sched_peer_make_busy(peer);
		return;
	}
	finish_if_done(send);
}

/*
 * A message that fits the window waits for its receive only if asked to.  And a
 * receiver cannot take back a piece under way, so our thread must be there to finish it.
 */
static bool is_placeable(const struct sched_send *send)
{
	const struct sched_conn *conn = &send->peer->conn;
	const struct sched_link_limits *limits = sched_conn_limits(conn);
	size_t least =
		send->frame.flags & SCHED_SEND_AWAIT_MATCH ? limits->frame_size : limits->window;

	return send->buffer.len > least && conn->direct && limits->direct_piece &&
	       conn->links->settings->progress_thread && send->buffer.count == 1 &&
	       !(send->frame.flags & SCHED_REDUCES) && !send->remote_ready;
}

static size_t choose_lead(const struct sched_send *send)
{
	const struct sched_peer *peer = send->peer;
	const struct sched_link_limits *limits = sched_conn_limits(&peer->conn);
	size_t window = limits->window;
	/* The small sends that were admitted behind this one keep their credit. */
	size_t most = MIN(peer->ours.budget,
			  peer->ours.cap - MIN(charge_for(peer->num_fresh), peer->ours.cap));
	size_t room = most - MIN(peer->spent, most);
	size_t len = send->buffer.len;

	if (!sched_peer_has_credit(peer))
		return 0;
	if (send->placeable)
		return MIN(WINDOW_PLACED, room) / SCHED_CUT * SCHED_CUT;
	if (len <= SCHED_TINY || (len <= room && (len <= window || send->remote_ready)))
		return len;
	/* Whole frames. */
	window -= window % limits->frame_size;
	return MIN(window, room) / SCHED_CUT * SCHED_CUT;
}

/* Its memory stays exposed if the offer has to wait: no other message can take its id. */
static inline bool is_offered(struct sched_send *send)
{
	struct sched_peer *peer = send->peer;
	size_t least = sched_conn_limits(&peer->conn)->offer_size;

	if (sched_unlikely(least) && !send->tried_exposure && send->buffer.len >= least &&
	    send->buffer.count == 1) {
		send->tried_exposure = true;
		send->id = peer->next_id;
		send->is_exposed = sched_conn_expose(&peer->conn, send->id, &send->buffer,
						     send->keep, &send->loan, &send->window);
	}
	return send->is_exposed;
}

static void note_announced(struct sched_send *send, size_t charge, uint8_t awaited)
{
	struct sched_peer *peer = send->peer;

	send->id = peer->next_id++;
	peer->spent += SCHED_MSG_CHARGE + charge;
	peer->num_fresh--;
	send->announced = true;
	send->awaited = awaited;
	if (awaited)
		sched_hash_insert(&peer->proto->sends, &send->by_id, sched_id_hash(peer, send->id));
	requeue(send);
}

/*
 * One that would have gone whole is on credit as well, and is read even if it finds no receive.
 * Any other is read only after its match, so the RELEASE does for a PULL.
 */
static SCHED_NOINLINE ssize_t offer(struct sched_send *send)
{
	struct sched_buffer window = sched_buffer_of(&send->window, sizeof(send->window));
	struct sched_frame frame = send->frame;
	size_t len = send->buffer.len;
	bool is_whole = choose_lead(send) == len;

	frame.type = SCHED_FRAME_OFFER;
	frame.id = send->id;
	frame.flags |= is_whole ? SCHED_WHOLE : SCHED_WANT_PULL;
	if (sched_peer_transmit(send->peer, &frame, &window, 0, window.len, NULL) < 0)
		return -FI_EAGAIN;
	send->lead = 0;
	send->sent = send->limit = len;
	note_announced(send, is_whole ? len : 0, frame.flags & SCHED_WANT_DONE);
	return 0;
}

/* Sends the first frame.  Returns its size, or -FI_EAGAIN. */
static inline ssize_t announce(struct sched_send *send)
{
	struct sched_peer *peer = send->peer;
	struct sched_frame frame = send->frame;
	size_t len = send->buffer.len;
	ssize_t taken;
	size_t lead;

	send->placeable = is_placeable(send);
	if (is_offered(send))
		return offer(send);
	lead = choose_lead(send);
	if (!(frame.flags & SCHED_REDUCES))
		frame.placeable = send->placeable;
	frame.id = peer->next_id;
	frame.flags |= lead == len ? SCHED_WHOLE : SCHED_WANT_PULL;
	/* An empty message must slow its sender too.  Nobody waits for a failure. */
	if (!sched_peer_has_credit(peer) && !(frame.flags & SCHED_FAILED))
		frame.flags |= SCHED_WANT_PULL;
	taken = sched_peer_transmit(peer, &frame, &send->buffer, 0, lead, &send->loan);
	if (taken < 0)
		return taken;

	send->sent = (size_t)taken;
	send->lead = lead;
	send->limit = send->remote_ready ? len : lead;
	note_announced(send, lead, frame.flags & SCHED_WANT_REPLY);
	return taken;
}

static ssize_t send_data(struct sched_send *send)
{
	bool on_credit = send->sent < send->lead;
	size_t size = (on_credit ? send->lead : send->limit) - send->sent;
	struct sched_frame frame = { .type = SCHED_FRAME_DATA,
				     .flags = on_credit ? SCHED_ON_CREDIT : 0,
				     .id = send->id,
				     .offset = send->sent };
	ssize_t taken;

	if (send->piece) {
		frame.flags = SCHED_DIRECT;
		frame.tag = send->ticket;
		size = MIN(size, send->piece);
	}
	taken = sched_peer_transmit(send->peer, &frame, &send->buffer, send->sent, size,
				    &send->loan);
	if (taken < 0)
		return taken;
	send->sent += (size_t)taken;
	/* Otherwise it keeps the head of its queue: messages finish one by one. */
	if (send->sent == send->lead || send->sent == send->limit)
		requeue(send);
	return taken;
}

static struct sched_send *first_of(const struct sched_list *sends)
{
	return sched_list_first_or_null(sends, struct sched_send, queued);
}

static ssize_t send_next(struct sched_peer *peer)
{
	struct sched_send *send = first_of(&peer->fresh);

	if (send && send->announced)
		return send_data(send);
	if (send)
		return announce(send);
	send = first_of(&peer->streaming);
	return send ? send_data(send) : -FI_EAGAIN;
}

bool sched_send_announce(struct sched_peer *peer)
{
	struct sched_send *send = first_of(&peer->fresh);

	return send && !send->announced && announce(send) >= 0;
}

bool sched_send_pump(struct sched_peer *peer)
{
	unsigned int frames = 0;

	for (size_t bytes = 0; frames < BURST_FRAMES && bytes < BURST_BYTES; frames++) {
		ssize_t taken = send_next(peer);

		if (taken < 0)
			break;
		bytes += (size_t)taken;
	}
	return frames;
}

/* No more frames go, and no more replies are awaited. */
static void stop(struct sched_send *send, int err)
{
	struct sched_peer *peer = send->peer;

	if (!send->announced)
		peer->num_fresh--;
	else if (send->sent < send->lead)
		peer->spent -= MIN(send->lead - send->sent, peer->spent);
	send->stopped = true;
	send->err = err;
	stop_awaiting(send, SCHED_WANT_REPLY);
	sched_list_remove(&send->queued);
	finish_if_done(send);
}

static void reset(struct sched_send *send)
{
	send->announced = false;
	send->stopped = false;
	send->awaited = 0;
	send->err = 0;
	send->sent = 0;
	send->piece = 0;
	send->tried_exposure = send->is_exposed = false;
	send->loan = (struct sched_loan){ .returned = loan_returned };
	sched_list_init(&send->queued);
	send->peer->num_fresh++;
	sched_peer_await(send->peer);
}

static SCHED_NOINLINE void start(struct sched_send *send)
{
	struct sched_peer *peer = send->peer;

	reset(send);
	if (sched_peer_is_up(peer) && sched_list_empty(&peer->fresh) &&
	    send->buffer.len <= SEND_AT_ONCE && announce(send) >= 0)
		return;
	if (sched_peer_is_lost(peer)) {
		stop(send, peer->conn.err);
		return;
	}
	sched_list_append(&peer->fresh, &send->queued);
	sched_peer_make_busy(peer);
}

/* A message that the link copies at once, and that wants no reply, needs no state and no id. */
static inline bool send_and_forget(struct sched_send *send)
{
	struct sched_peer *peer = send->peer;
	size_t len = send->buffer.len;

	if (!sched_peer_is_up(peer) || len > sched_conn_limits(&peer->conn)->inline_size ||
	    send->frame.flags & SCHED_WANT_REPLY || peer->spent + len > peer->ours.budget ||
	    !sched_list_empty(&peer->fresh) ||
	    sched_peer_transmit(peer, &send->frame, &send->buffer, 0, len, NULL) < 0)
		return false;
	peer->spent += SCHED_MSG_CHARGE + len;
	return true;
}

void sched_send_start(struct sched_send *send)
{
	send->frame.len = send->buffer.len;
	if (send_and_forget(send))
		send->done(send, 0);
	else
		start(send);
}

static struct sched_send *find_send(struct sched_peer *peer, uint32_t id)
{
	sched_list_for_each (at, sched_hash_bucket(&peer->proto->sends, sched_id_hash(peer, id))) {
		struct sched_send *send = container_of(at, struct sched_send, by_id.entry);

		if (send->peer == peer && send->id == id)
			return send;
	}
	return NULL;
}

static void on_pull(struct sched_send *send, const struct sched_frame *frame)
{
	bool rewind = frame->flags & SCHED_REWIND;
	bool direct = frame->flags & SCHED_DIRECT;
	bool paused = sched_list_empty(&send->queued);

	if (!(send->awaited & SCHED_WANT_PULL) ||
	    (direct && (!send->placeable || !frame->piece || frame->piece % SCHED_CUT)) ||
	    (rewind && (frame->offset < send->lead || frame->offset > send->sent ||
			frame->offset % SCHED_CUT || frame->offset == send->buffer.len))) {
		sched_conn_reject(&send->peer->conn, "it asked for data that it cannot need");
		return;
	}
	if (rewind)
		send->sent = frame->offset;
	send->piece = direct ? frame->piece : 0;
	send->ticket = frame->tag;
	send->limit = send->buffer.len;
	stop_awaiting(send, SCHED_WANT_PULL);
	if (paused)
		requeue(send);
}

SCHED_NOINLINE void sched_send_on_reply(struct sched_peer *peer, const struct sched_frame *frame)
{
	struct sched_send *send = find_send(peer, frame->id);

	/* A reply may cross our ABORT. */
	if (!send)
		return;
	if (frame->type == SCHED_FRAME_PULL) {
		on_pull(send, frame);
	} else if (frame->flags & SCHED_FAILED) {
		/* Its link expects the other pieces until it is told. */
		if (send->piece && send->sent < send->buffer.len)
			sched_peer_reply(peer, SCHED_FRAME_ABORT, send->id, 0, 0);
		stop(send, send->awaited & SCHED_WANT_DELIVERY ? FI_EREMOTEIO : 0);
	} else if (send->sent < send->buffer.len) {
		sched_conn_reject(&peer->conn, "it confirmed data that was not sent");
	} else {
		stop_awaiting(send, SCHED_WANT_DONE);
		finish_if_done(send);
	}
}

static void free_failure(struct sched_send *failure, int err)
{
	(void)err;
	free(failure);
}

/* An empty message that fails the receive meant for `send`. */
static struct sched_send *new_failure(const struct sched_send *send)
{
	struct sched_send *failure = malloc(sizeof(*failure));

	if (!failure) {
		sched_peer_out_of_memory(send->peer);
		return NULL;
	}
	*failure = (struct sched_send){
		.peer = send->peer,
		.frame = { .flags = SCHED_FAILED | (send->frame.flags & SCHED_TAGGED),
			   .space = send->frame.space,
			   .tag = send->frame.tag },
		.done = free_failure,
	};
	return failure;
}

void sched_send_failure(const struct sched_send *send)
{
	struct sched_send *failure = new_failure(send);

	if (failure)
		sched_send_start(failure);
}

void sched_send_abort(struct sched_send *send, bool spread)
{
	struct sched_send *failure;

	if (send->stopped)
		return;
	if (send->announced && (send->awaited || send->sent < send->buffer.len || send->is_exposed))
		sched_peer_reply(send->peer, SCHED_FRAME_ABORT, send->id, spread ? SCHED_FAILED : 0,
				 0);
	if (send->is_exposed)
		sched_conn_end_exposure(&send->peer->conn, send->id, !send->announced);
	failure = spread && !send->announced ? new_failure(send) : NULL;
	if (failure) {
		reset(failure);
		sched_list_append(&send->queued, &failure->queued);
	}
	stop(send, FI_ECANCELED);
}

static void lose_send(struct sched_hash_node *node, void *peer)
{
	struct sched_send *send = container_of(node, struct sched_send, by_id);

	if (send->peer == peer)
		stop(send, send->peer->conn.err);
}

void sched_send_peer_lost(struct sched_peer *peer)
{
	sched_list_for_each_safe (at, &peer->fresh)
		stop(container_of(at, struct sched_send, queued), peer->conn.err);
	sched_list_for_each_safe (at, &peer->streaming)
		stop(container_of(at, struct sched_send, queued), peer->conn.err);
	sched_hash_walk(&peer->proto->sends, lose_send, peer);
}
