/*
 * The socket for FI_COLLECTIVE, which is built on top of this provider's public
 * interface: the calls that it takes over, and the little that it cannot do
 * through that interface.
 */
#ifndef SCHED_ADDON_H
#define SCHED_ADDON_H

#include <stdbool.h>

#include <rdma/fi_collective.h>
#include <rdma/fi_sched.h>

/* Each is called with no lock held. */
struct sched_addon {
	__typeof__(fi_av_set) *av_set;
	__typeof__(fi_query_collective) *query;
	__typeof__(fi_join) *join;
	struct fi_ops_collective *ops;
	/* For an endpoint with FI_COLLECTIVE.  `finish` closes the add-on's schedules, or fails. */
	int (*open)(struct fid_ep *ep, void **state);
	int (*finish)(void *state);
	void (*free)(void *state);
};

/* The entry file fills it in. */
extern struct sched_addon sched_addon;

/* Address vectors */

/* Keeps the AV from closing, or with -1 lets go. */
void sched_addon_hold_av(struct fid_av *fid, int change);
/* The lowest address of the AV from `from` on, or FI_ADDR_NOTAVAIL. */
fi_addr_t sched_addon_next_addr(struct fid_av *fid, fi_addr_t from);

/* Endpoints */

/* NULL if the endpoint lacks FI_COLLECTIVE. */
void *sched_addon_state(struct fid_ep *ep);
bool sched_addon_uses_shm(struct fid_ep *ep);
/* Refuses an endpoint that is not enabled, has no EQ, or is bound to another AV. */
int sched_addon_check_join(struct fid_ep *fid, struct fid_av *av);
/* The endpoint's default flags for transmitting. */
uint64_t sched_addon_op_flags(struct fid_ep *fid);
/* Makes progress for up to a millisecond. */
void sched_addon_drive(struct fid_ep *fid);

/* Hashes that every process computes alike. */
struct sched_identity {
	uint64_t name;
	uint64_t host;
	bool is_self;
};

int sched_addon_identify(struct fid_ep *fid, fi_addr_t addr, struct sched_identity *identity);

/* Runs */

#define SCHED_UNREPORTED (-1)

/* How a run is reported, instead of the objects bound to its schedule. */
struct sched_outcome {
	struct fid *joined; /* for FI_JOIN_COMPLETE on the EQ; NULL for a transmit completion */
	void *context;
	uint64_t flags; /* FI_COMPLETION, where completions are selective */
	/*
	 * Called under the provider's lock, so it must not call the provider.  It gets 0 or
	 * a positive error, and returns the one to report, or SCHED_UNREPORTED.
	 */
	int (*ended)(struct sched_outcome *outcome, int err);
};

/* As fi_sched_run_offset.  The outcome is in use until its function is called. */
int sched_addon_run(struct fid_sched *fid, uint64_t tag_offset, struct sched_outcome *outcome);

#endif
