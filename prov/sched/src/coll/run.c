/* An endpoint's schedules for collectives: those that run, and a bounded cache of the rest. */
#include <stdlib.h>

#include "base/clock.h"
#include "coll/coll.h"

#define MOST_IDLE 64
#define MOST_IDLE_BYTES ((size_t)64 << 20)
#define FINISH_LIMIT (5 * SCHED_SECOND)

static void free_run(struct coll_run *run)
{
	fisched_plan_close(run->plan);
	coll_group_release(run->key.group);
	free(run);
}

static struct coll_run *uncache(struct coll_ep *ep, struct sched_list *at)
{
	struct coll_run *run = container_of(at, struct coll_run, entry);

	sched_list_remove(at);
	ep->num_idle--;
	ep->idle_bytes -= run->bytes;
	return run;
}

void coll_run_ended(struct coll_run *run)
{
	struct coll_ep *ep = run->key.group->ep;

	run->next_ended = atomic_load(&ep->ended);
	while (!atomic_compare_exchange_weak(&ep->ended, &run->next_ended, run))
		;
}

static void collect_ended(struct coll_ep *ep)
{
	for (struct coll_run *run = atomic_exchange(&ep->ended, NULL), *next; run; run = next) {
		next = run->next_ended;
		sched_list_remove(&run->entry);
		if (run->outcome.joined || atomic_load(&run->key.group->closed)) {
			free_run(run);
			continue;
		}
		sched_list_append(&ep->idle, &run->entry);
		ep->num_idle++;
		ep->idle_bytes += run->bytes;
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
	sched_list_for_each_safe (at, &ep->idle) {
		if (ep->num_idle <= MOST_IDLE && ep->idle_bytes <= MOST_IDLE_BYTES)
			break;
		free_run(uncache(ep, at));
	}
	pthread_mutex_unlock(&ep->lock);
}

struct coll_run *coll_run_reuse(const struct coll_key *key)
{
	struct coll_ep *ep = key->group->ep;

	for (struct sched_list *at = ep->idle.prev; at != &ep->idle; at = at->prev) {
		if (!memcmp(&container_of(at, struct coll_run, entry)->key, key, sizeof(*key)))
			return uncache(ep, at);
	}
	return NULL;
}

int coll_run_create(const struct coll_key *key, struct fisched_graph *graph, const fi_addr_t *addrs,
		    uint32_t space, size_t staging, struct coll_run **out)
{
	struct coll_group *group = key->group;
	struct fisched_plan_attr attr = { .ep = group->ep->fid,
					  .addrs = addrs,
					  .num_ranks = group->members.count,
					  .context = &group->mc };
	struct coll_run *run = staging < PTRDIFF_MAX ? malloc(sizeof(*run) + staging) : NULL;
	int ret = -FI_ENOMEM;

	if (run) {
		*run = (struct coll_run){ .key = *key };
		ret = fisched_plan_create(graph, &attr, NULL, 0, &run->plan);
	}
	fisched_graph_free(graph);
	if (ret) {
		free(run);
		return ret;
	}
	group->users++;
	run->bytes = sizeof(*run) + staging + fisched_plan_footprint(run->plan);
	fi_sched_set_space(fisched_plan_sched(run->plan), space);
	*out = run;
	return 0;
}

int coll_run_start(struct coll_run *run, const void *input, void *output, uint64_t tag)
{
	void *buffers[] = { [FISCHED_INPUT - 1] = (void *)input, [FISCHED_OUTPUT - 1] = output };
	int ret = fisched_plan_set_buffers(run->plan, buffers, 2);

	if (!ret)
		ret = sched_addon_run(fisched_plan_sched(run->plan), tag << FISCHED_COLL_TAG_BITS,
				      &run->outcome);
	if (ret)
		free_run(run);
	else
		sched_list_append(&run->key.group->ep->running, &run->entry);
	return ret;
}

/* A join goes on, since a half-done one would leave messages for the next of those members. */
void coll_run_withdraw(struct coll_group *group)
{
	struct coll_ep *ep = group->ep;

	sched_list_for_each (at, &ep->running) {
		struct coll_run *run = container_of(at, struct coll_run, entry);

		if (run->key.group == group && !run->outcome.joined)
			fi_sched_cancel(fisched_plan_sched(run->plan));
	}
	collect_ended(ep);
	sched_list_for_each_safe (at, &ep->idle) {
		if (container_of(at, struct coll_run, entry)->key.group == group)
			free_run(uncache(ep, at));
	}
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
	sched_list_init(&ep->idle);
	*state = ep;
	return 0;
}

static int end_runs(struct coll_ep *ep)
{
	uint64_t deadline = sched_now() + FINISH_LIMIT;

	sched_list_for_each (at, &ep->running)
		fi_sched_cancel(fisched_plan_sched(container_of(at, struct coll_run, entry)->plan));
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
