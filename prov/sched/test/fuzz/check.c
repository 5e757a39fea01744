/*
 * A bad length or offset that gets past the endpoint's checks seldom goes on to
 * crash, so this catches it at once.
 */
#include "fuzz.h"
#include "proto/internal.h"

static const struct sched_link_upcalls *real_ops;

void check_payload(const struct sched_frame *frame, const void *payload, size_t size)
{
	uint64_t offset = frame->type == SCHED_FRAME_DATA ? frame->offset : 0;

	require(size <= SCHED_MAX_PAYLOAD || frame->flags & SCHED_DIRECT);
	require(!size || !memcmp(payload, payload_at(offset), size));
}

static void check_message(struct sched_hash_node *node, void *unused)
{
	const struct sched_msg *msg = container_of(node, struct sched_msg, by_id);

	(void)unused;
	require(msg->received <= msg->frame.len && msg->store.size <= msg->received);
	require(msg->received == msg->frame.len || msg->received % SCHED_CUT == 0);
}

struct abort {
	const struct sched_peer *peer;
	uint32_t id;
};

static void note_abort(struct sched_hash_node *node, void *arg)
{
	const struct sched_msg *msg = container_of(node, struct sched_msg, by_id);
	const struct abort *abort = arg;

	if (msg->early.key.peer == abort->peer && msg->frame.id == abort->id && msg->ticket)
		mock_aborted_tag = msg->ticket;
}

static void check_arrival(struct sched_conn *conn, const struct sched_frame *frame,
			  const void *payload, size_t size)
{
	const struct sched_peer *peer = container_of(conn, struct sched_peer, conn);
	const struct sched_send *send = user_find_send(peer, frame->id);
	size_t sent = send ? send->sent : 0;
	size_t most_held = MAX(peer->held, SCHED_CAP);

	/* The peers fill all that a frame may rightly cover, and nothing beyond. */
	if (payload)
		check_payload(frame, payload, size);
	tally.pieces += !payload;
	if (frame->type == SCHED_FRAME_ABORT && frame->credit <= peer->spent)
		sched_hash_walk(&endpoint.inbound, note_abort, &(struct abort){ peer, frame->id });
	real_ops->frame(conn, frame, payload, size);

	send = user_find_send(peer, frame->id);
	require(!send || send->sent == sent || (send->sent < sent && send->sent % SCHED_CUT == 0));
	/* Only the header of a message that waits for its match, or of a failure, passes the cap.
	 */
	if (frame->type == SCHED_FRAME_MSG && !size &&
	    frame->flags & (SCHED_WANT_PULL | SCHED_FAILED))
		most_held += SCHED_MSG_CHARGE;
	require(peer->held <= most_held);
	require(peer->spent <= SCHED_CAP + (size_t)peer->next_id * SCHED_MSG_CHARGE);
	if (size)
		sched_hash_walk(&endpoint.inbound, check_message, NULL);
}

void check_arrivals(void)
{
	static struct sched_link_upcalls ops;

	real_ops = endpoint.links.upcalls;
	ops = *real_ops;
	ops.frame = check_arrival;
	endpoint.links.upcalls = &ops;
}
