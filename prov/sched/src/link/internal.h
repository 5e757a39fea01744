/* What the links and the files of this folder share. */
#ifndef SCHED_LINK_INTERNAL_H
#define SCHED_LINK_INTERNAL_H

#include "link/links.h"

/* Calls an optional operation of each link that has it.  The arguments may name `link`. */
#define sched_tell_links(links, op, ...)                    \
	do {                                                \
		sched_for_each_link (link, links) {         \
			if (link->ops->op)                  \
				link->ops->op(__VA_ARGS__); \
		}                                           \
	} while (0)

/* Meeting a peer: hello.c */

void sched_conn_hello(const struct sched_conn *conn, struct sched_hello *hello);
/* False unless the sender's address has a known format. */
bool sched_hello_name(const struct sched_hello *hello, struct sched_address *address);
/* The connection that a hello is about, or NULL if it is refused.  `known` may be NULL. */
struct sched_conn *sched_links_greeted(struct sched_links *links, struct sched_conn *known,
				       const struct sched_hello *hello);
struct sched_conn *sched_links_by_token(struct sched_links *links, struct sched_token token);

/* The life of a connection: conn.c */

/* Has the link's `connect`, `check` or `is_draining` called then, as the state calls for. */
void sched_conn_schedule(struct sched_conn *conn, uint64_t due);
/* Makes the calls that are due.  True if a state has changed. */
bool sched_links_attend(struct sched_links *links);
void sched_conn_retry_later(struct sched_conn *conn);
/* Leaves the meeting to the network link. */
void sched_conn_fall_back(struct sched_conn *conn);
/* The peer's frames will come over this link.  By default they come as ours go. */
void sched_conn_receive_on(struct sched_conn *conn, struct sched_link *link);
/* Our frames go over this link from now on. */
void sched_conn_up(struct sched_conn *conn, struct sched_link *link);
void sched_conn_down(struct sched_conn *conn);
void sched_conn_reset(struct sched_conn *conn);

void sched_conn_fail_at_limit(struct sched_conn *conn, enum sched_file_limit whose);
/* Warns, once and at any log level, since the job may end on an error that names no cause. */
void sched_links_tell_of_limit(struct sched_links *links);

#endif
