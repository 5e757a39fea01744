/* The life of one link: meeting the peer, and losing it. */
#include "link/link.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"

/* A server may start a little after its client. */
#define SEEK_LIMIT (5 * SCHED_SECOND)
#define LONGEST_RETRY (100 * SCHED_MS)

/* The core does not say that it has no descriptor for a connection: it tries for ever. */
#define CONNECT_PATIENCE (2 * SCHED_SECOND)

/* The core cannot say that a connection is drained, so wait until it has been quiet. */
#define DRAIN_QUIET (50 * SCHED_MS)
#define DRAIN_POLLS 8

void sched_link_schedule(struct sched_link *link, uint64_t due)
{
	link->due = due;
	sched_list_join(&link->links->pending, &link->pending);
}

void sched_link_retry_later(struct sched_link *link)
{
	sched_link_schedule(link, sched_backoff(sched_now(), link->since, LONGEST_RETRY));
}

void sched_link_reset(struct sched_link *link)
{
	struct sched_links *links = link->links;

	if (!++links->last_key)
		links->last_key++;
	link->token.key = links->last_key;
	link->peer_token = (struct sched_token){ 0 };
	link->state = SCHED_LINK_IDLE;
	link->deaf = false;
	link->untimed = false;
	link->places = false;
	link->silent = false;
	link->limit_signal = 0;
}

