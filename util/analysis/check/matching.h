/* Which send of a sealed job meets which receive, and what then happens before what. */
#ifndef ANALYSIS_CHECK_MATCHING_H
#define ANALYSIS_CHECK_MATCHING_H

#include "util/analysis/job/arithmetic.h"
#include "util/analysis/job/job.h"

/* An operation is two events. */
#define START(op) ((op)*2U)
#define DONE(op) ((op)*2U + 1)

/* The event that an arc to a predecessor waits for. */
static inline uint32_t event_of(const struct job_arc *arc)
{
	return arc->started ? START(arc->op) : DONE(arc->op);
}

/* An operation touches no memory until all before this event has happened. */
static inline uint32_t effect_of(const struct fisched_job *job, uint32_t op)
{
	return job->ops[op].op.kind == FISCHED_RECV ? DONE(op) : START(op);
}

/* One way in which the job can run, and where others differ from it. */
struct matching {
	/* The other end of each transfer; JOB_NONE if it has none, or is no transfer. */
	uint32_t *partner;
	/*
	 * For a receive that may get another message, through a wildcard or because
	 * nothing orders two transfers of one tag: such a send.  For a send that may
	 * go to another receive: such a receive.  Otherwise JOB_NONE.  The two ends
	 * of a message are both JOB_NONE, or neither is.  If any has an alternate, the
	 * others are judged by the order that this matching gives, which another may lack.
	 */
	uint32_t *alternate;
	uint32_t num_ambiguous; /* the receives that have an alternate */
	/*
	 * The operations that finish, in an order in which their effects can be
	 * applied one by one: a send reads its payload at its own place, which is
	 * before that of its receive.  Fewer than all mean a cycle or a deadlock.
	 */
	uint32_t *order;
	uint32_t num_ordered;
	bool complete;	      /* every operation finishes, and every message is received */
	bool needs_buffering; /* that is not so if each send waits for its receive */
	struct precedence *precedence;
};

int matching_create(const struct fisched_job *job, struct matching **matching);
void matching_free(struct matching *matching);

/*
 * Makes a complete matching say only what is true of every run: no order rests on
 * an ambiguous message, and what was certain only by such an order gets an alternate.
 * That is too pessimistic for finding faults.  Sets racy[b] if buffer b now has a
 * race.  If it gives up, it sets them all, from FISCHED_NO_BUFFER on.
 */
int matching_make_conservative(const struct fisched_job *job, struct matching *matching,
			       bool *racy);

/*
 * Whether edges and messages put the event a before the event b in every run
 * that matches in this way, or a is b.  Most answers take constant time.
 */
bool happens_before(const struct matching *matching, uint32_t a, uint32_t b);

#endif /* ANALYSIS_CHECK_MATCHING_H */
