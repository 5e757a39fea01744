/* One RDM endpoint for each rank of a job, with or without schedules. */
#ifndef LAUNCH_FABRIC_H
#define LAUNCH_FABRIC_H

#include <rdma/fi_sched.h>

#include "launch.h"

#define LAUNCH_FI_VERSION FI_VERSION(1, 17)

struct launch_fabric_attr {
	/*
	 * NULL lets libfabric choose.  With FI_SCHEDULE in hints->caps, "sockets"
	 * and "sockets;ofi_sched" are alike; without it, "sockets" is the bare core.
	 */
	const char *provider;
	/* The local address.  NULL is loopback, or libfabric's choice if the job spans hosts. */
	const char *node;
	struct fi_info *hints;
	struct fi_av_attr av;
	struct fi_cq_attr cq;
	uint64_t cq_flags; /* of fi_ep_bind */
};

struct launch_fabric {
	struct launch_job *job;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	fi_addr_t *addr; /* by rank, this one included */
};

/*
 * Every call that returns int gives 0, or a negative FI_E* code after a message
 * on stderr.  -FI_ENODATA means that no provider matched.
 */

/*
 * Defaults that the caller may then adjust: an RDM endpoint with these caps, mode
 * FI_CONTEXT, an FI_AV_TABLE, and one tagged-format FI_WAIT_UNSPEC CQ for both directions.
 * This is a libfabric call: set the rank's environment first.
 */
int launch_fabric_attr_init(struct launch_fabric_attr *attr, const char *provider, uint64_t caps);
void launch_fabric_attr_free(struct launch_fabric_attr *attr);

/* Just the fi_getinfo of launch_fabric_create, with no message.  It calls no other rank. */
int launch_fabric_getinfo(const struct launch_fabric_attr *attr, struct fi_info **info);

/*
 * Opens everything and binds the AV and the CQ, but leaves the endpoint disabled,
 * for counters and options.  It calls no other rank, and a failure leaves nothing open.
 */
int launch_fabric_create(struct launch_job *job, const struct launch_fabric_attr *attr,
			 struct launch_fabric *fab);

/* Collective: enables the endpoint, and inserts every rank's address in rank order. */
int launch_fabric_connect(struct launch_fabric *fab);

/* Collective: create, then connect.  A failure leaves nothing open. */
int launch_fabric_open(struct launch_job *job, const struct launch_fabric_attr *attr,
		       struct launch_fabric *fab);

/*
 * Closes each member that is not NULL, and clears it.  It calls no other rank:
 * meet at a barrier first if peers still need this endpoint.
 */
int launch_fabric_close(struct launch_fabric *fab);

/* Passes on the result of a libfabric call, and reports it if it is negative. */
int launch_check(const struct launch_job *job, const char *call, ssize_t ret);

static inline void launch_must(const struct launch_job *job, const char *call, ssize_t ret)
{
	if (ret < 0) {
		launch_check(job, call, ret);
		launch_abort(job);
	}
}

/* For a program that cannot go on if this libfabric call fails. */
#define LAUNCH_MUST(job, call) launch_must(job, #call, call)

#endif /* LAUNCH_FABRIC_H */
