/* Receives of every form: plain, FI_MULTI_RECV, FI_PEEK and FI_CLAIM. */
#include <sys/param.h>

#include "engine/command.h"
#include "ofi/op.h"

#define PROBE_FLAGS (FI_PEEK | FI_CLAIM | FI_DISCARD)
/* They mean nothing on a receive, but programs that share flags with their sends pass them. */
#define IGNORED_FLAGS FI_REMOTE_CQ_DATA

static struct sched_message_op *op_of(struct sched_recv *recv)
{
	return container_of(recv, struct sched_message_op, recv);
}

static void report_message(struct sched_op *op, const struct sched_msg_info *got)
{
	op->event.entry.len = got->len;
	op->event.entry.tag = got->tag;
	op->event.entry.data = got->data;
	op->event.entry.flags |= got->has_data ? FI_REMOTE_CQ_DATA : 0;
	if (op->ep->caps & FI_SOURCE)
		op->event.source = sched_ep_address_of(op->ep, got->peer);
}

static void recv_done(struct sched_recv *recv, int err)
{
	struct sched_message_op *op = op_of(recv);
	struct sched_event *event = &op->op.event;

	sched_list_remove(&op->in_receives);
	report_message(&op->op, &recv->got);
	event->entry.buf = recv->buffer.iov[0].iov_base;
	if (err == FI_ETRUNC) {
		event->entry.len = recv->buffer.len;
		event->olen = recv->got.len - recv->buffer.len;
	} else if (err) {
		event->entry.len = 0;
	}
	/* Messages may finish out of order, and the buffer is the user's only after the last. */
	if (op->sharers && !--*op->sharers) {
		free(op->sharers);
		event->entry.flags |= FI_MULTI_RECV;
		op->op.reports = true;
	}
	sched_op_complete(&op->op, recv->discards ? SCHED_COUNTERS : SCHED_COUNT_RECV, err);
}

static struct sched_recv *carve(struct sched_recv *whole, size_t len)
{
	struct sched_message_op *parent = op_of(whole);
	char *start = whole->buffer.iov[0].iov_base;
	size_t left = whole->buffer.len;
	struct sched_message_op *part;

	if (len >= left || left - len < parent->op.ep->min_multi_recv)
		return NULL;
	part = sched_pool_get(&parent->op.ep->domain->pools[SCHED_POOL_MESSAGES]);
	if (!part)
		return NULL;
	*part = *parent;
	++*part->sharers;
	sched_list_init(&part->in_receives);
	part->recv.carve = NULL;
	part->recv.fp_mode = &part->fp_mode;
	part->recv.buffer = sched_buffer_of(start, len);
	part->recv.buffer.desc = whole->buffer.desc;
	whole->buffer = sched_buffer_of(start + len, left - len);
	whole->buffer.desc = part->recv.buffer.desc;
	return &part->recv;
}

static int describe(struct sched_ep *ep, struct sched_recv *recv, const struct fi_msg_tagged *msg,
		    uint64_t kind, const void *const *operand, uint64_t flags)
{
	uint64_t allowed = kind == FI_MSG ? FI_MULTI_RECV : operand ? FI_CLAIM : PROBE_FLAGS;
	bool directed = msg->addr != FI_ADDR_UNSPEC &&
			(flags & FI_SCHEDULE || ep->caps & FI_DIRECTED_RECV) &&
			(flags & (FI_PEEK | FI_CLAIM)) != FI_CLAIM;
	int ret = sched_check_flags(flags, allowed | IGNORED_FLAGS);

	recv->posted.pattern =
		(struct sched_pattern){ .channel = sched_channel(0, kind == FI_TAGGED),
					.tag = msg->tag,
					.ignore = msg->ignore };
	recv->operand = operand ? *operand : NULL;
	if (!ret)
		ret = sched_buffer_init(&recv->buffer, msg->msg_iov,
					flags & (FI_PEEK | FI_DISCARD) ? 0 : msg->iov_count);
	if (!ret)
		sched_take_desc(ep, &recv->buffer, msg->desc);
	if (!ret)
		ret = directed ? sched_ep_peer(ep, msg->addr, &recv->posted.pattern.peer) :
				 sched_ep_check_enabled(ep);
	return ret;
}

static int claim(struct sched_ep *ep, struct sched_message_op *op, const void *claimant)
{
	if (!sched_recv_claimed(&ep->port.proto, &op->recv, claimant))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "no message is claimed with context %p", claimant);
	return 0;
}

