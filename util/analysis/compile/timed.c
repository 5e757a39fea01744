#include "util/analysis/compile/timed.h"

#define WAIT_MS 20

/* It compares the counts, since an error may be counted before a wait begins. */
static int run(void *owner, struct fid_sched *sched)
{
	const struct timed *timed = owner;
	uint64_t good = fi_cntr_read(timed->cntr), bad = fi_cntr_readerr(timed->cntr);
	int ret = fi_sched_run_offset(sched, timed->tag);
	struct fi_sched_error error;
	bool late = false;

	if (ret)
		return ret;
	for (int64_t waited = 0;
	     fi_cntr_readerr(timed->cntr) == bad && fi_cntr_read(timed->cntr) == good;) {
		if (fi_cntr_wait(timed->cntr, good + 1, WAIT_MS) == -FI_ETIMEDOUT)
			waited += WAIT_MS;
		if (!late && timed->timeout && waited >= timed->timeout) {
			late = true;
			fi_sched_cancel(sched);
		}
	}
	if (fi_sched_query_error(sched, &error))
		return 0;
	return error.err == FI_ECANCELED ? -FI_ETIMEDOUT : -error.err;
}

int timed_open(struct timed *timed, struct channel *channel,
	       const struct fisched_plan_attr *plan_attr, const struct fisched_compile_attr *attr)
{
	struct fi_cntr_attr cntr_attr = { .wait_obj = FI_WAIT_UNSPEC };
	int ret;

	*timed = (struct timed){
		.group = { .ep = plan_attr->ep,
			   .addrs = plan_attr->addrs,
			   .size = plan_attr->num_ranks,
			   .rank = attr->rank,
			   .space = FISCHED_COMPILE_SPACE },
		/* Groups that share an endpoint are told apart by the spaces of their schedules. */
		.tag = attr->space,
		/* Rank 0 gives up first, since it knows who is missing. */
		.timeout = (int64_t)attr->timeout * (attr->rank ? 2 : 1),
	};
	*channel = (struct channel){ .group = &timed->group, .run = run, .owner = timed };
	ret = fi_cntr_open(attr->domain, &cntr_attr, &timed->cntr, NULL);
	return ret ? ret : channel_open(channel, &timed->cntr->fid);
}

void timed_close(struct timed *timed, struct channel *channel)
{
	channel_close(channel);
	if (timed->cntr)
		fi_close(&timed->cntr->fid);
}
