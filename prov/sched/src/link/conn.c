/* The life of one connection, and the calls that it passes to its links. */
#include "base/clock.h"
#include "base/log.h"
#include "link/internal.h"

#define LONGEST_RETRY (100 * SCHED_MS)

void sched_conn_schedule(struct sched_conn *conn, uint64_t due)
{
	conn->due = due;
	sched_list_join(&conn->links->pending, &conn->pending);
}

void sched_conn_retry_later(struct sched_conn *conn)
{
	sched_conn_schedule(conn, sched_backoff(sched_now(), conn->since, LONGEST_RETRY));
}

void sched_conn_reset(struct sched_conn *conn)
{
	struct sched_links *links = conn->links;

	if (!++links->last_key)
		links->last_key++;
	conn->token.key = links->last_key;
	conn->peer_token = (struct sched_token){ 0 };
	conn->state = SCHED_CONN_IDLE;
	conn->deaf = false;
	conn->untimed = false;
	conn->is_unwatched = false;
	conn->direct = false;
	conn->reads = false;
	conn->silent = false;
	conn->at_limit = SCHED_NO_LIMIT;
}

void sched_conn_revive(struct sched_conn *conn)
{
	sched_conn_ask_after(conn);
	if (conn->state >= SCHED_CONN_DRAINING) {
		sched_conn_down(conn);
		sched_conn_reset(conn);
	}
}

void sched_links_tell_of_limit(struct sched_links *links)
{
	if (!links->told_of_limit)
		sched_alert(FI_LOG_EP_CTRL,
			    "cannot connect to every peer: this process is at its " SCHED_FILE_LIMIT
			    "\n");
	links->told_of_limit = true;
}

SCHED_COLD void sched_conn_fail_at_limit(struct sched_conn *conn, enum sched_file_limit whose)
{
	bool is_ours = whose == SCHED_OUR_LIMIT;

	if (conn->state >= SCHED_CONN_DRAINING)
		return;
	if (is_ours)
		sched_links_tell_of_limit(conn->links);
	conn->at_limit = whose;
	sched_conn_fail(conn, FI_EMFILE,
			is_ours ? "this process is at its " SCHED_FILE_LIMIT :
				  "its process is at its " SCHED_FILE_LIMIT);
}

void sched_conn_connect(struct sched_conn *conn)
{
	/* Left to the next poll, since meeting oneself calls back at once. */
	conn->since = sched_now();
	conn->state = SCHED_CONN_SEEKING;
	conn->tx = conn->links->link[SCHED_LOCAL_LINK];
	sched_conn_schedule(conn, 0);
	sched_tell_links(conn->links, meet, conn);
}

void sched_conn_fall_back(struct sched_conn *conn)
{
	conn->links->link[SCHED_NETWORK_LINK]->ops->connect(conn);
}

void sched_conn_receive_on(struct sched_conn *conn, struct sched_link *link)
{
	conn->rx = link;
	if (link->ops->use)
		link->ops->use(conn);
}

void sched_conn_up(struct sched_conn *conn, struct sched_link *link)
{
	conn->state = SCHED_CONN_UP;
	conn->tx = link;
	sched_list_remove(&conn->pending);
	sched_info(FI_LOG_EP_CTRL, "link to %s: %s", sched_address_str(&conn->address),
		   link->ops->name);
	sched_conn_receive_on(conn, conn->rx ? conn->rx : link);
	if (link != conn->rx && link->ops->use)
		link->ops->use(conn);
	conn->links->upcalls->up(conn);
}

SCHED_COLD void sched_conn_fail(struct sched_conn *conn, int err, const char *why)
{
	if (conn->state >= SCHED_CONN_DRAINING)
		return;
	conn->state = SCHED_CONN_DRAINING;
	conn->err = err;
	conn->why = why;
	conn->heard = true;
	sched_conn_schedule(conn, 0);
}

SCHED_COLD void sched_conn_reject(struct sched_conn *conn, const char *why)
{
	sched_warn(FI_LOG_EP_DATA, "%s broke the protocol: %s", sched_address_str(&conn->address),
		   why);
	conn->deaf = true;
	sched_conn_fail(conn, FI_EIO, why);
}

void sched_conn_down(struct sched_conn *conn)
{
	if (conn->state == SCHED_CONN_DOWN)
		return;
	sched_for_each_link (link, conn->links)
		link->ops->disconnect(conn);
	conn->state = SCHED_CONN_DOWN;
	conn->tx = conn->rx = NULL;
	sched_list_remove(&conn->pending);
	sched_info(FI_LOG_EP_CTRL, "link to %s is down: %s", sched_address_str(&conn->address),
		   conn->why);
	conn->links->upcalls->down(conn);
}

