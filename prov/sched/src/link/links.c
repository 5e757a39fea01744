/* The set of an endpoint's links and connections.  Only this file names the links. */
#include <ifaddrs.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/table.h"
#include "link/core/core.h"
#include "link/internal.h"
#include "link/shm/shm.h"

static const struct sched_link_ops *const link_ops[SCHED_LINK_ROLES] = {
	[SCHED_LOCAL_LINK] = &sched_shm_ops,
	[SCHED_NETWORK_LINK] = &sched_core_ops,
};

/* Calls an operation, and lets the compiler inline it if it is the one expected. */
#define CALL_EXPECTING(expected, op, ...) \
	(sched_likely((op) == (expected)) ? (expected)(__VA_ARGS__) : (op)(__VA_ARGS__))

int sched_links_init(struct sched_links *links, const struct sched_link_upcalls *upcalls,
		     const struct sched_settings *settings, struct sched_poller *poller,
		     const struct sched_core_domain *core, struct fi_info *core_info)
{
	links->upcalls = upcalls;
	links->settings = settings;
	links->poller = poller;
	links->host = sched_format_is_inet(core_info->addr_format) ? 0 : sched_host_id();
	sched_list_init(&links->pending);

	for (int role = 0; role < SCHED_LINK_ROLES; role++) {
		struct sched_link *link = links->link[role] = calloc(1, link_ops[role]->size);
		int ret;

		if (!link)
			return -FI_ENOMEM;
		*link = (struct sched_link){ .ops = link_ops[role], .links = links };
		ret = link->ops->open(link, core, core_info);
		if (ret)
			return ret;
	}
	/* Keys must differ from those of an earlier endpoint at the same address. */
	if (getrandom(&links->last_key, sizeof(links->last_key), 0) < 0)
		return sched_refuse(FI_LOG_EP_CTRL, errno, "getrandom: %s", strerror(errno));
	if (getifaddrs(&links->interfaces))
		return sched_refuse(FI_LOG_EP_CTRL, errno, "getifaddrs: %s", strerror(errno));
	return sched_hash_init(&links->by_address);
}

int sched_links_enable(struct sched_links *links)
{
	int ret = 0;

	/* Backwards, since the name comes from the last. */
	for (int role = SCHED_LINK_ROLES; role-- && !ret;)
		ret = links->link[role]->ops->enable(links->link[role]);
	return ret;
}

static void close_link(struct sched_link *link)
{
	if (link)
		link->ops->close(link);
}

void sched_links_disconnect(struct sched_links *links)
{
	/* First, so that a peer on this host that sees us go finds the network closed too. */
	close_link(links->link[SCHED_NETWORK_LINK]);
	for (uint32_t i = 0; i < links->count; i++) {
		struct sched_conn *conn = links->conns[i];

		conn->deaf = true;
		sched_conn_fail(conn, FI_ECANCELED, "this endpoint closed");
		sched_conn_down(conn);
	}
	close_link(links->link[SCHED_LOCAL_LINK]);
}

static void free_conn(struct sched_conn *conn)
{
	for (int role = 0; role < SCHED_LINK_ROLES; role++)
		free(conn->link_state[role]);
	conn->links->upcalls->destroy(conn);
}

void sched_links_free(struct sched_links *links)
{
	for (uint32_t i = 0; i < links->count; i++)
		free_conn(links->conns[i]);
	sched_for_each_link (link, links)
		free(link);
	sched_hash_free(&links->by_address);
	freeifaddrs(links->interfaces);
	free(links->conns);
}

struct sched_conn *sched_links_find(struct sched_links *links, const struct sched_address *address)
{
	sched_list_for_each (at,
			     sched_hash_bucket(&links->by_address, sched_address_hash(address))) {
		struct sched_conn *conn = container_of(at, struct sched_conn, by_address.entry);

		if (sched_address_equal(&conn->address, address))
			return conn;
	}
	return NULL;
}

struct sched_conn *sched_links_by_token(struct sched_links *links, struct sched_token token)
{
	if (token.index >= links->count || links->conns[token.index]->token.key != token.key)
		return NULL;
	return links->conns[token.index];
}

