/* The ranks of a pattern, with their tags and their errors. */
#ifndef PATTERN_TEAM_H
#define PATTERN_TEAM_H

#include <fisched/pattern.h>

/* A schedule's own tags lie below this bit, which is set in those of votes. */
#define TEAM_VOTE_TAG (1ULL << 24)
#define TEAM_TAG_STEP (TEAM_VOTE_TAG << 1)

struct fault {
	int err; /* negative, or 0 for no fault */
	uint32_t rank;
	char text[248];
};

struct team {
	struct fid_domain *domain;
	struct fid_ep *ep;
	const fi_addr_t *addrs;
	uint32_t size;
	uint32_t rank;
	uint32_t space;
	size_t iov_limit;
	uint64_t votes; /* so far */
	int lost;	/* the error of a vote that broke down, after which none can succeed */
	struct fault pending; /* the first that the other ranks have yet to hear of */
	char error[288];
};

/* A counter for schedules that run one at a time. */
struct counter {
	struct fid_cntr *cntr;
	uint64_t successes;
};

static inline fi_addr_t team_addr(const struct team *team, uint32_t rank)
{
	if (rank == FISCHED_ANY_RANK)
		return FI_ADDR_UNSPEC;
	return team->addrs ? team->addrs[rank] : rank;
}

/* The tag of the first run after a vote.  Each later run adds TEAM_TAG_STEP. */
static inline uint64_t team_run_tag(const struct team *team)
{
	return (team->votes << 20) * TEAM_TAG_STEP;
}

/* These take and return a negative code.  This one is an error of the current call alone. */
int team_report(struct team *team, int err, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));
/* This one also fails the next vote, on every rank. */
int team_fail(struct team *team, int err, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));
int team_no_memory(struct team *team);
int team_check_rank(struct team *team, uint32_t rank);

/* Reports why a run failed.  err is what the wait for it gave. */
int team_report_run(struct team *team, struct fid_sched *sched, int err);

int counter_open(struct counter *counter, const struct team *team);
void counter_close(struct counter *counter);

static inline int counter_wait(struct counter *counter, int timeout)
{
	int ret = fi_cntr_wait(counter->cntr, counter->successes + 1, timeout);

	counter->successes += !ret;
	return ret;
}

#endif
