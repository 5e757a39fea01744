/*
 * Sleeping until the core has news.
 *
 * Each epoll around a socket delays every packet.  So where the core can list its
 * own descriptors we do not ask for FI_WAIT_FD, which would wrap them in one more,
 * and a core that is in use is in our poller only during a sleep.
 */
#include <fcntl.h>
#include <poll.h>

#include "link/core/core.h"

#define SETTLE_MS 2
#define SETTLE_ROUNDS 1000

int sched_core_open_cq(struct sched_core *core, struct fid_domain *domain)
{
	struct fi_cq_attr attr = { .format = FI_CQ_FORMAT_DATA, .wait_obj = core->type->wait_obj };
	int ret;

	if (core->type->needs_wait_set) {
		ret = fi_wait_open(core->domain->fabric,
				   &(struct fi_wait_attr){ .wait_obj = core->type->wait_obj },
				   &core->wait_set);

		if (ret)
			return ret;
		attr.wait_obj = FI_WAIT_SET;
		attr.wait_set = core->wait_set;
	}
	core->link.is_blind = core->type->wait_obj == FI_WAIT_NONE;
	ret = fi_cq_open(domain, &attr, &core->cq, NULL);
	if (!ret || core->type->uses_tcp)
		return ret;
	/* No attribute tells whether a core has a descriptor. */
	core->link.is_blind = true;
	attr = (struct fi_cq_attr){ .format = FI_CQ_FORMAT_DATA, .wait_obj = FI_WAIT_NONE };
	return fi_cq_open(domain, &attr, &core->cq, NULL);
}

bool sched_core_may_sleep(struct sched_core *core)
{
	struct fid *cq = &core->cq->fid;

	if (core->wait_set)
		return fi_wait(core->wait_set, 0) == -FI_ETIMEDOUT;
	return !fi_trywait(core->domain->fabric, &cq, 1);
}

int sched_core_watch(struct sched_core *core, bool on)
{
	int ret = 0;

	while (on && !ret && core->num_watched < core->num_watches) {
		ret = sched_poller_add(core->link.links->poller,
				       &core->watches[core->num_watched].watch);
		core->num_watched += !ret;
	}
	while (!on && core->num_watched)
		sched_poller_remove(core->link.links->poller,
				    &core->watches[--core->num_watched].watch);
	return ret;
}

static void core_readable(struct sched_watch *watch)
{
	struct sched_core *core = container_of(watch, struct sched_core_watch, watch)->core;

	/* Otherwise an old completion would keep an unused core active. */
	if (!core->link.in_use)
		sched_core_may_sleep(core);
	core->link.active = true;
	core->events++;
}

/* A duplicate, because the endpoints of a domain share the core's epoll, and our poller too. */
static int keep_descriptor(struct sched_core *core, int fd)
{
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	core->watches[core->num_watches++] =
		(struct sched_core_watch){ { fd, core_readable }, core };
	return 0;
}

/* The first descriptor is readable while the list is out of date, which only a real wait mends. */
static int list_descriptors(struct sched_core *core, struct fid *fid)
{
	struct pollfd fds[1 + SCHED_CORE_WATCHES];
	struct fi_wait_pollfd list = { .fd = fds };
	int ret;

	for (int round = 0;; round++) {
		list.nfds = sizeof(fds) / sizeof(*fds);
		ret = fi_control(fid, FI_GETWAIT, &list);
		if (ret || !list.nfds || !poll(fds, 1, 0))
			break;
		if (round == SETTLE_ROUNDS)
			return -FI_ETIMEDOUT;
		if (core->wait_set)
			fi_wait(core->wait_set, SETTLE_MS);
		else
			fi_cq_sread(core->cq, &(struct fi_cq_data_entry){ 0 }, 0, NULL, SETTLE_MS);
	}
	for (size_t i = 1; !ret && i < list.nfds; i++)
		ret = keep_descriptor(core, fds[i].fd);
	return ret;
}

int sched_core_watches_open(struct sched_core *core)
{
	struct fid *fid = core->wait_set ? &core->wait_set->fid : &core->cq->fid;
	int ret = 0;
	int fd;

	if (core->link.is_blind)
		return 0;
	if (core->type->wait_obj == FI_WAIT_POLLFD) {
		ret = list_descriptors(core, fid);
	} else {
		ret = fi_control(fid, FI_GETWAIT, &fd);
		core->link.is_blind = ret && !core->type->uses_tcp;
		if (core->link.is_blind)
			return 0;
		if (!ret)
			ret = keep_descriptor(core, fd);
	}
	return ret ? ret : sched_core_watch(core, true);
}

void sched_core_watches_close(struct sched_core *core)
{
	sched_core_watch(core, false);
	while (core->num_watches)
		sched_fd_close(core->watches[--core->num_watches].watch.fd);
}
