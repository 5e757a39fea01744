/* An endpoint's schedules for collectives: those that run, and a bounded cache of the rest. */
#include <stdlib.h>

#include "base/clock.h"
#include "coll/coll.h"

#define MOST_IDLE 64
#define FINISH_LIMIT (5 * SCHED_SECOND)

struct coll_run *coll_run_create(struct coll_mc *mc, size_t staging)
{
	struct coll_run *run = staging < PTRDIFF_MAX ? malloc(sizeof(*run) + staging) : NULL;

	if (!run)
		return NULL;
	*run = (struct coll_run){ .mc = mc, .cached.footprint = sizeof(*run) + staging };
	mc->users++;
	return run;
}

void coll_run_free(struct coll_run *run)
{
	reuse_close(&run->cached.reusable);
	coll_mc_release(run->mc);
	free(run);
}

static void free_evicted(struct cached_plan *entry)
{
	coll_run_free(container_of(entry, struct coll_run, cached));
}

void coll_run_ended(struct coll_run *run)
{
	struct coll_ep *ep = run->mc->ep;

	run->next_ended = atomic_load(&ep->ended);
	while (!atomic_compare_exchange_weak(&ep->ended, &run->next_ended, run))
		;
}

static void collect_ended(struct coll_ep *ep)
{
	for (struct coll_run *run = atomic_exchange(&ep->ended, NULL), *next; run; run = next) {
		next = run->next_ended;
		sched_list_remove(&run->entry);
		if (run->outcome.joined || atomic_load(&run->mc->closed))
			coll_run_free(run);
		else
			cache_put(&ep->cache, &run->cached);
	}
}

struct coll_ep *coll_ep_lock(struct fid_ep *fid)
{
	struct coll_ep *ep = sched_addon_state(fid);

	if (!ep) {
		sched_warn(FI_LOG_EP_DATA, "the endpoint was opened without FI_COLLECTIVE");
		return NULL;
	}
	pthread_mutex_lock(&ep->lock);
	collect_ended(ep);
	return ep;
}

/* The cache is cut only now, so that a call can reuse a schedule that alone is past the bound. */
void coll_ep_unlock(struct coll_ep *ep)
{
	cache_destroy(&ep->cache, cache_evict_excess(&ep->cache));
	pthread_mutex_unlock(&ep->lock);
}

int coll_run_start(struct coll_run *run, int ret, uint64_t tag)
{
	if (!ret)
		ret = sched_addon_run(fisched_plan_sched(run->cached.reusable.plan),
				      tag << FISCHED_COLL_TAG_BITS, &run->outcome);
	if (ret)
		coll_run_free(run);
	else
		sched_list_append(&run->mc->ep->running, &run->entry);
	return ret;
}

/* A join goes on, since a half-done one would leave messages for the next of those members. */
void coll_run_withdraw(struct coll_mc *mc)
{
	struct coll_ep *ep = mc->ep;

	sched_list_for_each (at, &ep->running) {
		struct coll_run *run = container_of(at, struct coll_run, entry);

		if (run->mc == mc && !run->outcome.joined)
			fi_sched_cancel(fisched_plan_sched(run->cached.reusable.plan));
	}
	collect_ended(ep);
	cache_destroy(&ep->cache, cache_evict_group(&ep->cache, &mc->group));
}

int coll_ep_open(struct fid_ep *fid, void **state)
{
	struct coll_ep *ep = calloc(1, sizeof(*ep));

	if (!ep || sched_hash_init(&ep->groups)) {
		free(ep);
		return -FI_ENOMEM;
	}
	pthread_mutex_init(&ep->lock, NULL);
	ep->fid = fid;
	sched_list_init(&ep->running);
	ep->cache.most_plans = MOST_IDLE;
	ep->cache.destroy = free_evicted;
	*state = ep;
	return 0;
}

static int end_runs(struct coll_ep *ep)
{
	uint64_t deadline = sched_now() + FINISH_LIMIT;

	sched_list_for_each (at, &ep->running)
		fi_sched_cancel(fisched_plan_sched(
			container_of(at, struct coll_run, entry)->cached.reusable.plan));
	for (collect_ended(ep); !sched_list_empty(&ep->running); collect_ended(ep)) {
		if (sched_now() > deadline)
			return sched_refuse_ctrl(
				FI_EBUSY,
				"a cancelled collective still waits for its peer to read");
		sched_addon_drive(ep->fid);
	}
	return 0;
}

int coll_ep_finish(void *state)
{
	struct coll_ep *ep = coll_ep_lock(((struct coll_ep *)state)->fid);
	int ret = ep->groups.count ? sched_refuse_ctrl(FI_EBUSY, "the endpoint has open groups") :
				     end_runs(ep);

	coll_ep_unlock(ep);
	return ret;
}

void coll_ep_free(void *state)
{
	struct coll_ep *ep = state;

	sched_hash_free(&ep->groups);
	pthread_mutex_destroy(&ep->lock);
	free(ep);
}
