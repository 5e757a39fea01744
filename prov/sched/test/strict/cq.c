/* The completion queue, and waiting on it. */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "strict.h"

#define FIRST_RETRY_NS 20000
#define LAST_RETRY_NS 1000000

static ssize_t cq_read(struct fid_cq *fid, void *buf, size_t count)
{
	struct endpoint *ep = ((struct cq *)fid)->ep;
	struct fi_cq_data_entry *entries = buf;
	struct op *op, *next;
	size_t got = 0;

	if (!ep)
		return -FI_EAGAIN;
	strict_progress(ep);
	for (op = TAILQ_FIRST(&ep->done); op && !op->err && got < count; op = next) {
		next = TAILQ_NEXT(op, link);
		entries[got++] = op->entry;
		strict_retire(ep, &ep->done, op);
	}
	if (got)
		return got;
	return !op ? -FI_EAGAIN : op->err ? -FI_EAVAIL : 0;
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *error, uint64_t flags)
{
	struct endpoint *ep = ((struct cq *)fid)->ep;
	struct op *op = ep ? TAILQ_FIRST(&ep->done) : NULL;

	(void)flags;
	if (!op || !op->err)
		return -FI_EAGAIN;
	/* Field by field, since the caller's structure may be older and shorter than ours. */
	memcpy(error, &op->entry, sizeof(op->entry));
	error->tag = error->err_data_size = 0;
	error->olen = op->overflow;
	error->err = error->prov_errno = op->err;
	strict_retire(ep, &ep->done, op);
	return 1;
}

static bool may_sleep(struct cq *cq)
{
	struct itimerspec retry = { 0 };
	struct endpoint *ep = cq->ep;
	char rings[64];

	REQUIRE(cq->fid.fid.fclass == FI_CLASS_CQ && cq->wait_fd >= 0,
		"fi_trywait needs a wait object");
	if (!ep)
		return true;
	for (struct op *op = TAILQ_FIRST(&ep->sends); op; op = TAILQ_NEXT(op, link)) {
		if (!op->has_stalled)
			return false;
		/* Nobody says when a peer becomes ready, or dies. */
		op->retry_ns = MIN(2 * op->retry_ns + FIRST_RETRY_NS, LAST_RETRY_NS);
		if (!retry.it_value.tv_nsec || op->retry_ns < retry.it_value.tv_nsec)
			retry.it_value.tv_nsec = op->retry_ns;
	}
	timerfd_settime(cq->timer, 0, &retry, NULL);
	while (read(cq->bell[0], rings, sizeof(rings)) == sizeof(rings))
		;
	ep->port->armed = ++cq->armings;
	return TAILQ_EMPTY(&ep->done) && !strict_next_arrival(ep);
}

int strict_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	(void)fabric;
	for (int i = 0; i < count; i++) {
		if (!may_sleep((struct cq *)fids[i]))
			return -FI_EAGAIN;
	}
	return 0;
}

static int cq_control(struct fid *fid, int command, void *arg)
{
	struct cq *cq = (struct cq *)fid;

	if (command != FI_GETWAIT)
		return -FI_ENOSYS;
	if (cq->wait_fd < 0)
		return -FI_ENODATA;
	*(int *)arg = cq->wait_fd;
	return 0;
}

static int cq_close(struct fid *fid)
{
	struct cq *cq = (struct cq *)fid;

	REQUIRE(!cq->ep, "a CQ closes after its endpoint");
	if (cq->wait_fd >= 0) {
		close(cq->wait_fd);
		close(cq->timer);
		close(cq->bell[0]);
		close(cq->bell[1]);
	}
	cq->domain->users--;
	free(cq);
	return 0;
}

int strict_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **out,
		   void *context)
{
	static struct fi_ops fid_ops =
		FID_OPS(.close = cq_close, .bind = NOSYS, .control = cq_control);
	static struct fi_ops_cq ops = { .size = sizeof(ops),
					.read = cq_read,
					.readfrom = NOSYS,
					.readerr = cq_readerr,
					.sread = NOSYS,
					.signal = NOSYS };
	bool waits = attr->wait_obj == FI_WAIT_FD || attr->wait_obj == FI_WAIT_UNSPEC;
	struct epoll_event event = { .events = EPOLLIN };
	struct cq *cq;

	if (attr->format != FI_CQ_FORMAT_DATA ||
	    (attr->wait_obj != FI_WAIT_NONE && !(waits && strict.has_wait_fd)))
		return -FI_ENOSYS;
	cq = strict_alloc(sizeof(*cq));
	cq->fid = (struct fid_cq){ { FI_CLASS_CQ, context, &fid_ops }, &ops };
	cq->domain = (struct domain *)domain;
	cq->domain->users++;
	cq->wait_fd = -1;
	if (waits) {
		cq->wait_fd = epoll_create1(EPOLL_CLOEXEC);
		cq->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
		REQUIRE(!pipe2(cq->bell, O_NONBLOCK | O_CLOEXEC) &&
				!epoll_ctl(cq->wait_fd, EPOLL_CTL_ADD, cq->bell[0], &event) &&
				!epoll_ctl(cq->wait_fd, EPOLL_CTL_ADD, cq->timer, &event),
			"out of file descriptors");
	}
	*out = &cq->fid;
	return 0;
}
