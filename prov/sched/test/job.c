#include "job.h"

#include <rdma/fi_rma.h>

#define WORD sizeof(uint64_t)
#define IN(command) (100U + (command))
#define REMOTE(command) (5000U + (command))

void job_fill(struct job *job)
{
	for (unsigned int i = 0; i < JOB_COMMANDS; i++) {
		job->in[i] = IN(i);
		job->out[i] = 0;
		job->remote[i] = REMOTE(i);
	}
}

static ssize_t prepare_message(struct job *job, enum job_command command)
{
	struct iovec iov = { command < JOB_RECV ? &job->in[command] : &job->out[command], WORD };
	struct fi_msg msg = { &iov, NULL, 1, job->self, &job->commands[command], 0 };
	struct fi_msg_tagged tagged = { .msg_iov = &iov,
					.iov_count = 1,
					.addr = job->self,
					.tag = command % JOB_RECV,
					.context = msg.context };

	switch (command) {
	case JOB_SEND:
		return fi_sendmsg(job->ep, &msg, FI_SCHEDULE);
	case JOB_TAGGED_SEND:
		return fi_tsendmsg(job->ep, &tagged, FI_SCHEDULE);
	case JOB_ATOMIC_SEND:
		return fi_atomic_send(job->ep, &tagged, FI_UINT64, FI_SUM, FI_SCHEDULE);
	case JOB_RECV:
		return fi_recvmsg(job->ep, &msg, FI_SCHEDULE);
	case JOB_TAGGED_RECV:
		return fi_trecvmsg(job->ep, &tagged, FI_SCHEDULE);
	default:
		return fi_atomic_recv(job->ep, &tagged, &job->in[command], FI_SCHEDULE);
	}
}

static int count_call(struct fi_context *command, void *calls)
{
	(void)command;
	++*(uint64_t *)calls;
	return 0;
}

static int prepare_local(struct job *job, enum job_command command)
{
	struct fi_context *context = &job->commands[command];
	uint64_t *out = &job->out[command];

	switch (command) {
	case JOB_NOOP:
		return fi_sched_noop(job->ep, context);
	case JOB_COPY:
		return fi_sched_copy(job->ep, out, &job->out[JOB_RECV], WORD, context);
	case JOB_REDUCE:
		return fi_sched_reduce(job->ep, out, &job->out[JOB_RECV],
				       &job->out[JOB_TAGGED_RECV], WORD, FI_UINT64, FI_PROD,
				       context);
	default:
		return fi_sched_call(job->ep, count_call, out, 0, context);
	}
}

static ssize_t prepare_rma(struct job *job, enum job_command command)
{
	struct iovec iov = { command == JOB_WRITE ? &job->in[command] : &job->out[command], WORD };
	struct fi_msg_rma msg = { .msg_iov = &iov,
				  .iov_count = 1,
				  .addr = job->self,
				  .rma_iov = &(struct fi_rma_iov){ command * WORD, WORD, JOB_KEY },
				  .rma_iov_count = 1,
				  .context = &job->commands[command] };

	return command == JOB_WRITE ? fi_writemsg(job->ep, &msg, FI_SCHEDULE) :
				      fi_readmsg(job->ep, &msg, FI_SCHEDULE);
}

static ssize_t prepare_atomic(struct job *job, enum job_command command)
{
	static uint64_t expected = REMOTE(JOB_COMPARE);
	struct fi_ioc result = { &job->out[command], 1 };
	struct fi_msg_atomic msg = { .msg_iov = &(struct fi_ioc){ &job->in[command], 1 },
				     .iov_count = 1,
				     .addr = job->self,
				     .rma_iov = &(struct fi_rma_ioc){ command * WORD, 1, JOB_KEY },
				     .rma_iov_count = 1,
				     .datatype = FI_UINT64,
				     .op = command == JOB_COMPARE ? FI_CSWAP : FI_SUM,
				     .context = &job->commands[command] };

	if (command == JOB_ATOMIC)
		return fi_atomicmsg(job->ep, &msg, FI_SCHEDULE);
	if (command == JOB_FETCH)
		return fi_fetch_atomicmsg(job->ep, &msg, &result, NULL, 1, FI_SCHEDULE);
	return fi_compare_atomicmsg(job->ep, &msg, &(struct fi_ioc){ &expected, 1 }, NULL, 1,
				    &result, NULL, 1, FI_SCHEDULE);
}

int job_prepare(struct job *job, enum job_command command)
{
	if (command < JOB_NOOP)
		return (int)prepare_message(job, command);
	if (command < JOB_WRITE)
		return prepare_local(job, command);
	if (command < JOB_ATOMIC)
		return (int)prepare_rma(job, command);
	return (int)prepare_atomic(job, command);
}

int job_setup_tree(struct job *job, struct fid_sched *sched, uint64_t flags)
{
	struct fi_sched_ops locals = { &job->commands[JOB_NOOP], JOB_WRITE - JOB_NOOP, NULL, 0 };
	struct fi_sched_ops children[] = {
		{ &job->commands[JOB_RECV], JOB_NOOP - JOB_RECV, &locals, 1 },
		{ &job->commands[JOB_WRITE], job->count - JOB_WRITE, NULL, 0 },
	};
	struct fi_sched_ops sends = { job->commands, JOB_RECV, children, LENGTH(children) };

	return fi_sched_setup(sched, &sends, flags);
}

int job_setup_graph(struct job *job, struct fid_sched *sched, uint64_t flags)
{
	static const struct fi_sched_edge edges[] = {
		{ JOB_SEND, JOB_RECV, FI_SCHED_EDGE_STARTED },
		{ JOB_RECV, JOB_COPY, 0 },
		{ JOB_RECV, JOB_REDUCE, 0 },
		{ JOB_TAGGED_RECV, JOB_REDUCE, 0 },
	};
	struct fi_context *commands[JOB_COMMANDS];

	for (unsigned int i = 0; i < JOB_COMMANDS; i++)
		commands[i] = &job->commands[i];
	return fi_sched_setup_graph(sched, commands, job->count, edges, LENGTH(edges), flags);
}

void job_check(const struct job *job)
{
	static const uint64_t out[JOB_COMMANDS] = {
		[JOB_RECV] = IN(JOB_SEND),
		[JOB_TAGGED_RECV] = IN(JOB_TAGGED_SEND),
		[JOB_ATOMIC_RECV] = IN(JOB_ATOMIC_RECV) + IN(JOB_ATOMIC_SEND),
		[JOB_COPY] = IN(JOB_SEND),
		[JOB_REDUCE] = IN(JOB_SEND) * IN(JOB_TAGGED_SEND),
		[JOB_CALL] = 1,
		[JOB_READ] = REMOTE(JOB_READ),
		[JOB_FETCH] = REMOTE(JOB_FETCH),
		[JOB_COMPARE] = REMOTE(JOB_COMPARE),
	};
	static const uint64_t remote[JOB_COMMANDS] = {
		[JOB_WRITE] = IN(JOB_WRITE),
		[JOB_READ] = REMOTE(JOB_READ),
		[JOB_ATOMIC] = REMOTE(JOB_ATOMIC) + IN(JOB_ATOMIC),
		[JOB_FETCH] = REMOTE(JOB_FETCH) + IN(JOB_FETCH),
		[JOB_COMPARE] = IN(JOB_COMPARE),
	};

	cr_assert_arr_eq(job->out, out, job->count * WORD);
	cr_assert_arr_eq(&job->remote[JOB_WRITE], &remote[JOB_WRITE],
			 (job->count - JOB_WRITE) * WORD);
}
