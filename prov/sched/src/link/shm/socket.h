/*
 * The control socket to a process on this host.  It carries the hello and the
 * descriptors of shared memory, wakes the peer, and ends when the peer does.
 * It is a Unix socket with an abstract name, so it leaves nothing behind.
 */
#ifndef SCHED_SOCKET_H
#define SCHED_SOCKET_H

#include <sys/types.h>

#include "base/list.h"
#include "base/poller.h"
#include "link/address.h"

#define SCHED_SOCKET_FDS 2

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

/* fds is NULL, or holds SCHED_SOCKET_FDS descriptors. */
int sched_socket_send(struct sched_socket *sock, const void *message, size_t size, const int *fds);

/* The size, 0 at the end, or -FI_EAGAIN.  Descriptors that did not come are -1. */
ssize_t sched_socket_recv(struct sched_socket *sock, void *message, size_t size,
			  int fds[SCHED_SOCKET_FDS]);

#endif
