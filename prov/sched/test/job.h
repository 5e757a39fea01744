/* A schedule with one command of each kind, all to the endpoint itself. */
#ifndef SCHED_TEST_JOB_H
#define SCHED_TEST_JOB_H

#include "node.h"

/* In the order of the nodes that hold them. */
enum job_command {
	JOB_SEND,
	JOB_TAGGED_SEND,
	JOB_ATOMIC_SEND,

	JOB_RECV,
	JOB_TAGGED_RECV,
	JOB_ATOMIC_RECV,

	JOB_NOOP,
	JOB_COPY,
	JOB_REDUCE,
	JOB_CALL,

	JOB_WRITE,
	JOB_READ,
	JOB_ATOMIC,
	JOB_FETCH,
	JOB_COMPARE,
	JOB_COMMANDS
};

#define JOB_KEY 1

struct job {
	struct fid_ep *ep;
	fi_addr_t self;
	unsigned int count; /* JOB_COMMANDS, or JOB_ATOMIC to do without atomics */
	struct fi_context commands[JOB_COMMANDS];
	/* Each command has a word of each for itself. */
	uint64_t in[JOB_COMMANDS];
	uint64_t out[JOB_COMMANDS];
	uint64_t remote[JOB_COMMANDS]; /* to be registered with JOB_KEY */
};

void job_fill(struct job *job);
int job_prepare(struct job *job, enum job_command command);
int job_setup_tree(struct job *job, struct fid_sched *sched, uint64_t flags);
int job_setup_graph(struct job *job, struct fid_sched *sched, uint64_t flags);
/* After one run. */
void job_check(const struct job *job);

#endif
