/*
 * Meeting a peer on this host:
 *
 *   caller: hello    called: hello, offer    caller: offer    called: MAPPED
 *
 * Either may say NO_MEMORY instead of a later step, and the pair then talks over the network link.
 * The first step has no descriptor, since it may wait long, and a user may have only so many
 * in flight.
 */
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/shm/shm.h"

/* A server may start a little after its client. */
#define SEEK_LIMIT (5 * SCHED_SECOND)
#define BACKLOG_PATIENCE (10 * SCHED_SECOND)

/* These two mean that the peer has closed the socket, and reading it will tell why. */
static void check_sent(struct sched_conn *conn, int ret)
{
	if (ret && ret != -EPIPE && ret != -ECONNRESET)
		sched_conn_fail(conn, -ret, "it could not be greeted");
}

static void say_hello(struct sched_conn *conn, struct sched_control *control)
{
	struct sched_hello hello;

	sched_shm_peer(conn)->control = control;
	sched_conn_hello(conn, &hello);
	check_sent(conn, sched_socket_send(&control->socket, &hello, sizeof(hello), -1));
}

/* The socket stays, since nothing else would tell of a death. */
static void settle_on_network(struct sched_shm_peer *peer, enum sched_signal why)
{
	struct sched_conn *conn = peer->conn;

	if (why == SCHED_SIGNAL_IN_FLIGHT && !peer->shm->told_of_backlog) {
		peer->shm->told_of_backlog = true;
		sched_alert(FI_LOG_EP_CTRL,
			    "this user's descriptors in flight stay above the " SCHED_FILE_LIMIT
			    ", so using the core provider for %s and perhaps others on this host\n",
			    sched_address_str(&conn->address));
	}
	peer->owes_offer = false;
	sched_shm_unshare(peer, true);
	sched_control_keep(peer->control);
	conn->untimed = true;
	sched_conn_receive_on(conn, conn->links->link[SCHED_NETWORK_LINK]);
	sched_conn_up(conn, conn->links->link[SCHED_NETWORK_LINK]);
}

static void decline(struct sched_shm_peer *peer, enum sched_signal why)
{
	sched_control_signal(peer->control, why);
	settle_on_network(peer, why);
}

/* False if the socket is of no further use. */
static bool settle_on_memory(struct sched_shm_peer *peer, bool keeps_socket)
{
	struct sched_conn *conn = peer->conn;

	if (keeps_socket) {
		sched_control_keep(peer->control);
	} else {
		peer->control->conn = NULL;
		peer->control = NULL;
		conn->is_unwatched = conn->links->has_unwatched = true;
	}
	conn->untimed = peer->is_read = true;
	sched_shm_start_polling(peer);
	sched_conn_receive_on(conn, &peer->shm->link);
	sched_conn_up(conn, &peer->shm->link);
	sched_shm_read_signal(peer);
	return keeps_socket;
}

static void make_offer(struct sched_shm_peer *peer)
{
	struct sched_control *control = peer->control;
	bool may_keep = control->kind == SCHED_CONTROL_CALLED || peer->offer.keeps_socket;
	struct sched_segment_offer offer = { peer->shm->bell.name, peer->lane,
					     may_keep && sched_control_count(control) };
	int ret = sched_socket_send(&control->socket, &offer, sizeof(offer), peer->shm->segment_fd);

	/* The kernel limits a user's descriptors in flight, until their receivers take them. */
	peer->owes_offer = ret == -ETOOMANYREFS;
	if (!peer->owes_offer)
		check_sent(peer->conn, ret);
	else if (sched_now() - peer->conn->since < BACKLOG_PATIENCE)
		sched_conn_retry_later(peer->conn);
	else
		decline(peer, SCHED_SIGNAL_IN_FLIGHT);
}

static void start_offering(struct sched_shm_peer *peer)
{
	peer->conn->since = sched_now();
	make_offer(peer);
}

/* What to say to a new caller instead of a hello, if anything. */
static enum sched_signal find_objection(const struct sched_conn *conn,
					const struct sched_hello *hello)
{
	const struct sched_shm_peer *peer = sched_shm_peer(conn);
	struct sched_address name;

	if (hello->version != SCHED_WIRE_VERSION || conn->state > SCHED_CONN_UP)
		return SCHED_NO_SIGNAL;
	if (peer && peer->greeted)
		return SCHED_SIGNAL_CROSSED;
	/* We took it for another user, though it does not take us for one. */
	if (conn->state >= SCHED_CONN_CALLING)
		return SCHED_SIGNAL_USE_CORE;
	/* If both have called, the lower name's call counts. */
	sched_hello_name(hello, &name);
	return peer && memcmp(conn->links->name.bytes, name.bytes, sizeof(name.bytes)) < 0 ?
		       SCHED_SIGNAL_CROSSED :
		       SCHED_NO_SIGNAL;
}

static void answer_call(struct sched_conn *conn, struct sched_control *control)
{
	struct sched_shm_peer *peer = sched_shm_peer(conn);

	control->conn = conn;
	if (peer && peer->control)
		sched_control_close(peer->control);
	if (peer || sched_shm_new_peer(conn))
		say_hello(conn, control);
	else
		sched_conn_fail(conn, FI_ENOMEM, "it could not be greeted");
}

