#include <stdlib.h>

#include "allreduce.h"

static void add_step(struct allreduce *ar, int peer, enum allreduce_message send,
		     enum allreduce_message recv)
{
	ar->steps[ar->num_steps++] =
		(struct allreduce_step){ .peer = peer, .send = send, .recv = recv };
}

static void plan_steps(struct allreduce *ar, int rank, int size)
{
	int doubling = 1; /* how many ranks take part in the doubling */

	while (2 * doubling <= size)
		doubling *= 2;

	if (size == 1) {
		add_step(ar, rank, ALLREDUCE_NONE, ALLREDUCE_NONE);
		return;
	}
	if (rank >= doubling) {
		add_step(ar, rank - doubling, ALLREDUCE_TERM, ALLREDUCE_RESULT);
		return;
	}
	if (rank + doubling < size)
		add_step(ar, rank + doubling, ALLREDUCE_NONE, ALLREDUCE_TERM);
	for (int distance = 1; distance < doubling; distance *= 2)
		add_step(ar, rank ^ distance, ALLREDUCE_TERM, ALLREDUCE_TERM);
	if (rank + doubling < size)
		add_step(ar, rank + doubling, ALLREDUCE_RESULT, ALLREDUCE_NONE);
}

/* The step that completes the sum.  Those before it write to scratch. */
static int final_step(const struct allreduce *ar)
{
	int last = ar->num_steps - 1;

	return ar->steps[last].send == ALLREDUCE_RESULT ? last - 1 : last;
}

void allreduce_init(struct allreduce *ar, struct launch_fabric *fab, size_t max_count, uint64_t tag)
{
	*ar = (struct allreduce){ .fab = fab, .tag = tag };
	plan_steps(ar, launch_rank(fab->job), launch_size(fab->job));
	ar->scratch = launch_calloc(fab->job, (size_t)final_step(ar) * max_count, sizeof(double));
}

/* With FI_SCHEDULE these calls move no data: each records a command in its context. */
static uint32_t prepare_step(const struct allreduce *ar, const struct allreduce_step *step,
			     struct fi_context *commands)
{
	const struct launch_job *job = ar->fab->job;
	struct fid_ep *ep = ar->fab->ep;
	struct iovec iov = { (void *)step->from, ar->count * sizeof(double) };
	struct fi_msg_tagged msg = {
		.msg_iov = &iov,
		.iov_count = 1,
		.addr = ar->fab->addr[step->peer],
		.tag = ar->tag,
		.context = commands,
	};
	uint32_t used = step->send != ALLREDUCE_NONE;

	if (step->send == ALLREDUCE_TERM)
		LAUNCH_MUST(job, fi_atomic_send(ep, &msg, FI_DOUBLE, FI_SUM, FI_SCHEDULE));
	else if (step->send == ALLREDUCE_RESULT)
		LAUNCH_MUST(job, fi_tsendmsg(ep, &msg, FI_SCHEDULE));

	iov.iov_base = step->to;
	msg.context = &commands[used];
	if (step->recv == ALLREDUCE_TERM)
		LAUNCH_MUST(job, fi_atomic_recv(ep, &msg, step->from, FI_SCHEDULE));
	else if (step->recv == ALLREDUCE_RESULT)
		LAUNCH_MUST(job, fi_trecvmsg(ep, &msg, FI_SCHEDULE));
	else if (step->send == ALLREDUCE_NONE)
		LAUNCH_MUST(job, fi_sched_copy(ep, step->to, step->from, iov.iov_len, commands));
	else
		return used;
	return used + 1;
}

void allreduce_prepare(struct allreduce *ar, const double *in, double *out, size_t count)
{
	ar->count = count;
	for (int i = 0; i < ar->num_steps; i++) {
		struct allreduce_step *step = &ar->steps[i];
		bool is_last = i == ar->num_steps - 1;

		step->from = i ? ar->steps[i - 1].to : in;
		step->to = i < final_step(ar) ? ar->scratch + (size_t)i * count : out;
		ar->nodes[i] = (struct fi_sched_ops){
			.ops = ar->commands[i],
			.num_ops = prepare_step(ar, step, ar->commands[i]),
			.edges = is_last ? NULL : &ar->nodes[i + 1],
			.num_edges = is_last ? 0 : 1,
		};
	}
}

void allreduce_setup(struct allreduce *ar, struct fi_sched_ops *root, struct fid *cq_or_cntr,
		     uint64_t flags)
{
	const struct launch_job *job = ar->fab->job;

	LAUNCH_MUST(job, fi_sched_open(ar->fab->ep, &ar->sched, ar));
	LAUNCH_MUST(job, fi_sched_bind(ar->sched, cq_or_cntr, 0));
	LAUNCH_MUST(job, fi_sched_setup(ar->sched, root, flags));
}

void allreduce_close(struct allreduce *ar)
{
	LAUNCH_MUST(ar->fab->job, fi_close(&ar->sched->fid));
	free(ar->scratch);
}
