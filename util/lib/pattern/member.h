/* This rank as a member of a pattern's group: its tags, its errors and its plans. */
#ifndef PATTERN_MEMBER_H
#define PATTERN_MEMBER_H

#include <fisched/pattern.h>

#include "util/lib/group/agree.h"

/* A schedule's own tags lie below this bit, which is set in those of votes. */
#define MEMBER_VOTE_TAG (1ULL << 24)
#define MEMBER_TAG_STEP (MEMBER_VOTE_TAG << 1)

struct member {
	struct group group;
	struct fid_domain *domain;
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

/* The tag of the first run after a vote.  Each later run adds MEMBER_TAG_STEP. */
static inline uint64_t member_run_tag(const struct member *member)
{
	return (member->votes << 20) * MEMBER_TAG_STEP;
}

/* These take and return a negative code.  This one is an error of the current call alone. */
int member_report(struct member *member, int err, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));
/* This one also fails the next vote, on every rank. */
int member_fail(struct member *member, int err, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));
int member_no_memory(struct member *member);
int member_check_rank(struct member *member, uint32_t rank);

/* Reports why a run failed.  err is what the wait for it gave. */
int member_report_run(struct member *member, struct fid_sched *sched, int err);

/* Adds a call that fails each run once a rank is lost, and so fails the peers that wait for it. */
void member_guard(struct member *member, struct fisched_graph *graph);
/* Makes a plan of the graph, and clears that.  A failure is a pending fault, and needs a close. */
int member_plan(struct member *member, struct fisched_graph *graph, struct counter *counter,
		struct fisched_plan **plan);

int counter_open(struct counter *counter, const struct member *member);
void counter_close(struct counter *counter);

static inline int counter_wait(struct counter *counter, int timeout)
{
	int ret = fi_cntr_wait(counter->cntr, counter->successes + 1, timeout);

	counter->successes += !ret;
	return ret;
}

#endif
