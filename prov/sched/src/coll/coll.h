/* libfabric's FI_COLLECTIVE, on schedules that libfisched builds. */
#ifndef SCHED_COLL_H
#define SCHED_COLL_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/log.h"
#include "ofi/addon.h"
#include "ofi/objects.h"
#include "util/lib/group/cache.h"
#include "util/lib/group/survey.h"

/* Joins match in the first of the reserved spaces, and each group in one of the others. */
#define COLL_FIRST_SPACE 0xc0110000U
#define COLL_SPACES 0x10000U

/* Collective addresses have one of these bits, which no address of an AV has. */
#define COLL_GROUP_ADDR (1ULL << 62)
#define COLL_SET_ADDR (1ULL << 61)

#define COLL_KINDS (FI_GATHER + 1)

extern const struct sched_addon sched_collectives;

/*
 * What an endpoint has for collectives.  `lock` guards it, its groups and its runs,
 * and is taken before the provider's.  Under that one, runs only join `ended`.
 */
struct coll_ep {
	pthread_mutex_t lock;
	struct fid_ep *fid;
	struct sched_hash groups; /* the open ones, by address */
	uint64_t joins;
	struct sched_list running;
	_Atomic(struct coll_run *) ended; /* a stack of those in `running` that have ended */
	struct plan_cache cache;
};

/* Who is in a set, in order, and which collectives it is for. */
struct coll_members {
	fi_addr_t *addrs;
	uint32_t count;
	uint64_t allowed; /* FI_BARRIER_SET and so on */
};

/* What each member tells the others when they join. */
struct coll_join_info {
	uint64_t order; /* a hash of the members in order */
	uint64_t rules; /* a hash of the settings that choose algorithms */
	uint64_t nonce;
	uint64_t rank;
	struct placement placement;
};

struct coll_mc {
	struct fid_mc fid;
	struct coll_ep *ep;
	struct sched_hash_node by_addr;
	unsigned int users; /* the program until it closes the group, and each run */
	atomic_bool closed;
	atomic_int status; /* of the join: 0, -FI_EAGAIN while it runs, or why it failed */
	struct coll_members members;
	/* Its rank is FISCHED_ANY_RANK outside the set.  The first collective completes it. */
	struct group group;
	struct fisched_layout *layout;
	uint64_t membership;		  /* a hash of the members in any order */
	struct coll_join_info mine, *all; /* `all` lives until the layout is made */
	uint64_t next_tag;
};

/* The variants of a plan.  Where the caller's buffer cannot serve, it uses one of its own. */
#define COLL_STAGED_INPUT (1U << 0)
#define COLL_STAGED_OUTPUT (1U << 1)
#define COLL_IN_PLACE (1U << 2)

/* A schedule, and the collective or join that it runs or ran last. */
struct coll_run {
	struct sched_list entry; /* in `running` */
	struct coll_run *next_ended;
	struct coll_mc *mc;
	struct cached_plan cached; /* a join has only the plan */
	struct sched_outcome outcome;
	struct sched_buffer result;	      /* gets the staged output */
	_Alignas(max_align_t) char staging[]; /* the output, then the input */
};

/* Sets: av_set.c */

int coll_set_open(struct fid_av *av, struct fi_av_set_attr *attr, struct fid_av_set **out,
		  void *context);
/* Gives the set's AV, and members whose array the caller frees. */
int coll_set_copy(const struct fid_av_set *fid, struct fid_av **av, struct coll_members *members);

/* Groups: group.c */

int coll_join(struct fid_ep *fid, const void *addr, uint64_t flags, struct fid_mc **out,
	      void *context);
/* Under the lock.  Refuses a group on which no collective can start. */
int coll_mc_get(struct coll_ep *ep, fi_addr_t addr, struct coll_mc **out);
void coll_mc_release(struct coll_mc *mc);

/* Runs and their cache: run.c.  Those that take a run or a group are under the lock. */

int coll_ep_open(struct fid_ep *fid, void **state);
int coll_ep_finish(void *state);
void coll_ep_free(void *state);
/* NULL, and logged, if the endpoint lacks FI_COLLECTIVE. */
struct coll_ep *coll_ep_lock(struct fid_ep *fid);
void coll_ep_unlock(struct coll_ep *ep);

/* With no plan yet.  NULL without memory. */
struct coll_run *coll_run_create(struct coll_mc *mc, size_t staging);
void coll_run_free(struct coll_run *run);
/* Starts the run, or frees it if that fails or if `ret`, from giving it memory, is not 0. */
int coll_run_start(struct coll_run *run, int ret, uint64_t tag);
/* Under the provider's lock, as the last thing that touches the run there. */
void coll_run_ended(struct coll_run *run);
/* Cancels the group's collectives, and frees its cached schedules. */
void coll_run_withdraw(struct coll_mc *mc);

/* Collectives: start.c */

/* The arguments of any call. */
struct coll_args {
	struct fi_msg_collective msg;
	const struct fi_ioc *resultv;
	size_t result_count;
	bool counts_blocks; /* a vector's count is that of one member's block, not of them all */
	uint64_t flags;
};

ssize_t coll_start(struct fid_ep *fid, const struct coll_args *call);
int coll_query(struct fid_domain *domain, enum fi_collective_op coll,
	       struct fi_collective_attr *attr, uint64_t flags);

#endif
