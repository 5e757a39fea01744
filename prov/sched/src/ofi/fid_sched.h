/* The fid_sched: a schedule of the engine, and the objects that hear of its runs. */
#ifndef SCHED_FID_SCHED_H
#define SCHED_FID_SCHED_H

#include "engine/schedule.h"
#include "ofi/ep.h"

struct sched {
	struct fid_sched fid;
	struct sched_ep *ep;
	struct sched_cntr *cntr;
	struct sched_cq *cq;
	struct sched_run_event *event; /* for the current run, or else the next */
	bool is_tried;		       /* inside a call with FI_SCHED_RUN_TRY */
	struct sched_schedule schedule;
	struct sched_outcome *outcome; /* of the current run, if the add-on started it */
};

/* Hands the run's event to the CQ, with the schedule's error if it has one. */
static inline void sched_write_run_event(struct sched *sched, struct sched_cq *cq)
{
	const struct fi_sched_error *error = &sched->schedule.error;

	if (sched_unlikely(error->err)) {
		sched->event->error = *error;
		sched->event->event.err = error->err;
		sched->event->event.entry.tag = error->tag;
		sched->event->event.source = error->peer;
	}
	sched_cq_write(cq, &sched->event->event);
	sched->event = NULL;
}

static inline void sched_drop_run_event(struct sched *sched)
{
	sched_event_free(sched->ep->domain, &sched->event->event);
	sched->event = NULL;
}

#endif
