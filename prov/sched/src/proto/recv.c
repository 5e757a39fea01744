/* Posting, probing and ending receives. */
#include "proto/internal.h"

static struct sched_msg *find_early(struct sched_proto *proto, const struct sched_pattern *pattern)
{
	struct sched_early *early = sched_match_find_early(&proto->match, pattern);

	return early ? container_of(early, struct sched_msg, early) : NULL;
}

/* True if an early message has used the receive up. */
static SCHED_NOINLINE bool take_early(struct sched_proto *proto, struct sched_recv *recv)
{
	struct sched_msg *msg;

	while ((msg = find_early(proto, &recv->posted.pattern))) {
		struct sched_recv *carved = recv->carve ? recv->carve(recv, msg->frame.len) : NULL;

		sched_match_remove_early(&proto->match, &msg->early);
		sched_msg_bind(msg, carved ? carved : recv);
		if (!carved)
			return true;
	}
	return false;
}

static void end_unmatched(struct sched_recv *recv, int err)
{
	recv->got = (struct sched_msg_info){ .peer = recv->posted.pattern.peer,
					     .tag = recv->posted.pattern.tag };
	recv->done(recv, err);
}

void sched_recv_post(struct sched_proto *proto, struct sched_recv *recv)
{
	struct sched_peer *peer = recv->posted.pattern.peer;

	recv->msg = NULL;
	if (!sched_list_empty(&proto->match.arrivals) && take_early(proto, recv))
		return;
	if (peer && sched_unlikely(sched_peer_is_lost(peer))) {
		end_unmatched(recv, peer->conn.err);
		return;
	}
	sched_match_post(&proto->match, &recv->posted);
	if (peer && !recv->discards)
		sched_peer_await(peer);
}

void sched_recv_open_gate(struct sched_recv *recv)
{
	recv->gated = false;
	if (recv->msg)
		sched_msg_advance(recv->msg);
}

size_t sched_recv_arrived(const struct sched_recv *recv)
{
	return recv->msg ? recv->msg->received : 0;
}

static void free_sink(struct sched_recv *sink, int err)
{
	(void)err;
	free(sink);
}

/* A receive that discards in another's place.  NULL if none is needed. */
static struct sched_recv *new_sink(const struct sched_recv *recv)
{
	struct sched_peer *peer = recv->posted.pattern.peer;
	struct sched_recv *sink;

	if (!peer)
		return NULL;
	sink = malloc(sizeof(*sink));
	if (!sink) {
		sched_peer_out_of_memory(peer);
		return NULL;
	}
	*sink = (struct sched_recv){ .posted.pattern = recv->posted.pattern,
				     .discards = true,
				     .done = free_sink };
	return sink;
}

void sched_recv_failure(struct sched_proto *proto, const struct sched_recv *recv)
{
	struct sched_recv *sink = new_sink(recv);

	if (sink)
		sched_recv_post(proto, sink);
}

void sched_recv_abort(struct sched_proto *proto, struct sched_recv *recv, bool spread)
{
	struct sched_recv *sink;

	if (recv->msg) {
		sched_msg_cancel(recv->msg);
		return;
	}
	sink = spread ? new_sink(recv) : NULL;
	if (sink)
		sched_match_post_ahead(&proto->match, &sink->posted, &recv->posted);
	sched_recv_unpost(proto, recv);
	end_unmatched(recv, FI_ECANCELED);
}

struct failure {
	struct sched_proto *proto;
	const struct sched_peer *peer;
	int err;
};

static void fail_posted(struct sched_hash_node *node, void *arg)
{
	struct sched_recv *recv = container_of(node, struct sched_recv, posted.node);
	const struct failure *failure = arg;

	if (failure->peer && recv->posted.pattern.peer != failure->peer)
		return;
	sched_recv_unpost(failure->proto, recv);
	end_unmatched(recv, failure->err);
}

void sched_recv_fail_posted(struct sched_proto *proto, const struct sched_peer *peer, int err)
{
	sched_match_walk_posted(&proto->match, fail_posted, &(struct failure){ proto, peer, err });
}

struct sched_msg *sched_recv_peek(struct sched_proto *proto, const struct sched_pattern *pattern,
				  struct sched_msg_info *info)
{
	struct sched_msg *msg = find_early(proto, pattern);

	if (msg)
		*info = sched_msg_info(msg->early.key.peer, &msg->frame);
	return msg;
}

void sched_recv_claim(struct sched_proto *proto, struct sched_msg *msg, const void *claimant)
{
	sched_match_remove_early(&proto->match, &msg->early);
	msg->claimant = claimant;
	sched_list_append(&proto->claimed, &msg->early.arrival);
}

bool sched_recv_claimed(struct sched_proto *proto, struct sched_recv *recv, const void *claimant)
{
	sched_list_for_each (at, &proto->claimed) {
		struct sched_msg *msg = container_of(at, struct sched_msg, early.arrival);

		if (msg->claimant == claimant) {
			sched_list_remove(at);
			sched_msg_bind(msg, recv);
			return true;
		}
	}
	return false;
}

void sched_recv_drop_early(struct sched_proto *proto)
{
	sched_list_for_each_safe (at, &proto->match.arrivals) {
		struct sched_msg *msg = container_of(at, struct sched_msg, early.arrival);

		sched_match_remove_early(&proto->match, &msg->early);
		sched_msg_discard(msg);
	}
	sched_list_for_each_safe (at, &proto->claimed)
		sched_msg_discard(container_of(at, struct sched_msg, early.arrival));
	sched_list_for_each_safe (at, &proto->landing)
		sched_recv_abort(proto, container_of(at, struct sched_msg, early.arrival)->recv,
				 false);
}
