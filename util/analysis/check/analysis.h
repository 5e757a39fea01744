/*
 * What can be learnt of a sealed job without a network: which send meets which
 * receive, what happens before what, and what the buffers hold in the end.
 */
#ifndef ANALYSIS_ANALYSIS_H
#define ANALYSIS_ANALYSIS_H

#include "util/analysis/job/arithmetic.h"
#include "util/analysis/job/job.h"

/* An operation is two events. */
#define START(op) ((op)*2U)
#define DONE(op) ((op)*2U + 1)

/* The event that a link to a predecessor waits for. */
static inline uint32_t event_of(const struct job_link *link)
{
	return link->started ? START(link->op) : DONE(link->op);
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
	 * of a message are both JOB_NONE, or neither is.  If any has a rival, the
	 * others are judged by the order that this matching gives, which another may lack.
	 */
	uint32_t *rival;
	uint32_t num_ambiguous; /* the receives that have a rival */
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
 * an ambiguous message, and what was certain only by such an order gets a rival.
 * It doubts too much for finding faults.  Sets racy[b] if buffer b now has a race.
 * If it gives up, it sets them all, from FISCHED_NO_BUFFER on.
 */
int matching_distrust(const struct fisched_job *job, struct matching *matching, bool *racy);

/*
 * Whether edges and messages put the event a before the event b in every run
 * that matches in this way, or a is b.  Most answers take constant time.
 */
bool happens_before(const struct matching *matching, uint32_t a, uint32_t b);

/* As fisched_job_check, for a matching that is at hand. */
int job_check(const struct fisched_job *job, const struct matching *matching, FILE *report);

/* What became of an operation in a simulation, in nanoseconds. */
struct op_times {
	uint64_t start, done;
	uint64_t cpu_begin, cpu_end; /* for a receive, when its message was taken in */
	uint64_t landing;	     /* for a send, that same cpu_begin */
	uint32_t partner;
};

/* As fisched_job_simulate.  times is NULL or has room for every operation. */
int job_simulate(const struct fisched_job *job, const struct fisched_loggops *model,
		 struct op_times *times, uint64_t *nanoseconds);

/* The bytes of all buffers of a job that is interpreted. */
#define JOB_MAX_MEMORY (UINT64_C(1) << 32)

/*
 * The sequential interpreter.  memory[b] is where the byte at buffers[b].info.begin is, and
 * job_memory_create fills every buffer with bytes that depend on the seed, the rank, the buffer's
 * name and the offset.  Those that end up in a floating-point or logical reduction make small
 * whole numbers, so that the order of a sum does not show.
 */
int job_memory_create(const struct fisched_job *job, uint64_t seed, unsigned char ***memory);
void job_memory_free(unsigned char **memory);
int job_interpret(const struct fisched_job *job, const struct matching *matching,
		  unsigned char *const *memory);

#endif /* ANALYSIS_ANALYSIS_H */
