/* Sends of every form. */
#include "engine/command.h"
#include "ofi/info.h"
#include "ofi/op.h"

#define SEND_FLAGS (SCHED_TX_OP_FLAGS | FI_REMOTE_CQ_DATA)

static void send_done(struct sched_send *send, int err)
{
	sched_op_complete(&container_of(send, struct sched_message_op, send)->op, SCHED_COUNT_SEND,
			  err);
}

static uint8_t completion_level(uint64_t flags)
{
	/*
	 * MPICH makes FI_DELIVERY_COMPLETE its default for the sake of RMA, and expects what
	 * fi_cq(3) allows: that a message which is kept for a later receive is delivered.
	 */
	if (flags & FI_DELIVERY_COMPLETE && !(flags & SCHED_OP_DEFAULTS))
		return SCHED_SEND_AWAIT_DELIVERY;
	if (flags & FI_MATCH_COMPLETE)
		return SCHED_SEND_AWAIT_MATCH;
	return flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE) ? SCHED_SEND_AWAIT_RECEIPT : 0;
}

/* All but the buffer. */
static int describe_frame(struct sched_ep *ep, struct sched_send *send,
			  const struct fi_msg_tagged *msg, uint64_t kind,
			  const struct sched_reduction *reduction, uint64_t flags)
{
	send->frame = (struct sched_frame){
		.type = SCHED_FRAME_MSG,
		.flags = completion_level(flags) | (kind == FI_TAGGED ? SCHED_TAGGED : 0) |
			 (flags & FI_REMOTE_CQ_DATA ? SCHED_HAS_DATA : 0) |
			 (reduction ? SCHED_REDUCES : 0),
		.datatype = reduction ? reduction->datatype : 0,
		.op = reduction ? reduction->op : 0,
		.tag = msg->tag,
		.data = flags & FI_REMOTE_CQ_DATA ? msg->data : 0,
	};
	return sched_ep_peer(ep, msg->addr, &send->peer);
}

static int describe(struct sched_ep *ep, struct sched_send *send, const struct fi_msg_tagged *msg,
		    uint64_t kind, const struct sched_reduction *reduction, uint64_t flags)
{
	int ret = sched_check_flags(flags, SEND_FLAGS);

	if (!ret)
		ret = sched_buffer_init(&send->buffer, msg->msg_iov, msg->iov_count);
	if (!ret)
		sched_take_desc(ep, &send->buffer, msg->desc);
	if (!ret && reduction)
		ret = sched_check_reduction(reduction, send->buffer.len);
	return ret ? ret : describe_frame(ep, send, msg, kind, reduction, flags);
}

static int admit(struct sched_message_op *op, uint64_t flags)
{
	struct sched_send *send = &op->send;

	if (send->buffer.missing)
		return sched_refuse_null_buffer();
	/* It may have no completion by which to tell of the loss. */
	if (flags & SCHED_OP_QUIET && sched_peer_is_lost(send->peer))
		return sched_refuse(FI_LOG_EP_DATA, send->peer->conn.err, "peer %s is lost: %s",
				    sched_address_str(&send->peer->conn.address),
				    send->peer->conn.why);
	if (!sched_peer_can_send(send->peer, flags & SCHED_OP_QUIET)) {
		sched_conn_doubt(&send->peer->conn);
		return -FI_EAGAIN;
	}
	return flags & FI_INJECT ? sched_inject_buffer(&send->buffer, op->inject) : 0;
}

static int start(struct sched_ep *ep, const struct fi_msg_tagged *msg, uint64_t kind,
		 const struct sched_reduction *reduction, uint64_t flags)
{
	struct sched_message_op *op =
		sched_op_new(ep, SCHED_POOL_MESSAGES, msg->context, kind | FI_SEND, flags);
	int ret = op ? describe(ep, &op->send, msg, kind, reduction, flags) : -FI_ENOMEM;

	if (!ret)
		ret = admit(op, flags);
	if (ret) {
		if (op)
			sched_event_free(ep->domain, &op->op.event);
		return ret;
	}
	op->send.remote_ready = false;
	op->send.keep = NULL;
	op->send.done = send_done;
	sched_send_start(&op->send);
	return 0;
}

/* A small collective whose buffers have moved comes through here before it can start. */
static SCHED_FLATTEN int prepare(struct sched_ep *ep, const struct fi_msg_tagged *msg,
				 uint64_t kind, const struct sched_reduction *reduction,
				 uint64_t flags)
{
	struct sched_send send;
	int ret = describe(ep, &send, msg, kind, reduction, flags);

	return ret ? ret :
		     sched_prepare_send(&ep->port, msg->context, &send,
					(struct sched_region_args){ 0 });
}

ssize_t sched_post_send(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t kind,
			const struct sched_reduction *reduction, uint64_t flags)
{
	struct sched_ep *ep = sched_ep_lock(fid);
	int ret;

	if (flags & FI_SCHEDULE)
		return sched_ep_unlock(ep, prepare(ep, msg, kind, reduction, flags));
	if (flags & SCHED_OP_DEFAULTS)
		flags |= ep->tx.op_flags;
	ret = start(ep, msg, kind, reduction, flags);
	sched_port_unlock(&ep->port);
	return ret;
}

int sched_send_region(struct sched_ep *ep, const struct fi_sched_msg *msg, uint64_t flags,
		      void *context)
{
	const struct fi_msg_tagged head = { .addr = msg->addr, .tag = msg->tag, .data = msg->data };
	struct sched_region_args args = sched_take_region_flags(msg, &flags);
	struct sched_send send;
	int ret = sched_check_flags(flags, SEND_FLAGS);

	if (!ret)
		ret = sched_buffer_init_region(&send.buffer, &msg->region);
	if (!ret)
		ret = describe_frame(ep, &send, &head, FI_TAGGED, NULL, flags);
	return ret ? ret : sched_prepare_send(&ep->port, context, &send, args);
}
