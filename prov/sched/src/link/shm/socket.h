/*
 * The sockets to processes on this host.  They are Unix sockets with abstract names, so they leave
 * nothing behind.
 *
 * A control socket carries the meeting of one pair, and ends when either of them does.  An
 * endpoint's bell wakes it, and shows that it is there, for any number of peers.
 */
#ifndef SCHED_SOCKET_H
#define SCHED_SOCKET_H

#include <sys/types.h>

#include "base/list.h"
#include "base/poller.h"
#include "link/address.h"

struct sched_socket {
	struct sched_watch watch;
	struct sched_list in_process;
};

int sched_socket_listen(struct sched_socket *sock, const struct sched_address *name);

/* -FI_ECONNREFUSED if nobody listens, -FI_EAGAIN if too many wait, -FI_EACCES for another user. */
int sched_socket_connect(struct sched_socket *sock, const struct sched_address *name);

/* -FI_EAGAIN if nobody waits.  -FI_EACCES for another user, whose socket is left open. */
int sched_socket_accept(struct sched_socket *sock, struct sched_socket *listener);

void sched_socket_close(struct sched_socket *sock);

/* With that descriptor, unless it is -1. */
int sched_socket_send(struct sched_socket *sock, const void *message, size_t size, int fd);

/* The size, 0 at the end, or -FI_EAGAIN.  If no descriptor came, *fd is -1. */
ssize_t sched_socket_recv(struct sched_socket *sock, void *message, size_t size, int *fd);

struct sched_bell {
	uint64_t name;
	struct sched_socket own;    /* for the caller to watch */
	struct sched_socket ringer; /* of other bells */
};

int sched_bell_open(struct sched_bell *bell);
void sched_bell_close(struct sched_bell *bell);
/* These two use our bell to reach the one with that name. */
void sched_bell_ring(struct sched_bell *bell, uint64_t name);
bool sched_bell_is_gone(struct sched_bell *bell, uint64_t name);

#endif
