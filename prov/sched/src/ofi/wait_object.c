#include "ofi/wait_object.h"

bool sched_wait_kind_is_supported(enum fi_wait_obj kind)
{
	if (kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_FD ||
	    kind == FI_WAIT_YIELD)
		return true;
	sched_warn(FI_LOG_DOMAIN, "wait object %d is not supported", kind);
	return false;
}

static int open_fds(struct sched_wait_object *wait, const struct sched_engine *engine)
{
	struct epoll_event event = { .events = EPOLLIN };

	wait->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (wait->event_fd < 0)
		return -errno;
	if (engine->settings.progress_thread)
		return 0;
	wait->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (wait->epoll_fd < 0 ||
	    epoll_ctl(wait->epoll_fd, EPOLL_CTL_ADD, wait->event_fd, &event) ||
	    epoll_ctl(wait->epoll_fd, EPOLL_CTL_ADD, engine->poller.fd, &event))
		return -errno;
	return 0;
}

static void close_fds(struct sched_wait_object *wait)
{
	sched_fd_close(wait->epoll_fd);
	sched_fd_close(wait->event_fd);
}

int sched_wait_object_open(struct sched_wait_object *wait, struct sched_domain *domain,
			   enum fi_wait_obj kind)
{
	int ret = 0;

	*wait = (struct sched_wait_object){
		.armed = kind == FI_WAIT_FD, .kind = kind, .event_fd = -1, .epoll_fd = -1
	};
	if (kind == FI_WAIT_FD)
		ret = open_fds(wait, &domain->engine);
	else if (!sched_wait_kind_is_supported(kind))
		return -FI_ENOSYS;
	if (ret) {
		close_fds(wait);
		return sched_refuse(FI_LOG_DOMAIN, -ret, "no wait object: %s", fi_strerror(-ret));
	}
	sched_engine_lock(&domain->engine);
	sched_list_append(&domain->wait_objects, &wait->entry);
	domain->users++;
	sched_engine_unlock(&domain->engine);
	return 0;
}

int sched_wait_object_close(struct sched_wait_object *wait, struct sched_domain *domain,
			    const char *owner, const unsigned int *users)
{
	int ret = 0;

	sched_engine_lock(&domain->engine);
	if (*users) {
		ret = sched_refuse_close(owner, *users);
	} else {
		sched_list_remove(&wait->entry);
		close_fds(wait);
		domain->users--;
	}
	sched_engine_unlock(&domain->engine);
	return ret;
}

int sched_wait_object_control(struct sched_wait_object *wait, int command, void *arg)
{
	if (command == FI_GETWAITOBJ) {
		*(enum fi_wait_obj *)arg = wait->kind;
		return 0;
	}
	if (command != FI_GETWAIT)
		return -FI_ENOSYS;
	if (wait->kind != FI_WAIT_FD)
		return sched_refuse(FI_LOG_DOMAIN, FI_ENODATA,
				    "only FI_WAIT_FD gives a wait object");
	*(int *)arg = wait->epoll_fd >= 0 ? wait->epoll_fd : wait->event_fd;
	return 0;
}

int sched_wait_object_arm(struct sched_wait_object *wait, struct sched_domain *domain)
{
	eventfd_t count;

	if (wait->kind != FI_WAIT_FD)
		return sched_refuse(FI_LOG_DOMAIN, FI_EINVAL, "fi_trywait needs FI_WAIT_FD");
	if (!sched_engine_may_sleep(&domain->engine))
		return -FI_EAGAIN;
	if (!wait->armed)
		eventfd_read(wait->event_fd, &count);
	wait->armed = true;
	return 0;
}