bool sched_shm_hear_hello(struct sched_control *control, const struct sched_hello *hello)
{
	bool is_new = !control->conn;
	struct sched_conn *conn =
		sched_links_greeted(control->shm->link.links, control->conn, hello);
	enum sched_signal objection = conn && is_new ? find_objection(conn, hello) : 0;
	struct sched_shm_peer *peer;

	if (conn && conn->at_limit)
		control->conn = conn;
	if (objection)
		sched_control_signal(control, objection);
	if (!conn || objection || conn->state >= SCHED_CONN_UP)
		return false;
	if (is_new)
		answer_call(conn, control);
	peer = sched_shm_peer(conn);
	if (hello->version != SCHED_WIRE_VERSION)
		sched_conn_fail(conn, FI_ENOPROTOOPT, "it speaks another version of the protocol");
	else if (peer && peer->greeted)
		sched_conn_reject(conn, "it said hello twice");
	if (!peer || conn->state >= SCHED_CONN_UP)
		return false;

	peer->greeted = true;
	if (is_new && sched_shm_take_lane(peer))
		start_offering(peer);
	else if (is_new)
		decline(peer, SCHED_SIGNAL_NO_MEMORY);
	return true;
}

/* NULL unless the meeting is under way, and it is the peer's turn. */
static struct sched_shm_peer *peer_in_meeting(struct sched_conn *conn)
{
	struct sched_shm_peer *peer = sched_shm_peer(conn);

	if (!peer || conn->state != SCHED_CONN_SEEKING)
		return NULL;
	if (peer->greeted && !peer->owes_offer)
		return peer;
	sched_conn_reject(conn, "it spoke out of turn");
	return NULL;
}

bool sched_shm_hear_offer(struct sched_control *control, const struct sched_segment_offer *offer,
			  int fd)
{
	struct sched_shm_peer *peer = peer_in_meeting(control->conn);
	bool is_caller = control->kind == SCHED_CONTROL_CALLING;

	if (!peer)
		return true;
	if (peer->reader.segment) {
		sched_conn_reject(peer->conn, "it offered its memory twice");
	} else if ((is_caller && !sched_shm_take_lane(peer)) ||
		   !sched_shm_map_peer(peer, offer, fd)) {
		decline(peer, SCHED_SIGNAL_NO_MEMORY);
	} else if (is_caller) {
		start_offering(peer);
	} else {
		sched_control_signal(control, SCHED_SIGNAL_MAPPED);
		return settle_on_memory(peer, control->is_counted && offer->keeps_socket);
	}
	return true;
}

/* The peer will not meet us on this call. */
static void give_up_call(struct sched_control *control, uint8_t signal)
{
	struct sched_conn *conn = control->conn;

	control->conn = NULL;
	sched_shm_peer(conn)->control = NULL;
	sched_shm_disconnect(conn);
	if (signal == SCHED_SIGNAL_USE_CORE)
		sched_conn_fall_back(conn);
	/* Its own call may never come. */
	else if (conn->state == SCHED_CONN_SEEKING)
		sched_conn_retry_later(conn);
}

bool sched_shm_hear_signal(struct sched_control *control, uint8_t signal)
{
	struct sched_conn *conn = control->conn;
	struct sched_shm_peer *peer = sched_shm_peer(conn);

	if (signal == SCHED_SIGNAL_CROSSED || signal == SCHED_SIGNAL_USE_CORE) {
		if (peer && !peer->greeted)
			give_up_call(control, signal);
	} else if (signal == SCHED_SIGNAL_NO_MEMORY || signal == SCHED_SIGNAL_IN_FLIGHT) {
		if (peer_in_meeting(conn))
			settle_on_network(peer, signal);
	} else if (signal != SCHED_SIGNAL_MAPPED) {
		sched_shm_obey(conn, signal);
	} else if (peer_in_meeting(conn) && peer->reader.segment) {
		return settle_on_memory(peer, control->is_counted);
	}
	return control->conn;
}

/* Fails as sched_control_call does. */
static int call(struct sched_conn *conn)
{
	struct sched_control *control;
	int ret;

	if (sched_links_leads_to(conn->links, &conn->address, &conn->links->name))
		return sched_shm_meet_self(conn);
	ret = sched_control_call(conn, &control);
	if (ret)
		return ret;
	if (!sched_shm_new_peer(conn)) {
		sched_control_close(control);
		return -FI_ENOMEM;
	}
	say_hello(conn, control);
	return 0;
}

void sched_shm_connect(struct sched_conn *conn)
{
	const struct sched_settings *settings = conn->links->settings;
	struct sched_shm_peer *peer = sched_shm_peer(conn);
	int ret;

	if (peer) {
		if (peer->owes_offer)
			make_offer(peer);
		return;
	}
	ret = sched_links_is_local(conn->links, &conn->address) ? call(conn) : -FI_EACCES;
	if (ret == -FI_EACCES) {
		sched_conn_fall_back(conn);
	} else if (ret == -FI_ECONNREFUSED && settings->peer_timeout &&
		   sched_now() - conn->since > MIN(SEEK_LIMIT, settings->peer_timeout)) {
		sched_conn_fail(conn, FI_EHOSTUNREACH,
				"no " SCHED_NAME " endpoint on this host has that address");
	} else if (ret == -FI_ECONNREFUSED || ret == -FI_EAGAIN) {
		sched_conn_retry_later(conn);
	} else if (ret == -FI_EMFILE) {
		sched_conn_fail_at_limit(conn, SCHED_OUR_LIMIT);
	} else if (ret) {
		sched_conn_fail(conn, -ret, "no socket to it could be opened");
	}
}
