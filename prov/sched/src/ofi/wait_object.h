/* The descriptor of a CQ or counter that was opened with FI_WAIT_FD. */
#ifndef SCHED_WAIT_OBJECT_H
#define SCHED_WAIT_OBJECT_H

#include <sys/eventfd.h>

#include "ofi/objects.h"

struct sched_wait_object {
	bool armed; /* so that it costs a system call for each sleep, not for each completion */
	enum fi_wait_obj kind;
	int event_fd;
	/* With no progress thread, the user must wake for the engine's descriptors too. */
	int epoll_fd;
	struct sched_list entry;
};

/* Logs the reason if it is not. */
bool sched_wait_kind_is_supported(enum fi_wait_obj kind);

/* Both take the lock themselves, and count the owner as a user of the domain. */
int sched_wait_object_open(struct sched_wait_object *wait, struct sched_domain *domain,
			   enum fi_wait_obj kind);
/* Refuses while the owner has users of its own. */
int sched_wait_object_close(struct sched_wait_object *wait, struct sched_domain *domain,
			    const char *owner, const unsigned int *users);

int sched_wait_object_control(struct sched_wait_object *wait, int command, void *arg);

/* The first half of fi_trywait: the owner then checks that it has no news. */
int sched_wait_object_arm(struct sched_wait_object *wait, struct sched_domain *domain);

static inline void sched_wait_object_signal(struct sched_wait_object *wait)
{
	if (sched_unlikely(wait->armed)) {
		wait->armed = false;
		eventfd_write(wait->event_fd, 1);
	}
}

#endif
