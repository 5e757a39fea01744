/* The descriptors of a domain, behind one that a thread can sleep on. */
#ifndef SCHED_POLLER_H
#define SCHED_POLLER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

#define SCHED_POLLER_BATCH 32

struct sched_watch {
	int fd;
	void (*readable)(struct sched_watch *watch);
};

struct sched_poller {
	int fd;
	/* The batch being dispatched, from which a removal strikes its watch. */
	struct epoll_event events[SCHED_POLLER_BATCH];
	int num_events;
};

int sched_poller_init(struct sched_poller *poller);
void sched_poller_close(struct sched_poller *poller);
int sched_poller_add(struct sched_poller *poller, struct sched_watch *watch);
void sched_poller_remove(struct sched_poller *poller, struct sched_watch *watch);

/* Calls back the watches that are readable now.  False if none is. */
bool sched_poller_dispatch(struct sched_poller *poller);

/* Whether fd became readable within timeout, which may be SCHED_NEVER. */
bool sched_fd_wait(int fd, uint64_t timeout);

/* Closes fd unless it is negative. */
void sched_fd_close(int fd);

/* Whether this process is too near its limit on open files to make a connection. */
bool sched_fds_are_used_up(void);

#endif
