/* The event queue: the user's own events, joins, and those of an AV opened with FI_EVENT. */
#ifndef SCHED_EQ_H
#define SCHED_EQ_H

#include "ofi/objects.h"

struct sched_ep;

/* It belongs to the fabric, so it has a lock of its own, which is taken after an engine's. */
struct sched_eq {
	struct fid_eq fid;
	struct sched_fabric *fabric;
	pthread_mutex_t lock;
	struct sched_list events;
	int fd; /* readable while there are events */
	atomic_uint users;

	/* Reading advances the joins of endpoints with no thread.  This is taken before an
	 * engine's. */
	pthread_mutex_t joiners_lock;
	struct sched_list joiners;
	atomic_uint joins; /* of theirs, that are under way */
};

int sched_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **out,
		  void *context);
/* NULL unless the fid is one of our EQs. */
struct sched_eq *sched_eq_of(struct fid *fid);
int sched_eq_trywait(struct sched_eq *eq);

/* Called with no lock held: before an endpoint with no thread starts a join, and before it closes.
 */
void sched_eq_add_joiner(struct sched_ep *ep);
void sched_eq_remove_joiner(struct sched_ep *ep);

/* An error if err is positive. */
int sched_eq_report(struct sched_eq *eq, uint32_t event, const struct fi_eq_entry *entry, int err);

#endif
