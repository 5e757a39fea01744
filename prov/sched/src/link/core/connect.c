/* Meeting a peer over the core, and leaving it. */
#include "base/clock.h"
#include "link/core/core.h"

/* The core does not say that it has no descriptor for a connection: it tries for ever. */
#define CONNECT_PATIENCE (2 * SCHED_SECOND)

/* The core cannot say that a connection is drained, so wait until it has been quiet. */
#define DRAIN_QUIET (50 * SCHED_MS)
#define DRAIN_POLLS 8

static struct sched_core_peer stranger(fi_addr_t addr, bool has_own_buffer)
{
	return (struct sched_core_peer){
		.addr = addr, .has_own_buffer = has_own_buffer, .probe_fd = -1, .port_fd = -1
	};
}

void *sched_core_new_peer(void)
{
	struct sched_core_peer *peer = malloc(sizeof(*peer));

	if (peer)
		*peer = stranger(FI_ADDR_NOTAVAIL, false);
	return peer;
}

/* Says hello, and is up once both sides have. */
static void call(struct sched_conn *conn)
{
	if (conn->state > SCHED_CONN_CALLING)
		return;
	if (conn->state == SCHED_CONN_IDLE)
		conn->since = sched_now();
	conn->state = SCHED_CONN_CALLING;
	conn->tx = &sched_core_of(conn)->link;
	if (sched_core_send_hello(conn) == -FI_EAGAIN && conn->state == SCHED_CONN_CALLING)
		sched_conn_retry_later(conn);
	else if (conn->peer_token.key && conn->state == SCHED_CONN_CALLING)
		sched_conn_up(conn, conn->tx);
	else
		sched_core_await_connection(conn);
}

void sched_core_connect(struct sched_conn *conn)
{
	bool is_late =
		conn->state == SCHED_CONN_CALLING && sched_now() >= conn->since + CONNECT_PATIENCE;

	call(conn);
	if (is_late && conn->state == SCHED_CONN_CALLING && sched_fds_are_used_up())
		sched_conn_fail_at_limit(conn, SCHED_OUR_LIMIT);
}

SCHED_COLD void sched_core_hear_hello(struct sched_core *core, const struct sched_hello *hello)
{
	struct sched_conn *conn = sched_links_greeted(core->link.links, NULL, hello);

	if (!conn)
		return;
	sched_core_peer(conn)->has_called = true;
	if (hello->version == SCHED_WIRE_VERSION) {
		call(conn);
	} else if (conn->state < SCHED_CONN_DRAINING) {
		sched_core_use(conn);
		sched_conn_fail(conn, FI_ENOPROTOOPT, "it speaks another version of the protocol");
	}
}

static bool is_connected(const struct sched_conn *conn)
{
	const struct sched_core_peer *peer = sched_core_peer(conn);
	const struct sched_core *core = sched_core_of(conn);

	if (peer->received || peer->has_called)
		return true;
	/* Such a core fails a send at once if it cannot connect, so only the way back can stall. */
	if (core->type->connects_in_send)
		return conn->rx != &core->link;
	return sched_core_has_transmitted(peer);
}

void sched_core_use(struct sched_conn *conn)
{
	struct sched_link *link = &sched_core_of(conn)->link;

	sched_core_peer(conn)->carries_frames = true;
	link->in_use = link->active = true;
	if (conn->state == SCHED_CONN_UP && !is_connected(conn))
		sched_core_await_connection(conn);
}

void sched_core_await_connection(struct sched_conn *conn)
{
	if (conn->state <= SCHED_CONN_UP && sched_list_empty(&conn->pending))
		sched_conn_schedule(conn, sched_now() + CONNECT_PATIENCE);
}

void sched_core_check(struct sched_conn *conn)
{
	if (is_connected(conn))
		return;
	if (sched_fds_are_used_up())
		sched_conn_fail_at_limit(conn, SCHED_OUR_LIMIT);
	else if (sched_core_peer(conn)->refusals)
		sched_tell_links(conn->links, ask_of_limit, conn);
	sched_core_await_connection(conn);
}

bool sched_core_is_draining(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);

	if (!peer->carries_frames)
		return false;
	/* Our own hello lets the peer report the mismatch too. */
	if (conn->err == FI_ENOPROTOOPT && peer->has_called)
		sched_core_send_hello(conn);
	if (conn->heard)
		peer->drain_polls = 0;
	conn->heard = false;
	if (peer->drain_polls++ == DRAIN_POLLS)
		return false;
	sched_conn_schedule(conn, sched_now() + DRAIN_QUIET / DRAIN_POLLS);
	return true;
}

void sched_core_leave_port(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);

	sched_fd_close(peer->port_fd);
	peer->port_fd = -1;
}

void sched_core_disconnect(struct sched_conn *conn)
{
	struct sched_core_peer *peer = sched_core_peer(conn);

	sched_core_drop_held(conn);
	sched_core_doom(conn);
	sched_core_doom_places(conn);
	sched_core_take_back_exposures(sched_core_of(conn), conn);
	sched_fd_close(peer->probe_fd);
	sched_fd_close(peer->port_fd);
	/* The core's address stays: it may still have operations that name it. */
	*peer = stranger(peer->addr, peer->has_own_buffer);
}
