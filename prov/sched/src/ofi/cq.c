#include "ofi/cq.h"

#include <stdio.h>
#include <sys/param.h>

/* A reader that always finds entries must still drive, or it could wait for ever on a peek. */
#define MOST_UNDRIVEN 4

static struct sched_cq *cq_of(struct fid_cq *fid)
{
	return container_of(fid, struct sched_cq, fid);
}

static struct sched_event *first(const struct sched_cq *cq)
{
	return sched_list_first_or_null(&cq->events, struct sched_event, queued);
}

static void pop(struct sched_cq *cq, struct sched_event *event)
{
	sched_list_remove(&event->queued);
	sched_event_free(cq->domain, event);
}

static inline ssize_t take_entries(struct sched_cq *cq, char *buf, size_t count, fi_addr_t *sources)
{
	size_t taken = 0;

	if (!first(cq))
		return -FI_EAGAIN;
	if (first(cq)->err)
		return -FI_EAVAIL;
	sched_list_for_each_safe (at, &cq->events) {
		struct sched_event *event = container_of(at, struct sched_event, queued);

		if (taken == count || event->err)
			break;
		/* Each format is the start of the next. */
		sched_copy(buf + taken * cq->entry_size, &event->entry, cq->entry_size);
		if (sources)
			sources[taken] = event->source;
		pop(cq, event);
		taken++;
	}
	return (ssize_t)taken;
}

static ssize_t cq_readfrom(struct fid_cq *fid, void *buf, size_t count, fi_addr_t *sources)
{
	struct sched_cq *cq = cq_of(fid);
	struct sched_engine *engine = &cq->domain->engine;
	ssize_t ret;

	sched_engine_lock(engine);
	if (!first(cq) || !count || ++cq->undriven == MOST_UNDRIVEN) {
		cq->undriven = 0;
		sched_engine_poll(engine);
	}
	ret = take_entries(cq, buf, count, sources);
	sched_engine_unlock(engine);
	return ret;
}

static SCHED_FLATTEN ssize_t cq_read(struct fid_cq *fid, void *buf, size_t count)
{
	return cq_readfrom(fid, buf, count, NULL);
}

static SCHED_FLATTEN ssize_t cq_sreadfrom(struct fid_cq *fid, void *buf, size_t count,
					  fi_addr_t *sources, const void *cond, int timeout)
{
	struct sched_waiter waiter = { .driver = SCHED_IN_WAIT_CALL, .timeout_ms = timeout };
	struct sched_cq *cq = cq_of(fid);
	struct sched_engine *engine = &cq->domain->engine;
	unsigned int signals;
	ssize_t ret;

	(void)cond;
	sched_engine_lock(engine);
	signals = cq->signals;
	while (!first(cq) && !cq->signal_pending && cq->signals == signals &&
	       sched_engine_await(engine, &waiter))
		;
	if (!first(cq))
		cq->signal_pending = false;
	ret = take_entries(cq, buf, count, sources);
	sched_engine_unlock(engine);
	return ret;
}

static ssize_t cq_sread(struct fid_cq *fid, void *buf, size_t count, const void *cond, int timeout)
{
	return cq_sreadfrom(fid, buf, count, NULL, cond, timeout);
}

static void give_err_data(struct sched_cq *cq, const struct sched_event *event,
			  struct fi_cq_err_entry *entry)
{
	bool has_size = cq->domain->fabric->fid.api_version >= FI_VERSION(1, 5);
	size_t size = event->pool == SCHED_POOL_RUNS ? sizeof(cq->last_error) : 0;

	if (size)
		cq->last_error = container_of(event, struct sched_run_event, event)->error;
	if (has_size && entry->err_data_size && entry->err_data) {
		size = MIN(size, entry->err_data_size);
		memcpy(entry->err_data, &cq->last_error, size);
	} else {
		entry->err_data = size ? &cq->last_error : NULL;
	}
	if (has_size)
		entry->err_data_size = size;
	/* Negative tells fi_cq_strerror that err_data is a whole struct fi_sched_error. */
	entry->prov_errno = size == sizeof(cq->last_error) ? -event->err : event->err;
}

