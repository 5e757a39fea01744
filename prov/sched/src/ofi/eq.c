#include "ofi/eq.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "base/clock.h"
#include "ofi/ep.h"
#include "ofi/wait_object.h"

/* The longest sleeps of a reader: while it drives a join, and in case another thread starts one. */
#define PAUSE_IN_JOIN (2 * SCHED_MS)
#define PAUSE_OTHERWISE (200 * SCHED_MS)

struct event {
	struct sched_list entry;
	uint32_t type;
	int err;
	size_t size;
	char bytes[];
};

static struct sched_eq *eq_of(struct fid_eq *fid)
{
	return container_of(fid, struct sched_eq, fid);
}

static int push(struct sched_eq *eq, uint32_t type, const void *bytes, size_t size, int err)
{
	struct event *event = malloc(sizeof(*event) + size);

	if (!event)
		return -FI_ENOMEM;
	*event = (struct event){ .type = type, .err = err, .size = size };
	sched_copy(event->bytes, bytes, size);
	pthread_mutex_lock(&eq->lock);
	sched_list_append(&eq->events, &event->entry);
	eventfd_write(eq->fd, 1);
	pthread_mutex_unlock(&eq->lock);
	return 0;
}

int sched_eq_report(struct sched_eq *eq, uint32_t event, const struct fi_eq_entry *entry, int err)
{
	return push(eq, event, entry, sizeof(*entry), err);
}

static struct event *front(struct sched_eq *eq)
{
	return sched_list_empty(&eq->events) ? NULL :
					       sched_list_first(&eq->events, struct event, entry);
}

static void pop(struct sched_eq *eq, struct event *event)
{
	eventfd_t count;

	sched_list_remove(&event->entry);
	free(event);
	if (sched_list_empty(&eq->events))
		eventfd_read(eq->fd, &count);
}

void sched_eq_add_joiner(struct sched_ep *ep)
{
	pthread_mutex_lock(&ep->eq->joiners_lock);
	sched_list_join(&ep->eq->joiners, &ep->in_joiners);
	pthread_mutex_unlock(&ep->eq->joiners_lock);
}

void sched_eq_remove_joiner(struct sched_ep *ep)
{
	pthread_mutex_lock(&ep->eq->joiners_lock);
	sched_list_remove(&ep->in_joiners);
	pthread_mutex_unlock(&ep->eq->joiners_lock);
}

/* Even when they have ended here, since the core may still hold their last messages. */
static void advance_joins(struct sched_eq *eq)
{
	pthread_mutex_lock(&eq->joiners_lock);
	sched_list_for_each (at, &eq->joiners) {
		struct sched_ep *ep = container_of(at, struct sched_ep, in_joiners);

		sched_ep_lock(&ep->fid);
		sched_engine_await(&ep->domain->engine,
				   &(struct sched_waiter){ .driver = SCHED_IN_CONTROL_CALL });
		sched_ep_unlock(ep, 0);
	}
	pthread_mutex_unlock(&eq->joiners_lock);
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *type, void *buf, size_t len, uint64_t flags)
{
	struct sched_eq *eq = eq_of(fid);
	struct event *event;
	ssize_t ret;

	advance_joins(eq);
	pthread_mutex_lock(&eq->lock);
	event = front(eq);
	if (!event || event->err) {
		ret = event ? -FI_EAVAIL : -FI_EAGAIN;
	} else if (buf && len < event->size) {
		ret = -FI_ETOOSMALL;
	} else {
		*type = event->type;
		/* A reader with no buffer wants the type alone. */
		ret = buf ? (ssize_t)event->size : 0;
		sched_copy(buf, event->bytes, (size_t)ret);
		if (!(flags & FI_PEEK))
			pop(eq, event);
	}
	pthread_mutex_unlock(&eq->lock);
	return ret;
}

static ssize_t eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
	struct sched_eq *eq = eq_of(fid);
	ssize_t ret = -FI_EAGAIN;
	struct event *event;

	pthread_mutex_lock(&eq->lock);
	event = front(eq);
	if (event && event->err) {
		/* An error entry starts as an ordinary one does. */
		memcpy(entry, event->bytes, event->size);
		entry->err = entry->prov_errno = event->err;
		if (eq->fabric->fid.api_version < FI_VERSION(1, 5) || !entry->err_data_size)
			entry->err_data = NULL;
		else
			entry->err_data_size = 0;
		ret = sizeof(*entry);
		if (!(flags & FI_PEEK))
			pop(eq, event);
	}
	pthread_mutex_unlock(&eq->lock);
	return ret;
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t type, const void *buf, size_t len,
			uint64_t flags)
{
	int ret = push(eq_of(fid), type, buf, len, 0);

	(void)flags;
	return ret ? ret : (ssize_t)len;
}

