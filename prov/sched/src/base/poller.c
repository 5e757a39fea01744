#include "base/poller.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

int sched_poller_init(struct sched_poller *poller)
{
	poller->num_events = 0;
	poller->fd = epoll_create1(EPOLL_CLOEXEC);
	if (poller->fd < 0)
		return sched_refuse(FI_LOG_DOMAIN, errno, "epoll_create1: %s", strerror(errno));
	return 0;
}

void sched_poller_close(struct sched_poller *poller)
{
	sched_fd_close(poller->fd);
}

int sched_poller_add(struct sched_poller *poller, struct sched_watch *watch)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = watch };

	if (epoll_ctl(poller->fd, EPOLL_CTL_ADD, watch->fd, &event))
		return sched_refuse(FI_LOG_DOMAIN, errno, "epoll_ctl: %s", strerror(errno));
	return 0;
}

void sched_poller_remove(struct sched_poller *poller, struct sched_watch *watch)
{
	epoll_ctl(poller->fd, EPOLL_CTL_DEL, watch->fd, NULL);
	for (int i = 0; i < poller->num_events; i++) {
		if (poller->events[i].data.ptr == watch)
			poller->events[i].data.ptr = NULL;
	}
}

bool sched_poller_dispatch(struct sched_poller *poller)
{
	int count = epoll_wait(poller->fd, poller->events, SCHED_POLLER_BATCH, 0);

	poller->num_events = count;
	for (int i = 0; i < poller->num_events; i++) {
		struct sched_watch *watch = poller->events[i].data.ptr;

		if (watch)
			watch->readable(watch);
	}
	poller->num_events = 0;
	return count > 0;
}

bool sched_fd_wait(int fd, uint64_t timeout)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN };
	struct timespec limit = sched_timespec(timeout);

	return ppoll(&watched, 1, timeout == SCHED_NEVER ? NULL : &limit, NULL) > 0;
}

/* Two, because peers that call each other at once need a second for a moment. */
bool sched_fds_are_used_up(void)
{
	int fds[2];

	if (pipe2(fds, O_CLOEXEC))
		return errno == EMFILE;
	close(fds[0]);
	close(fds[1]);
	return false;
}

void sched_fd_close(int fd)
{
	if (fd >= 0)
		close(fd);
}
