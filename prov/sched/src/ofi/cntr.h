/* The counter. */
#ifndef SCHED_CNTR_H
#define SCHED_CNTR_H

#include "ofi/wait_object.h"

struct sched_cntr {
	struct fid_cntr fid;
	struct sched_domain *domain;
	uint64_t value;
	uint64_t errors;
	/* An error that comes in the background, before fi_cntr_wait, must end the wait too. */
	uint64_t errors_seen;
	bool changed; /* since the user last looked */
	struct sched_wait_object wait;
	unsigned int users;
};

int sched_cntr_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **out,
		    void *context);
/* NULL unless the fid is one of our counters. */
struct sched_cntr *sched_cntr_of(struct fid *fid);
int sched_cntr_trywait(struct sched_cntr *cntr);

/* The caller signals the engine. */
static inline void sched_cntr_count(struct sched_cntr *cntr, int err)
{
	if (err)
		cntr->errors++;
	else
		cntr->value++;
	cntr->changed = true;
	sched_wait_object_signal(&cntr->wait);
}

#endif
