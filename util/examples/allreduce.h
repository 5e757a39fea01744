/*
 * An allreduce (a sum of doubles) as a schedule, by recursive doubling.
 *
 * With P ranks it takes log2(P) steps that each move the whole vector.  Ranks
 * past the largest power of two hand their input to a partner, who returns the
 * result.  Each partial sum has its own buffer, as FI_SCHEDULE_RECV_DISJOINT asks.
 *
 * A failure in any of these calls aborts the job.
 */
#ifndef ALLREDUCE_H
#define ALLREDUCE_H

#include "util/tools/launch/launch_fabric.h"

#define ALLREDUCE_MAX_STEPS 12

_Static_assert(LAUNCH_MAX_RANKS <= 1 << (ALLREDUCE_MAX_STEPS - 2), "too few steps");

enum allreduce_message {
	ALLREDUCE_NONE,
	ALLREDUCE_TERM,	  /* the receiver adds it to its own sum */
	ALLREDUCE_RESULT, /* the receiver keeps it as it is */
};

/* A step with no message, the only one that a lone rank has, copies from to to. */
struct allreduce_step {
	int peer;
	enum allreduce_message send;
	enum allreduce_message recv;
	const double *from; /* the sum so far */
	double *to;	    /* the sum after this step */
};

struct allreduce {
	struct launch_fabric *fab;
	uint64_t tag; /* one is enough: a run has one message at most from a rank to another */
	size_t count;
	double *scratch;
	int num_steps;
	struct allreduce_step steps[ALLREDUCE_MAX_STEPS];
	struct fi_context commands[ALLREDUCE_MAX_STEPS][2];
	struct fi_sched_ops nodes[ALLREDUCE_MAX_STEPS]; /* a chain, one node for each step */
	struct fid_sched *sched;
};

/* Plans the steps for vectors of up to max_count elements. */
void allreduce_init(struct allreduce *ar, struct launch_fabric *fab, size_t max_count,
		    uint64_t tag);

/* Prepares the commands and their nodes; a later call updates the commands in place. */
void allreduce_prepare(struct allreduce *ar, const double *in, double *out, size_t count);

/* Makes ar->sched, whose context is ar.  root is ar->nodes, or a node that leads there. */
void allreduce_setup(struct allreduce *ar, struct fi_sched_ops *root, struct fid *cq_or_cntr,
		     uint64_t flags);

void allreduce_close(struct allreduce *ar);

#endif /* ALLREDUCE_H */
