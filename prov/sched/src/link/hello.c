/* The hello that each side says first, over any link. */
#include "base/log.h"
#include "link/internal.h"

void sched_conn_hello(const struct sched_conn *conn, struct sched_hello *hello)
{
	const char *name = conn->links->name.bytes;

	*hello = (struct sched_hello){
		.magic = SCHED_WIRE_MAGIC,
		.version = SCHED_WIRE_VERSION,
		.flags = conn->links->settings->progress_thread ? 0 : SCHED_HELLO_NO_THREAD,
		.token = conn->token,
		.echo = conn->peer_token,
	};
	memcpy(hello->name, name, SCHED_HELLO_NAME);
	memcpy(hello->rest_of_name, name + SCHED_HELLO_NAME, SCHED_ADDRESS_MAX - SCHED_HELLO_NAME);
	sched_for_each_link (link, conn->links)
		hello->flags |= (link->limits.direct_piece ? SCHED_HELLO_DIRECT : 0) |
				(link->limits.offer_size ? SCHED_HELLO_READS : 0);
}

bool sched_hello_name(const struct sched_hello *hello, struct sched_address *address)
{
	char name[SCHED_ADDRESS_MAX] = "";

	memcpy(name, hello->name, SCHED_HELLO_NAME);
	if (hello->version == SCHED_WIRE_VERSION)
		memcpy(name + SCHED_HELLO_NAME, hello->rest_of_name,
		       SCHED_ADDRESS_MAX - SCHED_HELLO_NAME);
	return sched_address_read(address, name);
}

/* An endpoint that listens on every interface does not know by which name we know it. */
static struct sched_conn *conn_named(struct sched_links *links, const struct sched_address *name)
{
	for (uint32_t i = 0; i < links->count && sched_address_is_wildcard(name); i++) {
		if (sched_links_leads_to(links, &links->conns[i]->address, name))
			return links->conns[i];
	}
	return sched_links_get(links, name);
}

struct sched_conn *sched_links_greeted(struct sched_links *links, struct sched_conn *known,
				       const struct sched_hello *hello)
{
	bool same_version = hello->version == SCHED_WIRE_VERSION;
	struct sched_conn *conn = known;
	struct sched_address name;

	if (hello->magic != SCHED_WIRE_MAGIC || !sched_hello_name(hello, &name) ||
	    (same_version && !hello->token.key)) {
		sched_warn(FI_LOG_EP_CTRL, "dropped a greeting that is not " SCHED_NAME "'s");
		return NULL;
	}
	if (!conn && same_version)
		conn = sched_links_by_token(links, hello->echo);
	if (!conn)
		conn = conn_named(links, &name);
	if (!conn) {
		sched_warn(FI_LOG_EP_CTRL, "no memory to meet %s", sched_address_str(&name));
		return NULL;
	}
	if (!same_version) {
		sched_warn(FI_LOG_EP_CTRL, "%s speaks version %u of the protocol, and this is %u",
			   sched_address_str(&name), hello->version, SCHED_WIRE_VERSION);
		if (!known && conn->err != FI_ENOPROTOOPT)
			sched_conn_revive(conn);
		return conn;
	}

	/* This may be the very peer that we gave up, waiting for what we will never send. */
	if (!conn->peer_token.key && conn->state >= SCHED_CONN_DRAINING &&
	    conn->err != FI_ENOPROTOOPT)
		return conn->at_limit ? conn : NULL;
	if (!known && conn->peer_token.key != hello->token.key &&
	    (conn->peer_token.key || conn->state >= SCHED_CONN_DRAINING)) {
		sched_conn_fail(conn, FI_EHOSTUNREACH, "a new endpoint has taken its address");
		/* If answers started afresh too, two peers could restart each other for ever. */
		if (hello->echo.key)
			return NULL;
		sched_conn_revive(conn);
	}
	conn->peer_token = hello->token;
	conn->untimed |= hello->flags & SCHED_HELLO_NO_THREAD;
	conn->direct = hello->flags & SCHED_HELLO_DIRECT;
	conn->reads = hello->flags & SCHED_HELLO_READS;
	conn->heard = true;
	sched_tell_links(links, meet, conn);
	return conn;
}
