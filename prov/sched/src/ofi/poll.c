/* Poll sets.  One round of progress serves all the members, which share the domain's engine. */
#include "ofi/cntr.h"
#include "ofi/cq.h"

struct poll_set {
	struct fid_poll fid;
	struct sched_domain *domain;
	struct sched_list members;
};

struct member {
	struct sched_list entry;
	struct fid *fid;
	unsigned int *users;
	uint64_t reported; /* a counter's total when it was last reported */
};

static bool has_news(struct member *member)
{
	const struct sched_cntr *cntr = sched_cntr_of(member->fid);
	uint64_t before = member->reported;

	if (!cntr)
		return !sched_list_empty(&sched_cq_of(member->fid)->events);
	member->reported = cntr->value + cntr->errors;
	return member->reported != before;
}

static int poll_poll(struct fid_poll *fid, void **contexts, int count)
{
	struct poll_set *set = container_of(fid, struct poll_set, fid);
	int found = 0;

	sched_engine_lock(&set->domain->engine);
	sched_engine_poll(&set->domain->engine);
	sched_list_for_each (at, &set->members) {
		struct member *member = container_of(at, struct member, entry);

		if (found < count && has_news(member))
			contexts[found++] = member->fid->context;
	}
	sched_engine_unlock(&set->domain->engine);
	return found;
}

static int poll_add(struct fid_poll *fid, struct fid *event_fid, uint64_t flags)
{
	struct poll_set *set = container_of(fid, struct poll_set, fid);
	struct sched_cntr *cntr = sched_cntr_of(event_fid);
	struct sched_cq *cq = sched_cq_of(event_fid);
	struct member *member;

	if (flags || !((cq && cq->domain == set->domain) || (cntr && cntr->domain == set->domain)))
		return sched_refuse(
			FI_LOG_DOMAIN, FI_EINVAL,
			"a poll set takes its domain's CQs and counters, with no flags");
	member = calloc(1, sizeof(*member));
	if (!member)
		return -FI_ENOMEM;
	member->fid = event_fid;
	member->users = cq ? &cq->users : &cntr->users;
	sched_engine_lock(&set->domain->engine);
	++*member->users;
	sched_list_append(&set->members, &member->entry);
	sched_engine_unlock(&set->domain->engine);
	return 0;
}

/* Removes one member, or all if event_fid is NULL. */
static int poll_del(struct fid_poll *fid, struct fid *event_fid, uint64_t flags)
{
	struct poll_set *set = container_of(fid, struct poll_set, fid);

	(void)flags;
	sched_engine_lock(&set->domain->engine);
	sched_list_for_each_safe (at, &set->members) {
		struct member *member = container_of(at, struct member, entry);

		if (event_fid && member->fid != event_fid)
			continue;
		--*member->users;
		sched_list_remove(at);
		free(member);
	}
	sched_engine_unlock(&set->domain->engine);
	return 0;
}

static int poll_close(struct fid *fid)
{
	struct poll_set *set = container_of(fid, struct poll_set, fid.fid);

	poll_del(&set->fid, NULL, 0);
	sched_engine_lock(&set->domain->engine);
	set->domain->users--;
	sched_engine_unlock(&set->domain->engine);
	free(set);
	return 0;
}

static struct fi_ops poll_fid_ops = SCHED_FID_OPS(poll_close, SCHED_NOSYS, SCHED_NOSYS);

static struct fi_ops_poll poll_ops = {
	.size = sizeof(struct fi_ops_poll),
	.poll = poll_poll,
	.poll_add = poll_add,
	.poll_del = poll_del,
};

int sched_poll_open(struct fid_domain *domain, struct fi_poll_attr *attr, struct fid_poll **out)
{
	struct poll_set *set;

	if (attr && attr->flags)
		return sched_refuse(FI_LOG_DOMAIN, FI_EINVAL, "a poll set takes no flags");
	set = calloc(1, sizeof(*set));
	if (!set)
		return -FI_ENOMEM;
	set->fid.fid = (struct fid){ FI_CLASS_POLL, NULL, &poll_fid_ops };
	set->fid.ops = &poll_ops;
	set->domain = sched_domain_of(domain);
	sched_list_init(&set->members);
	sched_domain_hold(set->domain);
	*out = &set->fid;
	return 0;
}
