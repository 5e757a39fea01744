/* Finding out that a peer is gone, where its link does not tell: no core provider does. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "proto/internal.h"

#define SWEEPS_PER_TIMEOUT 8
#define LONGEST_INTERVAL SCHED_SECOND

/* The host of a peer that is kept is asked after this long, which spares one that is only slow. */
#define ASK_HOST_AFTER (3 * SCHED_SECOND)

/* Unwatched peers take turns, so that waiting for hundreds costs no more. */
#define ASKED_AT_ONCE 8

SCHED_NOINLINE void sched_peer_watch(struct sched_peer *peer)
{
	if (sched_peer_is_lost(peer))
		return;
	if (peer->conn.state == SCHED_CONN_IDLE)
		sched_conn_connect(&peer->conn);
	peer->probed = false;
	sched_list_append(&peer->proto->watched, &peer->in_watched);
}

static void probe(struct sched_peer *peer)
{
	if (sched_peer_is_up(peer) && sched_list_empty(&peer->replies))
		sched_peer_reply(peer, SCHED_FRAME_PROBE, 0, 0, 0);
}

/* Their answers tell their connections from this peer's, in case that must be cut. */
static void probe_same_host(struct sched_peer *peer)
{
	struct sched_links *links = &peer->proto->links;

	for (uint32_t i = 0; i < links->count; i++) {
		struct sched_conn *conn = links->conns[i];

		if (!conn->untimed && conn->address.host == peer->conn.address.host)
			probe(sched_peer_of(conn));
	}
}

static void give_up(struct sched_peer *peer, const char *why)
{
	peer->conn.silent = true;
	sched_conn_fail(&peer->conn, FI_EHOSTUNREACH, why);
}

static void warn_of_silence(const struct sched_peer *peer, uint64_t timeout)
{
	char number[24] = "";

	if (peer->addr != FI_ADDR_NOTAVAIL)
		snprintf(number, sizeof(number), " %" PRIu64, peer->addr);
	sched_alert(FI_LOG_EP_CTRL,
		    "peer%s (%s) has not answered for %u s; still waiting for it "
		    "(FI_OFI_SCHED_PEER_TIMEOUT sets a limit)\n",
		    number, sched_address_str(&peer->conn.address),
		    (unsigned int)(timeout / SCHED_SECOND));
}

/* Only its host can tell a stopped process from a dead one. */
static void keep(struct sched_peer *peer, uint64_t elapsed, uint64_t timeout)
{
	if (peer->silence >= ASK_HOST_AFTER && sched_conn_is_gone(&peer->conn)) {
		give_up(peer, "its endpoint or its process is gone");
		return;
	}
	if (peer->silence >= timeout && peer->silence - elapsed < timeout)
		warn_of_silence(peer, timeout);
	probe(peer);
}

static void check(struct sched_peer *peer, uint64_t elapsed, uint64_t timeout)
{
	const struct sched_proto *proto = peer->proto;

	if (peer->conn.heard) {
		peer->conn.heard = false;
		peer->probed = false;
		sched_conn_trust(&peer->conn);
		return;
	}
	peer->silence = peer->probed ? peer->silence + elapsed : 0;
	peer->probed = true;
	if (proto->keeps_silent_peers && !proto->links.settings->peer_timeout_is_set)
		keep(peer, elapsed, timeout);
	else if (peer->silence >= timeout && peer->conn.state == SCHED_CONN_CALLING)
		give_up(peer, "it is gone, stopped, or at its " SCHED_FILE_LIMIT);
	else if (peer->silence >= timeout)
		give_up(peer, "it answered no probe for FI_OFI_SCHED_PEER_TIMEOUT");
	else if (peer->silence >= timeout / 2)
		probe_same_host(peer);
	else
		probe(peer);
	if (peer->silence)
		sched_conn_suspect(&peer->conn);
}

static bool needs_watch(const struct sched_peer *peer)
{
	return peer->waiting && peer->conn.state <= SCHED_CONN_UP &&
	       (!peer->conn.untimed || peer->conn.is_unwatched);
}

static void stop_watching(struct sched_peer *peer)
{
	sched_list_remove(&peer->in_watched);
	sched_conn_trust(&peer->conn);
}

static uint64_t ask_after_unwatched(struct sched_proto *proto, uint64_t now)
{
	struct sched_list asked;
	int count = 0;

	if (!proto->links.has_unwatched || sched_list_empty(&proto->watched))
		return SCHED_NEVER;
	if (now - proto->last_asking < SCHED_ASKING_PERIOD)
		return proto->last_asking + SCHED_ASKING_PERIOD;

	proto->last_asking = now;
	sched_list_init(&asked);
	sched_list_for_each_safe (at, &proto->watched) {
		struct sched_peer *peer = container_of(at, struct sched_peer, in_watched);

		if (!needs_watch(peer)) {
			stop_watching(peer);
		} else if (peer->conn.is_unwatched && count++ < ASKED_AT_ONCE) {
			sched_conn_ask_after(&peer->conn);
			sched_list_remove(at);
			sched_list_append(&asked, at);
		}
	}
	sched_list_for_each_safe (at, &asked) {
		sched_list_remove(at);
		sched_list_append(&proto->watched, at);
	}
	return now + SCHED_ASKING_PERIOD;
}

static uint64_t sweep(struct sched_proto *proto, uint64_t now)
{
	uint64_t timeout = proto->links.settings->peer_timeout;
	uint64_t interval = MIN(timeout / SWEEPS_PER_TIMEOUT, LONGEST_INTERVAL);
	/* Time in which we were not listening is not the peer's silence. */
	uint64_t elapsed = MIN(now - proto->last_sweep, 2 * interval);

	if (!timeout || sched_list_empty(&proto->watched))
		return SCHED_NEVER;
	if (elapsed < interval)
		return proto->last_sweep + interval;

	proto->last_sweep = now;
	sched_list_for_each_safe (at, &proto->watched) {
		struct sched_peer *peer = container_of(at, struct sched_peer, in_watched);

		if (!needs_watch(peer))
			stop_watching(peer);
		else if (peer->conn.state >= SCHED_CONN_CALLING && !peer->conn.untimed)
			check(peer, elapsed, timeout);
	}
	return now + interval;
}

uint64_t sched_proto_tick(struct sched_proto *proto, uint64_t now)
{
	uint64_t sweep_due = sweep(proto, now);
	uint64_t asking_due = ask_after_unwatched(proto, now);
	uint64_t links_due = sched_links_tick(&proto->links, now);

	return MIN(MIN(sweep_due, asking_due), links_due);
}
