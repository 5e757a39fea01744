/* The core providers that an endpoint can run over.  The table is in core/quirks.c. */
#ifndef SCHED_CORES_H
#define SCHED_CORES_H

#include <stdbool.h>

#include <rdma/fi_domain.h>

struct sched_core_type {
	const char *name;
	uint64_t lacks;		/* capabilities that it may advertise, but does not have */
	const char *stands_for; /* the core under it, whose name it takes if that makes no offer */

	/* The rest is for the link. */
	enum fi_wait_obj wait_obj;
	unsigned int buffers;	/* receives to keep posted */
	bool receives_direct;	/* a cancel gets the buffer of a large tagged receive back */
	bool needs_wait_set;	/* only fi_wait makes its descriptor unreadable again */
	bool connects_in_send;	/* a send blocks while it makes a connection, for that direction */
	bool needs_open_window; /* it hangs if TCP's window closes in the middle of a header */
	/* Before this version of libfabric, it crashes if a connection ends during an RMA read. */
	uint32_t reads_are_safe_from;
	size_t payload_without_reads; /* it fetches a larger one with such a read */
};

/* Fastest first, and ended by one with no name. */
extern const struct sched_core_type sched_core_types[];

struct sched_core_domain {
	const struct sched_core_type *type;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
};

/* NULL if there is none of that name. */
const struct sched_core_type *sched_core_type_named(const char *name);

#endif
