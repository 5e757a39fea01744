/* A pattern's life and its runs. */
#include "util/lib/base/log.h"
#include "util/lib/pattern/internal.h"

#define READ_CAPS (FI_RMA | FI_READ | FI_REMOTE_READ)
#define BOTH_FLAGS (FISCHED_PATTERN_TWO_SIDED | FISCHED_PATTERN_ONE_SIDED)

static bool can_read(const struct fi_info *info)
{
	return (info->caps & READ_CAPS) == READ_CAPS;
}

static int check_attr(const struct fisched_pattern_attr *attr)
{
	if (!attr || !attr->info || !attr->domain || !attr->ep)
		return fisched_refuse(FI_EINVAL,
				      "a pattern needs an info, a domain and an endpoint");
	if (attr->rank >= attr->num_ranks)
		return fisched_refuse(FI_EINVAL, "rank %u is out of range: there are %u ranks",
				      attr->rank, attr->num_ranks);
	if (!attr->space)
		return fisched_refuse(FI_EINVAL, "a pattern needs a space of its own, not space 0");
	if (attr->flags & ~BOTH_FLAGS || attr->flags == BOTH_FLAGS)
		return fisched_refuse(FI_EINVAL, "a pattern's flags %#x are unknown or at odds",
				      attr->flags);
	if (!(attr->info->caps & FI_SCHEDULE))
		return fisched_refuse(FI_ENOSYS, "a pattern needs an endpoint with FI_SCHEDULE");
	if (attr->flags & FISCHED_PATTERN_ONE_SIDED && !can_read(attr->info))
		return fisched_refuse(FI_EOPNOTSUPP, "one-sided transfers need FI_RMA, with reads");
	return 0;
}

int fisched_pattern_open(const struct fisched_pattern_attr *attr, struct fisched_pattern **pattern)
{
	struct fisched_pattern *self;
	int ret = check_attr(attr);

	if (ret)
		return ret;
	if (!pattern)
		return fisched_refuse(FI_EINVAL, "the place for the pattern is NULL");
	self = calloc(1, sizeof(*self));
	if (!self)
		return -FI_ENOMEM;
	self->member = (struct member){ .group = { .ep = attr->ep,
						   .addrs = attr->addrs,
						   .size = attr->num_ranks,
						   .rank = attr->rank,
						   .space = attr->space },
					.domain = attr->domain };
	self->one_sided = (struct one_sided){
		.possible = can_read(attr->info) && !(attr->flags & FISCHED_PATTERN_TWO_SIDED),
		.forced = attr->flags & FISCHED_PATTERN_ONE_SIDED,
		.mr_mode = attr->info->domain_attr->mr_mode,
	};
	ret = counter_open(&self->runs, &self->member);
	if (!ret)
		ret = consensus_open(&self->consensus, &self->member);
	if (ret)
		fisched_pattern_close(self);
	else
		*pattern = self;
	return ret;
}

int fisched_pattern_close(struct fisched_pattern *pattern)
{
	if (!pattern)
		return 0;
	if (pattern->running)
		return member_report(&pattern->member, -FI_EBUSY,
				     "a close during a run: wait for it first");
	program_close(&pattern->program);
	one_sided_reset(pattern);
	consensus_close(&pattern->consensus);
	counter_close(&pattern->runs);
	mail_free(&pattern->declared);
	mail_free(&pattern->told);
	mail_free(&pattern->heard);
	mail_free(&pattern->posted);
	mail_free(&pattern->received);
	array_free(&pattern->moves);
	array_free(&pattern->messages);
	free(pattern);
	return 0;
}

static int refuse_start(struct fisched_pattern *pattern)
{
	if (pattern->running)
		return member_report(&pattern->member, -FI_EBUSY,
				     "a start during a run: wait for it first");
	return member_report(&pattern->member, -FI_EOPBADSTATE, "a start before commit: %s",
			     pattern->committed ? "the pattern has changed since its last commit" :
						  "the pattern is not committed");
}

int fisched_pattern_start(struct fisched_pattern *pattern)
{
	int ret;

	if (!pattern->runnable || pattern->running)
		return refuse_start(pattern);
	/* A fresh tag, so that nothing left by a failed run can reach this one. */
	pattern->tag += MEMBER_TAG_STEP;
	ret = program_start(&pattern->program, pattern->tag);
	if (ret)
		return member_report_run(&pattern->member, pattern->program.sched, ret);
	pattern->running = true;
	return 0;
}

static inline int await(struct fisched_pattern *pattern, int timeout)
{
	int ret;

	if (!pattern->running)
		return 0;
	ret = counter_wait(&pattern->runs, timeout);
	if (ret == -FI_ETIMEDOUT)
		return -FI_EAGAIN;
	pattern->running = false;
	return ret ? member_report_run(&pattern->member, pattern->program.sched, ret) : 0;
}

int fisched_pattern_test(struct fisched_pattern *pattern)
{
	return await(pattern, 0);
}

int fisched_pattern_wait(struct fisched_pattern *pattern)
{
	return await(pattern, -1);
}

const char *fisched_pattern_error(const struct fisched_pattern *pattern)
{
	return pattern->member.error;
}

const struct fisched_pattern_stats *fisched_pattern_stats(const struct fisched_pattern *pattern)
{
	return &pattern->stats;
}
