/* Blocking messages in a group's space, which only a schedule can reach. */
#ifndef GROUP_CHANNEL_H
#define GROUP_CHANNEL_H

#include <stdbool.h>

#include "util/lib/group/group.h"

/* Its owner fills in all but the plans.  Once it is open, it allocates nothing. */
struct channel {
	const struct group *group;
	/* Runs the schedule with the owner's tag offset, and waits.  Returns the run's error. */
	int (*run)(void *owner, struct fid_sched *sched);
	void *owner;		       /* also the context of the schedules */
	struct fisched_plan *plans[2]; /* of one receive, and of one send */
};

/* `completion` is the queue or counter that `run` waits on.  A close is due after a failure too. */
int channel_open(struct channel *channel, struct fid *completion);
void channel_close(struct channel *channel);

/* Sends or receives exactly len bytes.  The peer of a send is another rank. */
int channel_move(struct channel *channel, bool sends, uint32_t rank, void *data, size_t len);

#endif