static ssize_t cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct sched_cq *cq = cq_of(fid);
	struct sched_event *event;
	ssize_t ret = -FI_EAGAIN;

	(void)flags;
	sched_engine_lock(&cq->domain->engine);
	event = first(cq);
	if (event && event->err) {
		memcpy(entry, &event->entry, sizeof(event->entry));
		entry->olen = event->olen;
		entry->err = event->err;
		give_err_data(cq, event, entry);
		/* src_addr, which older headers lack. */
		if (cq->domain->fabric->fid.api_version >= FI_VERSION(1, 20))
			memcpy((char *)entry + offsetof(struct fi_cq_err_entry, err_data_size) +
				       sizeof(entry->err_data_size),
			       &event->source, sizeof(event->source));
		pop(cq, event);
		ret = 1;
	}
	sched_engine_unlock(&cq->domain->engine);
	return ret;
}

static const char *cq_strerror(struct fid_cq *fid, int prov_errno, const void *err_data, char *buf,
			       size_t len)
{
	const char *text = prov_errno < 0 && err_data ?
				   (const char *)err_data + offsetof(struct fi_sched_error, text) :
				   fi_strerror(abs(prov_errno));

	(void)fid;
	if (!buf || !len)
		return text;
	snprintf(buf, len, "%s", text);
	return buf;
}

static int cq_signal(struct fid_cq *fid)
{
	struct sched_cq *cq = cq_of(fid);

	sched_engine_lock(&cq->domain->engine);
	cq->signals++;
	cq->signal_pending = true;
	sched_wait_object_signal(&cq->wait);
	sched_engine_signal(&cq->domain->engine);
	sched_engine_unlock(&cq->domain->engine);
	return 0;
}

int sched_cq_trywait(struct sched_cq *cq)
{
	int ret;

	sched_engine_lock(&cq->domain->engine);
	ret = first(cq) ? -FI_EAGAIN : sched_wait_object_arm(&cq->wait, cq->domain);
	if (!ret && first(cq))
		ret = -FI_EAGAIN;
	sched_engine_unlock(&cq->domain->engine);
	return ret;
}

static int cq_control(struct fid *fid, int command, void *arg)
{
	return sched_wait_object_control(&sched_cq_of(fid)->wait, command, arg);
}

static int cq_close(struct fid *fid)
{
	struct sched_cq *cq = sched_cq_of(fid);
	int ret = sched_wait_object_close(&cq->wait, cq->domain, "CQ", &cq->users);

	if (ret)
		return ret;
	sched_list_for_each_safe (at, &cq->events)
		free(container_of(at, struct sched_event, queued));
	free(cq);
	return 0;
}

static struct fi_ops cq_fid_ops = SCHED_FID_OPS(cq_close, SCHED_NOSYS, cq_control);

static struct fi_ops_cq cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.read = cq_read,
	.readfrom = cq_readfrom,
	.readerr = cq_readerr,
	.sread = cq_sread,
	.sreadfrom = cq_sreadfrom,
	.signal = cq_signal,
	.strerror = cq_strerror,
};

struct sched_cq *sched_cq_of(struct fid *fid)
{
	return fid && fid->ops == &cq_fid_ops ? container_of(fid, struct sched_cq, fid.fid) : NULL;
}

int sched_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **out,
		  void *context)
{
	static const size_t entry_sizes[] = {
		[FI_CQ_FORMAT_UNSPEC] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
		[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
		[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
		[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
	};
	struct sched_cq *cq;
	int ret;

	if (!attr || attr->format > FI_CQ_FORMAT_TAGGED || attr->flags & ~FI_AFFINITY)
		return sched_refuse(FI_LOG_CQ, FI_EINVAL, "the CQ's format or flags are unknown");
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;
	cq->fid.fid = (struct fid){ FI_CLASS_CQ, context, &cq_fid_ops };
	cq->fid.ops = &cq_ops;
	cq->domain = sched_domain_of(domain);
	sched_list_init(&cq->events);
	cq->entry_size = entry_sizes[attr->format];
	ret = sched_wait_object_open(&cq->wait, cq->domain, attr->wait_obj);
	if (ret) {
		free(cq);
		return ret;
	}
	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	*out = &cq->fid;
	return 0;
}
