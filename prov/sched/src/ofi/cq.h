/* The completion queue. */
#ifndef SCHED_CQ_H
#define SCHED_CQ_H

#include "ofi/wait_object.h"

/*
 * An entry is the start of the operation that it reports, and is allocated with
 * it.  So completing cannot fail, and the queue cannot overrun.
 */
struct sched_event {
	struct sched_list queued;
	enum sched_op_pool pool;
	int err;
	struct fi_cq_tagged_entry entry;
	fi_addr_t source;
	size_t olen;
};

struct sched_run_event {
	struct sched_event event;
	struct fi_sched_error error;
};

struct sched_cq {
	struct fid_cq fid;
	struct sched_domain *domain;
	struct sched_list events;
	size_t entry_size;
	unsigned int undriven; /* reads since one made progress */
	struct sched_wait_object wait;
	unsigned int signals;
	bool signal_pending;
	unsigned int users;
	struct fi_sched_error last_error; /* lent to a reader that gave no room for it */
};

int sched_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **out,
		  void *context);
/* NULL unless the fid is one of our CQs. */
struct sched_cq *sched_cq_of(struct fid *fid);
int sched_cq_trywait(struct sched_cq *cq);

/* The event's other fields are the caller's to fill in.  NULL without memory. */
static inline void *sched_event_new(struct sched_domain *domain, enum sched_op_pool pool,
				    void *context, uint64_t flags)
{
	struct sched_event *event = sched_pool_get(&domain->pools[pool]);

	if (!event)
		return NULL;
	/* One by one, since the compiler would clear the whole with a slow string instruction. */
	event->pool = pool;
	event->err = 0;
	event->entry = (struct fi_cq_tagged_entry){ .op_context = context, .flags = flags };
	event->source = FI_ADDR_NOTAVAIL;
	event->olen = 0;
	return event;
}

static inline void sched_event_free(struct sched_domain *domain, struct sched_event *event)
{
	sched_pool_put(&domain->pools[event->pool], event);
}

/* Takes over the event.  The caller signals the engine. */
static inline void sched_cq_write(struct sched_cq *cq, struct sched_event *event)
{
	sched_list_append(&cq->events, &event->queued);
	sched_wait_object_signal(&cq->wait);
}

#endif
