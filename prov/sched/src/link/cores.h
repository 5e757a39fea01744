/* The core providers that an endpoint can run over.  What is known of some is in core/quirks.c. */
#ifndef SCHED_CORES_H
#define SCHED_CORES_H

#include <stdbool.h>

#include <rdma/fi_domain.h>

#include "base/hash.h"
#include "link/address.h"

/* What a card must offer for large messages. */
#define SCHED_CORE_READS (FI_RMA | FI_READ | FI_REMOTE_READ)

struct sched_core_type {
	const char *name;
	uint64_t lacks;	    /* capabilities that it may advertise, but does not have */
	int unwanted_modes; /* of registration, which it can do without */
	bool is_by_name;    /* it is offered only to a program that names it */

	/* The rest is for the link. */
	bool uses_tcp;	       /* so any memory can be lent to it, and its sockets can be reached */
	bool receives_direct;  /* a cancel gets the buffer of a large tagged receive back */
	bool needs_wait_set;   /* only fi_wait makes its descriptor unreadable again */
	bool connects_in_send; /* a send blocks while it makes a connection, for that direction */
	bool needs_open_window; /* it hangs if TCP's window closes in the middle of a header */
	bool needs_linger;	/* it crashes if a connection ends right behind its last message */
	bool caches_regions;	/* closing one does not keep the card from its memory */
	bool breaks_at_error;	/* a failed read ends the connection, and frames go with it */
	enum fi_wait_obj wait_obj;
	unsigned int buffers; /* receives to keep posted over TCP */
	/* Before this version of libfabric, it crashes if a connection ends during an RMA read. */
	uint32_t reads_are_safe_from;
	size_t payload_without_reads; /* it fetches a larger one with such a read */
	uint64_t exact_key_flags; /* without them a key is a cached one: wider, and for longer */
};

/* Those that use TCP, fastest first, and ended by one with no name. */
extern const struct sched_core_type sched_tcp_cores[];

/* Any core has a type.  NULL only for one that is a poorer way to use one of sched_tcp_cores. */
const struct sched_core_type *sched_core_type_named(const char *name);

/* A core that has to pin memory drives a card, which moves data with no help from a CPU. */
static inline bool sched_core_is_rdma(const struct sched_core_type *type,
				      const struct fi_info *core_info)
{
	return !type->uses_tcp &&
	       core_info->domain_attr->mr_mode & (FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_ENDPOINT);
}

struct sched_core_domain {
	const struct sched_core_type *type;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct sched_hash regions; /* the program's, by descriptor */
};

/* The address of one of the core's endpoints. */
int sched_core_get_name(const struct sched_core_domain *core, struct fid_ep *ep,
			struct sched_address *name);

#endif