struct sched_conn *sched_links_get(struct sched_links *links, const struct sched_address *address)
{
	struct sched_conn *conn = sched_links_find(links, address);

	if (conn)
		return conn;
	if (!sched_grow_table(&links->conns, &links->capacity, links->count))
		return NULL;
	conn = links->upcalls->create(links);
	if (!conn)
		return NULL;

	conn->links = links;
	for (int role = 0; role < SCHED_LINK_ROLES; role++) {
		const struct sched_link_ops *ops = links->link[role]->ops;

		if (ops->new_state && !(conn->link_state[role] = ops->new_state())) {
			free_conn(conn);
			return NULL;
		}
	}
	conn->address = *address;
	conn->token.index = links->count;
	links->conns[links->count++] = conn;
	sched_hash_insert(&links->by_address, &conn->by_address, sched_address_hash(address));
	sched_list_init(&conn->pending);
	sched_conn_reset(conn);
	return conn;
}

bool sched_links_is_local(const struct sched_links *links, const struct sched_address *address)
{
	return sched_address_is_local(address, links->host, links->interfaces);
}

bool sched_links_leads_to(const struct sched_links *links, const struct sched_address *address,
			  const struct sched_address *name)
{
	struct sched_address wildcard = sched_address_wildcard(address);

	return sched_address_equal(name, address) ||
	       (sched_address_equal(name, &wildcard) && sched_links_is_local(links, address));
}

ssize_t sched_conn_send(struct sched_conn *conn, const struct sched_frame *frame,
			const struct sched_buffer *buffer, size_t offset, size_t size,
			struct sched_loan *loan)
{
	return CALL_EXPECTING(sched_shm_send, conn->tx->ops->send, conn, frame, buffer, offset,
			      size, loan);
}

/* The next three are in every step.  Unrolled over the constant table, they look up nothing. */

bool sched_links_poll(struct sched_links *links)
{
	bool progress = false;

#pragma GCC unroll 2
	for (int role = 0; role < SCHED_LINK_ROLES; role++) {
		struct sched_link *link = links->link[role];

		if (link->active)
			progress |= CALL_EXPECTING(sched_shm_poll, link_ops[role]->poll, link);
	}
	if (sched_unlikely(!sched_list_empty(&links->pending)))
		progress |= sched_links_attend(links);
	return progress;
}

void sched_links_flush(struct sched_links *links)
{
#pragma GCC unroll 2
	for (int role = 0; role < SCHED_LINK_ROLES; role++) {
		if (link_ops[role]->flush && links->link[role]->unflushed)
			CALL_EXPECTING(sched_shm_flush, link_ops[role]->flush, links->link[role]);
	}
}

bool sched_links_have_backlog(const struct sched_links *links)
{
#pragma GCC unroll 2
	for (int role = 0; role < SCHED_LINK_ROLES; role++) {
		struct sched_link *link = links->link[role];

		if (link_ops[role]->has_backlog && link->active &&
		    link_ops[role]->has_backlog(link))
			return true;
	}
	return false;
}

size_t sched_links_frame_size(const struct sched_links *links)
{
	size_t size = 0;

	sched_for_each_link (link, links)
		size = MAX(size, link->in_use ? link->limits.frame_size : 0);
	return size;
}

uint64_t sched_links_tick(struct sched_links *links, uint64_t now)
{
	uint64_t due = SCHED_NEVER;

	sched_for_each_link (link, links) {
		uint64_t link_due = link->ops->tick ? link->ops->tick(link, now) : SCHED_NEVER;

		due = MIN(due, link_due);
	}
	return due;
}

uint64_t sched_links_arm(struct sched_links *links, uint64_t now)
{
	uint64_t due = SCHED_NEVER;

	sched_for_each_link (link, links) {
		uint64_t link_due = due ? link->ops->arm(link, now) : 0;

		due = MIN(due, link_due);
	}
	sched_list_for_each (at, &links->pending)
		due = MIN(due, container_of(at, struct sched_conn, pending)->due);
	return due;
}

void sched_links_disarm(struct sched_links *links)
{
	sched_tell_links(links, disarm, link);
}

void sched_links_unwatch(struct sched_links *links)
{
	sched_tell_links(links, unwatch, link);
}