static bool is_draining(struct sched_conn *conn)
{
	sched_for_each_link (link, conn->links) {
		if (!conn->deaf && link->ops->is_draining && link->ops->is_draining(conn))
			return true;
	}
	return false;
}

SCHED_NOINLINE bool sched_links_attend(struct sched_links *links)
{
	uint64_t now = sched_now();
	struct sched_list due;
	bool progress = false;

	/* The callbacks may schedule any connection. */
	sched_list_init(&due);
	sched_list_for_each_safe (at, &links->pending) {
		if (container_of(at, struct sched_conn, pending)->due <= now) {
			sched_list_remove(at);
			sched_list_append(&due, at);
		}
	}
	while (!sched_list_empty(&due)) {
		struct sched_conn *conn = sched_list_first(&due, struct sched_conn, pending);
		enum sched_conn_state before = conn->state;

		sched_list_remove(&conn->pending);
		if (conn->state == SCHED_CONN_SEEKING || conn->state == SCHED_CONN_CALLING)
			conn->tx->ops->connect(conn);
		else if (conn->state == SCHED_CONN_UP)
			sched_tell_links(links, check, conn);
		else if (conn->state == SCHED_CONN_DRAINING && !is_draining(conn))
			sched_conn_down(conn);
		progress |= conn->state != before;
	}
	return progress;
}

int sched_conn_rma(struct sched_conn *conn, const struct sched_rma_args *args,
		   struct sched_loan *loan)
{
	sched_for_each_link (link, conn->links) {
		if (link->limits.has_rma)
			return link->ops->rma(conn, args, loan);
	}
	return -FI_ENOSYS;
}

uint64_t sched_conn_place(struct sched_conn *conn, uint32_t id, char *start, size_t offset,
			  size_t len, struct sched_loan *loan, uint32_t *piece)
{
	if (conn->state != SCHED_CONN_UP || !conn->direct || !conn->rx->limits.direct_piece)
		return 0;
	*piece = (uint32_t)conn->rx->limits.direct_piece;
	return conn->rx->ops->place(conn, id, start, offset, len, loan);
}

/* A loan outlasts its connection, which by then has no link to name. */
void sched_conn_recall(struct sched_conn *conn, const struct sched_loan *loan)
{
	sched_tell_links(conn->links, recall, conn, loan);
}

void sched_conn_stop_placing(struct sched_conn *conn, uint32_t id)
{
	sched_tell_links(conn->links, stop_placing, conn, id);
}

bool sched_conn_expose(struct sched_conn *conn, uint32_t id, const struct sched_buffer *buffer,
		       struct sched_keep *keep, struct sched_loan *loan,
		       struct sched_window *window)
{
	return conn->reads && conn->tx->ops->expose(conn, id, buffer, keep, loan, window);
}

void sched_conn_end_exposure(struct sched_conn *conn, uint32_t id, bool is_released)
{
	sched_tell_links(conn->links, end_exposure, conn, id, is_released);
}

/* Frames may overtake the peer's hello, and then the connection has no link to name yet. */
struct sched_fetch *sched_conn_fetch(struct sched_conn *conn, const struct sched_frame *offer,
				     const struct sched_window *window)
{
	sched_for_each_link (link, conn->links) {
		if (link->limits.offer_size)
			return link->ops->fetch(conn, offer, window);
	}
	sched_conn_reject(conn, "it offered a message that cannot be read");
	return NULL;
}

void sched_conn_aim(struct sched_conn *conn, struct sched_fetch *fetch, const struct sched_aim *aim)
{
	sched_tell_links(conn->links, aim, fetch, aim);
}

void sched_conn_drop_fetch(struct sched_conn *conn, struct sched_fetch *fetch)
{
	sched_tell_links(conn->links, drop_fetch, fetch);
}

void sched_conn_suspect(struct sched_conn *conn)
{
	sched_tell_links(conn->links, suspect, conn);
}

bool sched_conn_is_gone(struct sched_conn *conn)
{
	return conn->tx->ops->is_gone && conn->tx->ops->is_gone(conn);
}

void sched_conn_ask_after(struct sched_conn *conn)
{
	if (conn->is_unwatched && conn->state == SCHED_CONN_UP && sched_conn_is_gone(conn))
		sched_conn_fail(conn, FI_EHOSTUNREACH, "its endpoint or its process is gone");
}

SCHED_NOINLINE void sched_conn_doubt(struct sched_conn *conn)
{
	uint64_t now = conn->is_unwatched ? sched_coarse_now() : conn->last_asked;

	if (now - conn->last_asked < SCHED_ASKING_PERIOD)
		return;
	conn->last_asked = now;
	sched_conn_ask_after(conn);
}

void sched_conn_trust(struct sched_conn *conn)
{
	sched_tell_links(conn->links, trust, conn);
}
