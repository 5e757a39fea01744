/* What waits to go to each peer, and the order in which it goes. */
#include <inttypes.h>

#include "base/log.h"
#include "proto/internal.h"

struct reply {
	struct sched_list entry;
	struct sched_frame frame;
};

SCHED_COLD void sched_log_frame(const struct sched_peer *peer, const char *direction,
				const struct sched_frame *frame, size_t size)
{
	static const char *const names[SCHED_FRAME_TYPES] = {
		[SCHED_FRAME_MSG] = "MSG",     [SCHED_FRAME_DATA] = "DATA",
		[SCHED_FRAME_ABORT] = "ABORT", [SCHED_FRAME_PULL] = "PULL",
		[SCHED_FRAME_DONE] = "DONE",   [SCHED_FRAME_CREDIT] = "CREDIT",
		[SCHED_FRAME_PROBE] = "PROBE", [SCHED_FRAME_BYE] = "BYE",
		[SCHED_FRAME_OFFER] = "OFFER", [SCHED_FRAME_RELEASE] = "RELEASE",
	};

	sched_debug(FI_LOG_EP_DATA,
		    "%s %s id %u size %zu %s %" PRIu64 " tag 0x%" PRIx64 " flags 0x%x peer %s",
		    direction, frame->type < SCHED_FRAME_TYPES ? names[frame->type] : "?",
		    frame->id, size,
		    frame->type == SCHED_FRAME_MSG || frame->type == SCHED_FRAME_OFFER ? "len" :
											 "offset",
		    frame->len, frame->tag, frame->flags, sched_address_str(&peer->conn.address));
}

int sched_replies_init(struct sched_proto *proto)
{
	return sched_pool_init(&proto->replies, sizeof(struct reply), 16, 1024);
}

static bool send_bare(struct sched_peer *peer, struct sched_frame *frame)
{
	if (!sched_peer_is_up(peer) || sched_peer_transmit(peer, frame, NULL, 0, 0, NULL) < 0)
		return false;
	peer->said_bye = frame->type == SCHED_FRAME_BYE;
	return true;
}

SCHED_NOINLINE void sched_peer_say(struct sched_peer *peer, struct sched_frame frame)
{
	if (!sched_list_empty(&peer->replies) || !send_bare(peer, &frame))
		sched_peer_say_later(peer, frame);
}

void sched_peer_say_later(struct sched_peer *peer, struct sched_frame frame)
{
	struct reply *reply;

	if (peer->conn.state > SCHED_CONN_UP || peer->said_bye)
		return;
	reply = sched_pool_get(&peer->proto->replies);
	if (!reply) {
		sched_peer_out_of_memory(peer);
		return;
	}
	reply->frame = frame;
	sched_list_append(&peer->replies, &reply->entry);
	sched_peer_make_busy(peer);
}

static void free_reply(struct sched_peer *peer, struct sched_list *entry)
{
	sched_list_remove(entry);
	sched_pool_put(&peer->proto->replies, container_of(entry, struct reply, entry));
}

void sched_peer_drop_replies(struct sched_peer *peer)
{
	sched_list_for_each_safe (at, &peer->replies)
		free_reply(peer, at);
}

static bool pump_replies(struct sched_peer *peer)
{
	bool progress = false;

	sched_list_for_each_safe (at, &peer->replies) {
		if (!send_bare(peer, &container_of(at, struct reply, entry)->frame))
			break;
		free_reply(peer, at);
		progress = true;
	}
	return progress;
}

bool sched_peer_is_flushed(const struct sched_peer *peer)
{
	return sched_list_empty(&peer->replies) && sched_list_empty(&peer->fresh) &&
	       sched_list_empty(&peer->streaming) && sched_list_empty(&peer->rmas);
}

static bool pulls_next(const struct sched_peer *peer)
{
	return !sched_list_empty(&peer->replies) &&
	       sched_list_first(&peer->replies, struct reply, entry)->frame.type ==
		       SCHED_FRAME_PULL;
}

static bool pump_peer(struct sched_peer *peer)
{
	/*
	 * Our message goes ahead of our PULL.  Otherwise the peer's PULL for it would
	 * wait behind the peer's data, and an exchange would go one way at a time.
	 */
	bool progress = pulls_next(peer) && sched_send_announce(peer);

	progress |= pump_replies(peer);
	if (!sched_list_empty(&peer->replies))
		return progress;
	if (sched_peer_is_up(peer))
		progress |= sched_send_pump(peer);
	progress |= sched_rma_pump(peer);
	if (!sched_peer_credit_is_due(peer))
		return progress;
	sched_peer_reply(peer, SCHED_FRAME_CREDIT, 0, 0, 0);
	return true;
}

SCHED_NOINLINE bool sched_proto_pump(struct sched_proto *proto)
{
	bool progress = false;

	sched_list_for_each_safe (at, &proto->busy) {
		struct sched_peer *peer = container_of(at, struct sched_peer, in_busy);

		if (sched_peer_is_up(peer))
			progress |= pump_peer(peer);
		/* A connection that comes up makes its peer busy again. */
		if (!sched_peer_is_up(peer) || sched_peer_is_flushed(peer))
			sched_list_remove(at);
	}
	return progress;
}