void sched_link_revive(struct sched_link *link)
{
	if (link->state >= SCHED_LINK_DRAINING) {
		sched_link_down(link);
		sched_link_reset(link);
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

SCHED_COLD void sched_link_fail_at_limit(struct sched_link *link, bool is_ours)
{
	if (link->state >= SCHED_LINK_DRAINING)
		return;
	if (is_ours)
		sched_links_tell_of_limit(link->links);
	link->limit_signal = is_ours ? SCHED_SIGNAL_MY_LIMIT : SCHED_SIGNAL_YOUR_LIMIT;
	sched_link_fail(link, FI_EMFILE,
			is_ours ? "this process is at its " SCHED_FILE_LIMIT :
				  "its process is at its " SCHED_FILE_LIMIT);
}

void sched_link_await_connection(struct sched_link *link)
{
	if (link->state <= SCHED_LINK_UP && sched_list_empty(&link->pending))
		sched_link_schedule(link, sched_now() + CONNECT_PATIENCE);
}

static bool is_connected(const struct sched_link *link)
{
	if (link->core.received || link->core.has_called)
		return true;
	/* sockets has a connection each way, and fails a send at once if it cannot make its own. */
	if (link->links->core.is_sockets)
		return link->neighbour && link->neighbour->reader.ring;
	return sched_core_has_transmitted(&link->core);
}

static void check_connection(struct sched_link *link)
{
	if (is_connected(link))
		return;
	if (sched_fds_are_used_up())
		sched_link_fail_at_limit(link, true);
	else if (link->core.refusals && link->neighbour)
		sched_neighbour_signal(link->neighbour, SCHED_SIGNAL_CANNOT_CONNECT);
	sched_link_await_connection(link);
}

void sched_link_up(struct sched_link *link)
{
	link->state = SCHED_LINK_UP;
	sched_list_remove(&link->pending);
	sched_info(FI_LOG_EP_CTRL, "link to %s: %s", sched_address_str(&link->address),
		   link->shared ? "shared memory" : "core provider");
	if (!link->shared)
		sched_core_use(link);
	if (link->core.carries_frames && !is_connected(link))
		sched_link_await_connection(link);
	link->links->ops->up(link);
}

/* Says hello over the core, and is up once both sides have. */
void sched_link_call(struct sched_link *link)
{
	if (link->state > SCHED_LINK_CALLING)
		return;
	if (link->state == SCHED_LINK_IDLE)
		link->since = sched_now();
	link->state = SCHED_LINK_CALLING;
	if (sched_core_send_hello(link) == -FI_EAGAIN && link->state == SCHED_LINK_CALLING)
		sched_link_retry_later(link);
	else if (link->peer_token.key && link->state == SCHED_LINK_CALLING)
		sched_link_up(link);
	else
		sched_link_await_connection(link);
}

static void call_again(struct sched_link *link, uint64_t now)
{
	sched_link_call(link);
	if (link->state == SCHED_LINK_CALLING && now >= link->since + CONNECT_PATIENCE &&
	    sched_fds_are_used_up())
		sched_link_fail_at_limit(link, true);
}

static void seek(struct sched_link *link)
{
	const struct sched_settings *settings = link->links->settings;
	int ret = sched_neighbour_connect(link);

	if (ret == -FI_EACCES) {
		sched_link_call(link);
	} else if (ret == -FI_ECONNREFUSED && settings->peer_timeout &&
		   sched_now() - link->since > MIN(SEEK_LIMIT, settings->peer_timeout)) {
		sched_link_fail(link, FI_EHOSTUNREACH,
				"no " SCHED_NAME " endpoint on this host has that address");
	} else if (ret == -FI_ECONNREFUSED || ret == -FI_EAGAIN) {
		sched_link_retry_later(link);
	} else if (ret == -FI_EMFILE) {
		sched_link_fail_at_limit(link, true);
	} else if (ret) {
		sched_link_fail(link, -ret, "no socket to it could be opened");
	}
}

void sched_link_connect(struct sched_link *link)
{
	/* Left to the next poll, since meeting oneself calls back at once. */
	link->since = sched_now();
	link->state = sched_address_is_local(&link->address, link->links->interfaces) ?
			      SCHED_LINK_SEEKING :
			      SCHED_LINK_CALLING;
	sched_link_schedule(link, 0);
}

void sched_link_hello(const struct sched_link *link, struct sched_hello *hello)
{
	*hello = (struct sched_hello){
		.magic = SCHED_WIRE_MAGIC,
		.version = SCHED_WIRE_VERSION,
		.name = link->links->name,
		.flags = (link->links->settings->progress_thread ? 0 : SCHED_HELLO_NO_THREAD) |
			 (link->links->core.piece ? SCHED_HELLO_PLACES : 0),
		.token = link->token,
		.echo = link->peer_token,
	};
}

/* An endpoint that listens on every interface does not know by which name we know it. */
static struct sched_link *link_named(struct sched_links *links, const union sched_address *name)
{
	union sched_address wildcard = sched_address_wildcard(name);

	for (uint32_t i = 0; i < links->count && sched_address_same_ip(name, &wildcard); i++) {
		struct sched_link *link = links->table[i];

		if (sched_address_port(&link->address) == sched_address_port(name) &&
		    sched_address_is_local(&link->address, links->interfaces))
			return link;
	}
	return sched_links_get(links, name);
}

struct sched_link *sched_links_greeted(struct sched_links *links, struct sched_link *known,
				       const struct sched_hello *hello)
{
	bool same_version = hello->version == SCHED_WIRE_VERSION;
	struct sched_link *link = known;
	union sched_address name;

	if (hello->magic != SCHED_WIRE_MAGIC || !sched_address_read(&name, &hello->name) ||
	    (same_version && !hello->token.key)) {
		sched_warn(FI_LOG_EP_CTRL, "dropped a greeting that is not " SCHED_NAME "'s");
		return NULL;
	}
	if (!link && same_version)
		link = sched_links_by_token(links, hello->echo);
	if (!link)
		link = link_named(links, &name);
	if (!link) {
		sched_warn(FI_LOG_EP_CTRL, "no memory to meet %s", sched_address_str(&name));
		return NULL;
	}
	if (!same_version) {
		sched_warn(FI_LOG_EP_CTRL, "%s speaks version %u of the protocol, and this is %u",
			   sched_address_str(&name), hello->version, SCHED_WIRE_VERSION);
		if (!known && link->err != FI_ENOPROTOOPT)
			sched_link_revive(link);
		return link;
	}

	/* This may be the very peer that we gave up, waiting for what we will never send. */
	if (!link->peer_token.key && link->state >= SCHED_LINK_DRAINING &&
	    link->err != FI_ENOPROTOOPT)
		return link->limit_signal ? link : NULL;
	if (!known && link->peer_token.key != hello->token.key &&
	    (link->peer_token.key || link->state >= SCHED_LINK_DRAINING)) {
		sched_link_fail(link, FI_EHOSTUNREACH, "a new endpoint has taken its address");
		/* If answers started afresh too, two peers could restart each other for ever. */
		if (hello->echo.key)
			return NULL;
		sched_link_revive(link);
	}
	link->peer_token = hello->token;
	link->untimed |= hello->flags & SCHED_HELLO_NO_THREAD;
	link->places = links->core.piece && hello->flags & SCHED_HELLO_PLACES;
	link->heard = true;
	return link;
}

SCHED_COLD void sched_link_fail(struct sched_link *link, int err, const char *why)
{
	if (link->state >= SCHED_LINK_DRAINING)
		return;
	link->state = SCHED_LINK_DRAINING;
	link->err = err;
	link->why = why;
	link->heard = true;
	link->drain_polls = 0;
	sched_link_schedule(link, 0);
}

SCHED_COLD void sched_link_reject(struct sched_link *link, const char *why)
{
	sched_warn(FI_LOG_EP_DATA, "%s broke the protocol: %s", sched_address_str(&link->address),
		   why);
	link->deaf = true;
	sched_link_fail(link, FI_EIO, why);
}

void sched_link_down(struct sched_link *link)
{
	if (link->state == SCHED_LINK_DOWN)
		return;
	if (link->neighbour)
		sched_neighbour_part(link);
	link->state = SCHED_LINK_DOWN;
	link->shared = false;
	sched_list_remove(&link->pending);
	sched_info(FI_LOG_EP_CTRL, "link to %s is down: %s", sched_address_str(&link->address),
		   link->why);
	sched_core_part(link);
	link->links->ops->down(link);
}

static bool drained(struct sched_link *link)
{
	if (link->deaf || !link->core.carries_frames)
		return true;
	/* Our own hello lets the peer report the mismatch too. */
	if (link->err == FI_ENOPROTOOPT && link->core.has_called)
		sched_core_send_hello(link);
	if (link->heard)
		link->drain_polls = 0;
	link->heard = false;
	return link->drain_polls++ == DRAIN_POLLS;
}

SCHED_NOINLINE bool sched_links_attend(struct sched_links *links)
{
	uint64_t now = sched_now();
	struct sched_list due;
	bool progress = false;

	/* The callbacks may schedule any link. */
	sched_list_init(&due);
	sched_list_for_each_safe (at, &links->pending) {
		if (container_of(at, struct sched_link, pending)->due <= now) {
			sched_list_remove(at);
			sched_list_append(&due, at);
		}
	}
	while (!sched_list_empty(&due)) {
		struct sched_link *link = sched_list_first(&due, struct sched_link, pending);
		enum sched_link_state before = link->state;

		sched_list_remove(&link->pending);
		if (link->state == SCHED_LINK_SEEKING)
			seek(link);
		else if (link->state == SCHED_LINK_MEETING)
			sched_neighbour_greet(link);
		else if (link->state == SCHED_LINK_CALLING)
			call_again(link, now);
		else if (link->state == SCHED_LINK_UP)
			check_connection(link);
		else if (link->state == SCHED_LINK_DRAINING && drained(link))
			sched_link_down(link);
		else if (link->state == SCHED_LINK_DRAINING)
			sched_link_schedule(link, now + DRAIN_QUIET / DRAIN_POLLS);
		progress |= link->state != before;
	}
	return progress;
}
