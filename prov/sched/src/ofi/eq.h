/* The event queue: the user's own events, joins, and those of an AV opened with FI_EVENT. */
#ifndef SCHED_EQ_H
#define SCHED_EQ_H

#include "ofi/objects.h"

/* It belongs to the fabric, so it has a lock of its own, which is taken after an engine's. */
struct sched_eq {
	struct fid_eq fid;
	struct sched_fabric *fabric;
	pthread_mutex_t lock;
	struct sched_list events;
	int fd; /* readable while there are events */
	atomic_uint users;
};

int sched_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **out,
		  void *context);
/* NULL unless the fid is one of our EQs. */
struct sched_eq *sched_eq_of(struct fid *fid);
int sched_eq_trywait(struct sched_eq *eq);

/* An error if err is positive. */
int sched_eq_report(struct sched_eq *eq, uint32_t event, const struct fi_eq_entry *entry, int err);

#endif