static ssize_t eq_sread(struct fid_eq *fid, uint32_t *type, void *buf, size_t len, int timeout,
			uint64_t flags)
{
	struct sched_eq *eq = eq_of(fid);
	uint64_t start = sched_now();
	uint64_t deadline = timeout < 0 ? SCHED_NEVER : start + (uint64_t)timeout * SCHED_MS;

	for (;;) {
		ssize_t ret = eq_read(fid, type, buf, len, flags);
		uint64_t now = sched_now();
		uint64_t due = atomic_load(&eq->joins) ? sched_backoff(now, start, PAUSE_IN_JOIN) :
							 now + PAUSE_OTHERWISE;

		if (ret != -FI_EAGAIN || now >= deadline)
			return ret;
		sched_fd_wait(eq->fd, MIN(due, deadline) - now);
	}
}

static const char *eq_strerror(struct fid_eq *fid, int prov_errno, const void *err_data, char *buf,
			       size_t len)
{
	(void)fid;
	(void)err_data;
	if (!buf || !len)
		return fi_strerror(prov_errno);
	snprintf(buf, len, "%s", fi_strerror(prov_errno));
	return buf;
}

int sched_eq_trywait(struct sched_eq *eq)
{
	/* Nothing would make the descriptor readable for a join that only reading advances. */
	return atomic_load(&eq->joins) || sched_fd_wait(eq->fd, 0) ? -FI_EAGAIN : 0;
}

static int eq_control(struct fid *fid, int command, void *arg)
{
	if (command == FI_GETWAIT)
		*(int *)arg = sched_eq_of(fid)->fd;
	else if (command == FI_GETWAITOBJ)
		*(enum fi_wait_obj *)arg = FI_WAIT_FD;
	else
		return -FI_ENOSYS;
	return 0;
}

static int eq_close(struct fid *fid)
{
	struct sched_eq *eq = sched_eq_of(fid);

	if (atomic_load(&eq->users))
		return sched_refuse_close("EQ", atomic_load(&eq->users));
	sched_list_for_each_safe (at, &eq->events)
		free(container_of(at, struct event, entry));
	sched_fd_close(eq->fd);
	pthread_mutex_destroy(&eq->lock);
	pthread_mutex_destroy(&eq->joiners_lock);
	atomic_fetch_sub(&eq->fabric->users, 1);
	free(eq);
	return 0;
}

static struct fi_ops eq_fid_ops = SCHED_FID_OPS(eq_close, SCHED_NOSYS, eq_control);

static struct fi_ops_eq eq_ops = {
	.size = sizeof(struct fi_ops_eq),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = eq_write,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

struct sched_eq *sched_eq_of(struct fid *fid)
{
	return fid && fid->ops == &eq_fid_ops ? container_of(fid, struct sched_eq, fid.fid) : NULL;
}

int sched_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **out,
		  void *context)
{
	struct sched_eq *eq;

	if (attr && !sched_wait_kind_is_supported(attr->wait_obj))
		return -FI_ENOSYS;
	eq = calloc(1, sizeof(*eq));
	if (!eq)
		return -FI_ENOMEM;
	eq->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (eq->fd < 0) {
		free(eq);
		return sched_refuse(FI_LOG_EQ, errno, "eventfd: %s", strerror(errno));
	}
	eq->fid.fid = (struct fid){ FI_CLASS_EQ, context, &eq_fid_ops };
	eq->fid.ops = &eq_ops;
	eq->fabric = container_of(fabric, struct sched_fabric, fid);
	pthread_mutex_init(&eq->lock, NULL);
	sched_list_init(&eq->events);
	pthread_mutex_init(&eq->joiners_lock, NULL);
	sched_list_init(&eq->joiners);
	atomic_fetch_add(&eq->fabric->users, 1);
	*out = &eq->fid;
	return 0;
}