static int peek(struct sched_ep *ep, struct sched_message_op *op, uint64_t flags)
{
	struct sched_msg_info info = { .tag = op->recv.posted.pattern.tag };
	struct sched_peer *peer = op->recv.posted.pattern.peer;
	struct sched_msg *msg = sched_recv_peek(&ep->port.proto, &op->recv.posted.pattern, &info);

	if (msg && flags & FI_DISCARD) {
		sched_recv_claim(&ep->port.proto, msg, op);
		return claim(ep, op, op);
	}
	if (msg && flags & FI_CLAIM)
		sched_recv_claim(&ep->port.proto, msg, op->op.event.entry.op_context);
	report_message(&op->op, &info);
	/* A caller that probes until a lost peer's message comes would never stop. */
	if (!msg && peer)
		sched_conn_doubt(&peer->conn);
	sched_op_complete(&op->op, SCHED_COUNTERS,
			  msg				   ? 0 :
			  peer && sched_peer_is_lost(peer) ? peer->conn.err :
							     FI_ENOMSG);
	return 0;
}

static int share_buffer(struct sched_message_op *op)
{
	if (op->recv.buffer.count > 1)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "FI_MULTI_RECV takes one iovec");
	op->sharers = malloc(sizeof(*op->sharers));
	if (!op->sharers)
		return sched_refuse(FI_LOG_EP_DATA, FI_ENOMEM, "no memory for an operation");
	*op->sharers = 1;
	op->recv.carve = carve;
	return 0;
}

static int start(struct sched_ep *ep, struct sched_message_op *op, bool has_operand, uint64_t flags)
{
	struct sched_recv *recv = &op->recv;
	int ret;

	recv->gated = false;
	recv->discards = flags & FI_DISCARD;
	sched_fp_mode_save(&op->fp_mode);
	recv->fp_mode = &op->fp_mode;
	recv->done = recv_done;
	recv->carve = NULL;
	recv->keep = NULL;
	op->sharers = NULL;
	sched_list_init(&op->in_receives);

	if (recv->buffer.missing || (has_operand && recv->buffer.len && !recv->operand))
		return sched_refuse_null_buffer();
	if (flags & FI_CLAIM && !op->op.event.entry.op_context)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "FI_CLAIM needs a context");
	if (flags & FI_PEEK)
		return peek(ep, op, flags);
	if (flags & FI_CLAIM)
		return claim(ep, op, op->op.event.entry.op_context);
	if (flags & FI_DISCARD)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "FI_DISCARD needs FI_PEEK or FI_CLAIM");
	ret = flags & FI_MULTI_RECV ? share_buffer(op) : 0;
	if (ret)
		return ret;
	sched_list_append(&ep->receives, &op->in_receives);
	sched_recv_post(&ep->port.proto, recv);
	return 0;
}

/* A small collective whose buffers have moved comes through here before it can start. */
static SCHED_FLATTEN int prepare(struct sched_ep *ep, const struct fi_msg_tagged *msg,
				 uint64_t kind, const void *const *operand, uint64_t flags)
{
	struct sched_recv recv;
	int ret = describe(ep, &recv, msg, kind, operand, flags);

	return ret ? ret :
		     sched_prepare_recv(&ep->port, msg->context, &recv, operand,
					(struct sched_region_args){ 0 });
}

ssize_t sched_post_recv(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t kind,
			const void *const *operand, uint64_t flags)
{
	struct sched_ep *ep = sched_ep_lock(fid);
	struct sched_message_op *op;
	int ret;

	if (flags & FI_SCHEDULE)
		return sched_ep_unlock(ep, prepare(ep, msg, kind, operand, flags));
	if (flags & SCHED_OP_DEFAULTS)
		flags |= ep->rx.op_flags & (kind == FI_MSG ? ~0ULL : ~FI_MULTI_RECV);
	op = sched_op_new(ep, SCHED_POOL_MESSAGES, msg->context, kind | FI_RECV, flags);
	ret = op ? describe(ep, &op->recv, msg, kind, operand, flags) : -FI_ENOMEM;
	if (!ret)
		ret = start(ep, op, operand, flags);
	if (ret && op)
		sched_event_free(ep->domain, &op->op.event);
	sched_port_unlock(&ep->port);
	return ret;
}

int sched_recv_region(struct sched_ep *ep, const struct fi_sched_msg *msg, uint64_t flags,
		      void *context)
{
	const struct fi_msg_tagged head = { .addr = msg->addr,
					    .tag = msg->tag,
					    .ignore = msg->ignore };
	struct sched_region_args args = sched_take_region_flags(msg, &flags);
	struct sched_recv recv;
	int ret = describe(ep, &recv, &head, FI_TAGGED, NULL, flags);

	if (!ret)
		ret = sched_buffer_init_region(&recv.buffer, &msg->region);
	return ret ? ret : sched_prepare_recv(&ep->port, context, &recv, false, args);
}

bool sched_cancel_recv(struct sched_ep *ep, const void *context)
{
	sched_list_for_each (at, &ep->receives) {
		struct sched_message_op *op =
			container_of(at, struct sched_message_op, in_receives);

		if (op->op.event.entry.op_context == context && !op->recv.msg) {
			sched_recv_abort(&ep->port.proto, &op->recv, false);
			return true;
		}
	}
	return false;
}
