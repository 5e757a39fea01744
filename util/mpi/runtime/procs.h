/*
 * Processes that have bootstrapped together, and what they told each other: those of
 * MPI_COMM_WORLD, or of a communicator that a session has made.  Each communicator has the table of
 * its parent.
 */
#ifndef LAYER_PROCS_H
#define LAYER_PROCS_H

#include "util/lib/coll/rules.h"
#include "util/lib/group/survey.h"
#include "util/mpi/runtime/endpoint.h"

/* What each one tells. */
struct proc_info {
	struct placement placement;
	sa_family_t family;	     /* of its addresses without a card */
	uint16_t card;		     /* a hash of its RDMA core, or 0 */
	uint32_t algorithms, tuning; /* hashes of FI_SCHED_COLL_ALGORITHM and of the tuning file */
	int world_rank;
	bool failed;
	bool has_bad_tuning;
	bool wants_report;
	bool time_only;
	bool may_call_from_thread;
	bool strict;
	bool over_tcp;
	bool needs_card; /* it has nothing else */
	bool has_rdma;
	bool has_gpu_buffers;
	bool survives_faults;
};

/* Every process in it has the same, but for the addresses. */
struct proc_table {
	unsigned int refs;
	MPI_Group group; /* MPI_GROUP_NULL in the world's, once that has ended */
	uint32_t size;
	int rank; /* of this process, and so not the same */
	struct survey survey;
	const char *declined; /* why all its collectives go to the MPI library, or NULL */
	bool failed;	      /* schedules did not start on some rank */
	bool strict;	      /* so it serves what it would leave to the library for speed */
	bool is_timed;	      /* for the report */
	bool uses_card;	      /* an RDMA core, which all have */
	bool only_on_hosts;   /* no collective between its hosts is served */
	bool checks_buffers;  /* each call, for memory of a GPU's */
	bool all_may_call_from_thread;
	bool *has_faster_network; /* by host: than the layer would use */
	/* By rank.  These two are NULL if each entry would be its own index, as in the world's. */
	fi_addr_t *addrs;
	int *world_ranks;
	struct fisched_location locations[];
};

/* With one reference, and no group yet.  NULL, with the cause set, without memory. */
struct proc_table *procs_allocate(uint32_t size, int rank);
void procs_hold(struct proc_table *procs);
void procs_release(struct proc_table *procs);

/* Fills in all but `failed`.  `offers` may be NULL. */
void procs_describe(struct proc_info *info, struct fi_info *offers,
		    const struct coll_settings *rules);

/* Whether any rank wants the report.  One that may lose ranks could hang in adding it up. */
bool procs_want_timing(const struct proc_info *infos, int size);

/* The lowest rank that failed or does not fit the others, or -1.  It sets the latter's cause. */
int procs_find_misfit(const struct proc_info *infos, int size);

/* What each one tells once its endpoint is open, followed by that one's name. */
struct proc_contact {
	uint16_t node, cache;
};

/* These fill in the table, in this order, and return an error class.  The contacts are used up. */
int procs_apply(struct proc_table *procs, const struct proc_info *infos);
int procs_add_contacts(struct proc_table *procs, char *contacts, size_t name_len);

static inline fi_addr_t procs_addr(const struct proc_table *procs, uint32_t rank)
{
	return procs->addrs ? procs->addrs[rank] : rank;
}

/* -1 if no process has that address. */
int procs_world_rank_of(const struct proc_table *procs, fi_addr_t addr);

/* The lowest rank on a host. */
int procs_leader_of(const struct proc_table *procs, uint32_t host);
/* The next one on this process's host, or -1. */
int procs_next_local(const struct proc_table *procs, int rank);
uint32_t procs_count_local(const struct proc_table *procs);

#endif
