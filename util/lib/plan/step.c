/* The command for each kind of operation. */
#include <time.h>

#include "util/lib/base/log.h"
#include "util/lib/plan/internal.h"

/* NULL while the buffer has no address, which the provider allows until the command starts. */
static void *address(const struct plan_step *step, const struct fisched_place *place)
{
	const struct plan_buffer *buffer = &step->plan->buffers[place->buffer];

	return buffer->has_base ? (void *)(buffer->base + (uintptr_t)place->offset) : NULL;
}

static void *left_operand(const struct plan_step *step)
{
	return address(step, step->op.left.buffer ? &step->op.left : &step->op.dst);
}

static int reduce_for_user(struct fi_context *command, void *arg)
{
	const struct plan_step *step = arg;
	void *out = address(step, &step->op.dst);
	const void *left = left_operand(step);
	const void *right = address(step, &step->op.src);

	(void)command;
	if (!out || !left || !right)
		return -FI_EINVAL;
	return step->plan->reduce(step->plan->reduce_arg, out, left, right, step->op.len);
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* It stands for work, so it keeps the processor rather than sleep. */
static int compute(struct fi_context *command, void *arg)
{
	const struct plan_step *step = arg;
	uint64_t start = now_ns();

	(void)command;
	while (now_ns() - start < step->op.len)
		;
	return 0;
}

/* Turns iov[0], which has the operand, into its layout.  Returns the count, or 0 for too many. */
static size_t list_blocks(const struct plan_step *step, struct iovec *iov)
{
	const struct graph_blocks *end, *blocks = plan_layout(step, &end);
	uintptr_t base = (uintptr_t)iov->iov_base;
	size_t count = 0;

	for (; blocks != end; blocks++) {
		if (blocks->count > PLAN_MAX_IOVECS - count)
			return 0;
		for (size_t i = 0; i < blocks->count; i++)
			iov[count++] = (struct iovec){
				(void *)(base + blocks->offset + i * blocks->stride), blocks->len
			};
	}
	return count;
}

static ssize_t prepare_transfer(struct plan_step *step, uint64_t data)
{
	const struct fisched_op *op = &step->op;
	struct fid_ep *ep = step->plan->ep;
	bool sends = op->kind == FISCHED_SEND;
	struct iovec iov[PLAN_MAX_IOVECS];
	struct fi_msg_tagged msg = {
		.msg_iov = iov,
		.iov_count = 1,
		.addr = step->peer,
		.tag = op->tag,
		.ignore = op->flags & FISCHED_OP_ANY_TAG ? UINT64_MAX : 0,
		.context = &step->command,
		.data = data,
	};

	iov[0] = (struct iovec){ address(step, sends ? &op->src : &op->dst), op->len };
	if (op->flags & GRAPH_OP_LAYOUT) {
		msg.iov_count = list_blocks(step, iov);
		if (!msg.iov_count)
			return fisched_refuse(FI_EINVAL, "a layout has too many blocks for iovecs");
	}
	if (op->flags & GRAPH_OP_MASKED)
		msg.ignore = plan_detail(step)->ignore;

	if (op->flags & FISCHED_OP_REDUCING)
		return fi_atomic_send(ep, &msg, op->datatype, op->op, FI_SCHEDULE);
	if (sends)
		return fi_tsendmsg(ep, &msg,
				   FI_SCHEDULE | (step->awaits_match ? FI_MATCH_COMPLETE : 0) |
					   (data ? FI_REMOTE_CQ_DATA : 0));
	if (op->left.buffer)
		return fi_atomic_recv(ep, &msg, left_operand(step), FI_SCHEDULE);
	return fi_trecvmsg(ep, &msg, FI_SCHEDULE);
}

static ssize_t prepare_read(struct plan_step *step)
{
	const struct graph_detail *detail = plan_detail(step);
	struct fi_rma_iov remote = { detail->remote.addr, step->op.len, detail->remote.key };
	struct iovec iov = { address(step, &step->op.dst), step->op.len };
	struct fi_msg_rma msg = { .msg_iov = &iov,
				  .iov_count = 1,
				  .addr = step->peer,
				  .rma_iov = &remote,
				  .rma_iov_count = 1,
				  .context = &step->command };

	return fi_readmsg(step->plan->ep, &msg, FI_SCHEDULE);
}

int plan_update(struct fisched_plan *plan, uint32_t index, fi_addr_t peer, const void *buf,
		size_t len, uint64_t data)
{
	struct plan_step *step = &plan->steps[index];

	step->peer = peer;
	step->op.len = len;
	(step->op.kind == FISCHED_SEND ? &step->op.src : &step->op.dst)->offset = (intptr_t)buf;
	return (int)prepare_transfer(step, data);
}

int plan_prepare(struct plan_step *step)
{
	const struct fisched_plan *plan = step->plan;
	const struct fisched_op *op = &step->op;
	struct fi_context *command = &step->command;

	if (op->kind == FISCHED_SEND || op->kind == FISCHED_RECV)
		return (int)prepare_transfer(step, 0);
	if (op->kind == GRAPH_READ)
		return (int)prepare_read(step);
	if (op->kind == GRAPH_CALL)
		return fi_sched_call(plan->ep, plan_detail(step)->call.fn,
				     plan_detail(step)->call.arg, 0, command);
	if (!op->len)
		return fi_sched_noop(plan->ep, command);
	if (op->kind == FISCHED_CALC)
		return fi_sched_call(plan->ep, compute, step, 0, command);
	if (op->flags & GRAPH_OP_LAYOUT)
		return fi_sched_call(plan->ep, plan_copy_layout, step, 0, command);
	if (op->kind == FISCHED_COPY)
		return fi_sched_copy(plan->ep, address(step, &op->dst), address(step, &op->src),
				     op->len, command);
	if (op->flags & FISCHED_OP_USER)
		return fi_sched_call(plan->ep, reduce_for_user, step, plan->reduce_flags, command);
	return fi_sched_reduce(plan->ep, address(step, &op->dst), left_operand(step),
			       address(step, &op->src), op->len, op->datatype, op->op, command);
}
