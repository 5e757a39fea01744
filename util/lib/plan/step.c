/* The command for each kind of operation. */
#include <time.h>

#include "util/lib/plan/plan.h"

/* A collective's longer sends wait for their receives, which spares the provider a copy. */
#define LONGEST_EAGER_SEND ((uint64_t)256 * 1024)

static const struct graph_detail *detail_of(const struct plan_step *step)
{
	return &step->plan->details[step->detail];
}

/* At NULL while the buffer has no memory, which the provider allows until the command starts. */
static inline struct fi_sched_region region_at(const struct plan_step *step,
					       const struct fisched_place *place)
{
	const struct fisched_plan *plan = step->plan;
	const struct plan_buffer *buffer = &plan->buffers[place->buffer];
	struct fi_sched_region region = buffer->region;

	if (!(step->op.flags & GRAPH_OP_WHOLE))
		region.len = step->op.len * plan->unit;
	if (buffer->has_region)
		region.offset += place->offset * (int64_t)plan->unit;
	return region;
}

/* For a region with no layout.  Its base may be NULL, or lie outside any object. */
static inline void *start_of(struct fi_sched_region region)
{
	return (void *)((uintptr_t)region.buf + (uintptr_t)region.offset);
}

static inline struct fi_sched_region left_operand(const struct plan_step *step)
{
	return region_at(step, step->op.left.buffer ? &step->op.left : &step->op.dst);
}

static int reduce_for_user(struct fi_context *command, void *arg)
{
	const struct plan_step *step = arg;
	const struct fisched_plan *plan = step->plan;
	struct fi_sched_region out = region_at(step, &step->op.dst), left = left_operand(step);
	struct fi_sched_region right = region_at(step, &step->op.src);

	(void)command;
	if (plan->reduce_regions)
		return plan->reduce_regions(plan->reduce_arg, &out, &left, &right);
	if (!start_of(out) || !start_of(left) || !start_of(right))
		return -FI_EINVAL;
	return plan->reduce(plan->reduce_arg, start_of(out), start_of(left), start_of(right),
			    out.len);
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

/* Either end of a message that reduces.  Such memory has no layout. */
static int prepare_reducing(struct plan_step *step, const struct fi_sched_msg *msg)
{
	const struct fisched_plan *plan = step->plan;
	struct iovec iov = { start_of(msg->region), msg->region.len };
	struct fi_msg_tagged tagged = { .msg_iov = &iov,
					.iov_count = 1,
					.addr = msg->addr,
					.tag = msg->tag,
					.ignore = msg->ignore,
					.context = &step->command };

	if (step->op.kind == FISCHED_SEND)
		return (int)plan->ops->atomic_send(plan->ep, &tagged, step->op.datatype,
						   step->op.op, FI_SCHEDULE);
	return (int)plan->ops->atomic_recv(plan->ep, &tagged, start_of(left_operand(step)),
					   FI_SCHEDULE);
}

/* The message lacks its tag and what that ignores. */
static inline int prepare_transfer(struct plan_step *step, struct fi_sched_msg *msg)
{
	const struct fisched_plan *plan = step->plan;
	const struct fisched_op *op = &step->op;
	uint64_t flags = op->flags & GRAPH_OP_WHOLE ? FI_SCHED_SKIP_EMPTY : 0;

	msg->tag = op->tag;
	msg->ignore = op->flags & GRAPH_OP_MASKED    ? detail_of(step)->ignore :
		      op->flags & FISCHED_OP_ANY_TAG ? UINT64_MAX :
						       0;
	if (op->flags & FISCHED_OP_REDUCING || op->left.buffer)
		return prepare_reducing(step, msg);
	if (op->kind == FISCHED_RECV)
		return plan->ops->recv_region(plan->ep, msg, flags, &step->command);
	if (op->flags & GRAPH_OP_MATCH_COMPLETE ||
	    (step->may_await_match && msg->region.len > LONGEST_EAGER_SEND))
		flags |= FI_MATCH_COMPLETE;
	if (msg->data)
		flags |= FI_REMOTE_CQ_DATA;
	return plan->ops->send_region(plan->ep, msg, flags, &step->command);
}

static int prepare_read(struct plan_step *step)
{
	const struct graph_detail *detail = detail_of(step);
	struct fi_rma_iov remote = { detail->remote.addr, step->op.len, detail->remote.key };
	struct iovec iov = { start_of(region_at(step, &step->op.dst)), step->op.len };
	struct fi_msg_rma msg = { .msg_iov = &iov,
				  .iov_count = 1,
				  .addr = step->peer,
				  .rma_iov = &remote,
				  .rma_iov_count = 1,
				  .context = &step->command };

	return (int)fi_readmsg(step->plan->ep, &msg, FI_SCHEDULE);
}

int plan_update(struct fisched_plan *plan, uint32_t index, struct fi_sched_msg msg)
{
	return prepare_transfer(&plan->steps[index], &msg);
}

int plan_prepare_layout(struct plan_step *step, const struct fi_sched_blocks *blocks)
{
	const struct fisched_plan *plan = step->plan;
	const struct graph_detail *detail = detail_of(step);
	struct fi_sched_msg msg = { .region.len = step->op.len, .addr = step->peer };
	int ret = plan->ops->layout_open(plan->ep, blocks + detail->layout.first,
					 detail->layout.count, 0, &msg.region.layout);

	if (ret)
		return ret;
	ret = prepare_transfer(step, &msg);
	fi_close(&msg.region.layout->fid);
	return ret;
}

static int prepare_local(struct plan_step *step)
{
	const struct fisched_plan *plan = step->plan;
	const struct fisched_op *op = &step->op;
	struct fi_sched_region dst = region_at(step, &op->dst), src = region_at(step, &op->src);

	if (op->kind == FISCHED_COPY)
		return plan->ops->copy_region(plan->ep, &dst, &src, &step->command);
	return plan->ops->reduce(plan->ep, start_of(dst), start_of(left_operand(step)),
				 start_of(src), dst.len, op->datatype, op->op, &step->command);
}

int plan_prepare(struct plan_step *step)
{
	const struct fisched_plan *plan = step->plan;
	const struct fisched_op *op = &step->op;
	struct fi_context *command = &step->command;

	if (op->kind == FISCHED_SEND || op->kind == FISCHED_RECV) {
		const struct fisched_place *place = op->kind == FISCHED_SEND ? &op->src : &op->dst;

		return prepare_transfer(
			step, &(struct fi_sched_msg){ region_at(step, place), .addr = step->peer });
	}
	if (op->kind == GRAPH_READ)
		return prepare_read(step);
	if (op->kind == GRAPH_CALL)
		return fi_sched_call(plan->ep, detail_of(step)->call.fn, detail_of(step)->call.arg,
				     0, command);
	if (!op->len)
		return fi_sched_noop(plan->ep, command);
	if (op->kind == FISCHED_CALC)
		return fi_sched_call(plan->ep, compute, step, 0, command);
	if (op->flags & FISCHED_OP_USER)
		return fi_sched_call(plan->ep, reduce_for_user, step, plan->reduce_flags, command);
	return prepare_local(step);
}
