/* Opening and closing the protocol, and what its links tell it. */
#include "proto/internal.h"

static struct sched_proto *proto_of(struct sched_links *links)
{
	return container_of(links, struct sched_proto, links);
}

static struct sched_conn *create_peer(struct sched_links *links)
{
	struct sched_peer *peer = calloc(1, sizeof(*peer));

	if (!peer)
		return NULL;
	peer->proto = proto_of(links);
	peer->addr = FI_ADDR_NOTAVAIL;
	peer->ours = sched_allowance_of(0);
	peer->theirs = sched_allowance_of(links->count);
	sched_list_init(&peer->in_busy);
	sched_list_init(&peer->in_watched);
	sched_list_init(&peer->replies);
	sched_list_init(&peer->fresh);
	sched_list_init(&peer->streaming);
	sched_list_init(&peer->rmas);
	return &peer->conn;
}

static void destroy_peer(struct sched_conn *conn)
{
	free(sched_peer_of(conn));
}

static void conn_up(struct sched_conn *conn)
{
	struct sched_peer *peer = sched_peer_of(conn);

	/* An endpoint does not greet itself. */
	peer->ours =
		conn->peer_token.key ? sched_allowance_of(conn->peer_token.index) : peer->theirs;
	sched_peer_make_busy(peer);
	if (conn->is_unwatched && peer->waiting)
		sched_list_join(&peer->proto->watched, &peer->in_watched);
}

static void conn_down(struct sched_conn *conn)
{
	struct sched_peer *peer = sched_peer_of(conn);

	/* Its early messages stay, but no longer count against any credit. */
	peer->generation++;
	sched_peer_drop_replies(peer);
	sched_send_peer_lost(peer);
	sched_rma_peer_lost(peer);
	sched_inbound_peer_lost(peer);
	sched_recv_fail_posted(peer->proto, peer, conn->err);

	peer->spent = 0;
	peer->owed = 0;
	peer->held = 0;
	peer->said_bye = false;
	sched_list_remove(&peer->in_busy);
	sched_list_remove(&peer->in_watched);
}

static SCHED_NOINLINE void on_control(struct sched_peer *peer, const struct sched_frame *frame)
{
	switch (frame->type) {
	case SCHED_FRAME_ABORT:
		sched_inbound_on_abort(peer, frame);
		break;
	case SCHED_FRAME_PULL:
	case SCHED_FRAME_DONE:
		sched_send_on_reply(peer, frame);
		break;
	case SCHED_FRAME_RELEASE:
		sched_conn_end_exposure(&peer->conn, frame->id, true);
		break;
	case SCHED_FRAME_CREDIT:
		break;
	case SCHED_FRAME_PROBE:
		/* A reply that is waiting will do as well. */
		if (sched_list_empty(&peer->replies))
			sched_peer_reply(peer, SCHED_FRAME_CREDIT, 0, 0, 0);
		break;
	case SCHED_FRAME_BYE:
		sched_peer_drop_replies(peer);
		sched_peer_reply(peer, SCHED_FRAME_BYE, 0, 0, 0);
		sched_conn_fail(&peer->conn, FI_EHOSTUNREACH, "it closed its endpoint");
		peer->conn.deaf = true;
		break;
	default:
		sched_conn_reject(&peer->conn, "a frame is of no known type");
	}
}

static SCHED_FLATTEN void on_frame(struct sched_conn *conn, const struct sched_frame *frame,
				   const void *payload, size_t size)
{
	struct sched_peer *peer = container_of(conn, struct sched_peer, conn);

	if (sched_unlikely(peer->proto->log_frames))
		sched_log_frame(peer, "rx", frame, size);
	if (sched_unlikely(frame->credit > peer->spent)) {
		sched_conn_reject(conn, "it gave back credit that was never spent");
		return;
	}
	peer->spent -= frame->credit;

	if (sched_likely(frame->type == SCHED_FRAME_MSG))
		sched_inbound_on_msg(peer, frame, payload, size);
	else if (frame->type == SCHED_FRAME_DATA)
		sched_inbound_on_data(peer, frame, payload, size);
	else if (frame->type == SCHED_FRAME_OFFER)
		sched_inbound_on_offer(peer, frame, payload, size);
	else
		on_control(peer, frame);
}

static void release(struct sched_conn *conn, uint32_t id)
{
	sched_peer_reply(sched_peer_of(conn), SCHED_FRAME_RELEASE, id, 0, 0);
}

static void remote_write(struct sched_links *links, const struct fi_cq_data_entry *entry)
{
	proto_of(links)->remote_write(proto_of(links), entry);
}

static const struct sched_link_upcalls upcalls = {
	.create = create_peer,
	.destroy = destroy_peer,
	.up = conn_up,
	.down = conn_down,
	.frame = on_frame,
	.release = release,
	.remote_write = remote_write,
};

int sched_proto_init(struct sched_proto *proto, const struct sched_settings *settings,
		     struct sched_poller *poller, const struct sched_core_domain *core,
		     struct fi_info *core_info)
{
	int ret, links_ret;

	proto->log_frames = settings->log_frames;
	sched_list_init(&proto->busy);
	sched_list_init(&proto->landing);
	sched_list_init(&proto->claimed);
	sched_list_init(&proto->watched);

	/* Both run whatever happens, so that sched_proto_close finds their lists made. */
	links_ret = sched_links_init(&proto->links, &upcalls, settings, poller, core, core_info);
	ret = sched_match_init(&proto->match);
	if (!ret)
		ret = links_ret;
	if (!ret)
		ret = sched_hash_init(&proto->sends);
	if (!ret)
		ret = sched_hash_init(&proto->inbound);
	if (!ret)
		ret = sched_pool_init(&proto->msgs, sizeof(struct sched_msg), 64, 1024);
	if (!ret)
		ret = sched_replies_init(proto);
	return ret ? ret : sched_chunk_pools_init(&proto->chunks);
}

void sched_proto_leave(struct sched_proto *proto)
{
	proto->links.is_leaving = true;
	sched_recv_fail_posted(proto, NULL, FI_ECANCELED);
}

/* Over a link that loses frames at its close, we say BYE last and wait for the peer's. */
static bool has_left_peer(struct sched_peer *peer)
{
	if (peer->conn.state > SCHED_CONN_UP)
		return true;
	if (!sched_peer_is_flushed(peer) || peer->num_rmas)
		return false;
	if (peer->conn.state < SCHED_CONN_UP || !sched_conn_limits(&peer->conn)->loses_at_close)
		return true;
	sched_peer_reply(peer, SCHED_FRAME_BYE, 0, 0, 0);
	return false;
}

bool sched_proto_has_left(struct sched_proto *proto)
{
	bool left = true;

	for (uint32_t i = 0; i < proto->links.count; i++)
		left &= has_left_peer(sched_peer_of(proto->links.conns[i]));
	return left;
}

void sched_proto_close(struct sched_proto *proto)
{
	sched_links_disconnect(&proto->links);
	sched_recv_drop_early(proto);
	sched_links_free(&proto->links);
	sched_match_free(&proto->match);
	sched_hash_free(&proto->sends);
	sched_hash_free(&proto->inbound);
	sched_pool_free(&proto->msgs);
	sched_pool_free(&proto->replies);
	sched_chunk_pools_free(&proto->chunks);
}
