/*
 * A Unix socket to a process on this host.  It carries the greeting and the
 * descriptors of shared memory, wakes the peer, and ends when the peer does.
 * Its name is abstract, so it needs no file system and leaves nothing behind.
 */
#ifndef SCHED_LIFELINE_H
#define SCHED_LIFELINE_H

#include <sys/types.h>

#include "base/list.h"
#include "base/poller.h"
#include "link/address.h"

#define SCHED_LIFELINE_FDS 2
#define SCHED_FILE_LIMIT "limit on open files (ulimit -n)"

struct sched_lifeline {
	struct sched_watch watch;
	struct sched_list in_process;
};

int sched_lifeline_listen(struct sched_lifeline *line, const union sched_address *name);

/* -FI_ECONNREFUSED if nobody listens, -FI_EAGAIN if too many wait, -FI_EACCES for another user. */
int sched_lifeline_connect(struct sched_lifeline *line, const union sched_address *name);

/* -FI_EAGAIN if nobody waits.  -FI_EACCES for another user, whose line is left open. */
int sched_lifeline_accept(struct sched_lifeline *line, struct sched_lifeline *listener);

void sched_lifeline_close(struct sched_lifeline *line);

/* fds is NULL, or holds SCHED_LIFELINE_FDS descriptors. */
int sched_lifeline_send(struct sched_lifeline *line, const void *message, size_t size,
			const int *fds);

/* The size, 0 at the end, or -FI_EAGAIN.  Descriptors that did not come are -1. */
ssize_t sched_lifeline_recv(struct sched_lifeline *line, void *message, size_t size,
			    int fds[SCHED_LIFELINE_FDS]);

#endif
