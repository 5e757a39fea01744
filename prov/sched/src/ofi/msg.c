/* The calls of fi_msg(3) and fi_tagged(3), all brought to one form. */
#include "ofi/op.h"

static ssize_t recv_as(uint64_t kind, struct fid_ep *ep, const struct iovec *iov, void **desc,
		       size_t count, fi_addr_t addr, uint64_t tag, uint64_t ignore, void *context,
		       uint64_t flags)
{
	struct fi_msg_tagged msg = { iov, desc, count, addr, tag, ignore, context, 0 };

	return sched_post_recv(ep, &msg, kind, NULL, flags);
}

static ssize_t send_as(uint64_t kind, struct fid_ep *ep, const struct iovec *iov, void **desc,
		       size_t count, fi_addr_t addr, uint64_t tag, uint64_t data, void *context,
		       uint64_t flags)
{
	struct fi_msg_tagged msg = { iov, desc, count, addr, tag, 0, context, data };

	return sched_post_send(ep, &msg, kind, NULL, flags);
}

static ssize_t msg_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t addr, void *context)
{
	return recv_as(FI_MSG, ep, iov, desc, count, addr, 0, 0, context, SCHED_OP_DEFAULTS);
}

static ssize_t msg_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t addr,
			void *context)
{
	return msg_recvv(ep, SCHED_ONE_IOV(buf, len), &desc, 1, addr, context);
}

static ssize_t msg_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return recv_as(FI_MSG, ep, msg->msg_iov, msg->desc, msg->iov_count, msg->addr, 0, 0,
		       msg->context, sched_user_flags(flags));
}

static ssize_t msg_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t addr, void *context)
{
	return send_as(FI_MSG, ep, iov, desc, count, addr, 0, 0, context, SCHED_OP_DEFAULTS);
}

static ssize_t msg_send(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t addr,
			void *context)
{
	return msg_sendv(ep, SCHED_ONE_IOV(buf, len), &desc, 1, addr, context);
}

static ssize_t msg_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return send_as(FI_MSG, ep, msg->msg_iov, msg->desc, msg->iov_count, msg->addr, 0, msg->data,
		       msg->context, sched_user_flags(flags));
}

static ssize_t msg_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t addr)
{
	return send_as(FI_MSG, ep, SCHED_ONE_IOV(buf, len), NULL, 1, addr, 0, 0, NULL,
		       SCHED_OP_INJECT);
}

static ssize_t msg_senddata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			    uint64_t data, fi_addr_t addr, void *context)
{
	return send_as(FI_MSG, ep, SCHED_ONE_IOV(buf, len), &desc, 1, addr, 0, data, context,
		       SCHED_OP_DEFAULTS | FI_REMOTE_CQ_DATA);
}

static ssize_t msg_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
			      fi_addr_t addr)
{
	return send_as(FI_MSG, ep, SCHED_ONE_IOV(buf, len), NULL, 1, addr, 0, data, NULL,
		       SCHED_OP_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_msg sched_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = msg_recv,
	.recvv = msg_recvv,
	.recvmsg = msg_recvmsg,
	.send = msg_send,
	.sendv = msg_sendv,
	.sendmsg = msg_sendmsg,
	.inject = msg_inject,
	.senddata = msg_senddata,
	.injectdata = msg_injectdata,
};

static ssize_t tagged_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t addr, uint64_t tag, uint64_t ignore, void *context)
{
	return recv_as(FI_TAGGED, ep, iov, desc, count, addr, tag, ignore, context,
		       SCHED_OP_DEFAULTS);
}

static ssize_t tagged_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t addr,
			   uint64_t tag, uint64_t ignore, void *context)
{
	return tagged_recvv(ep, SCHED_ONE_IOV(buf, len), &desc, 1, addr, tag, ignore, context);
}

static ssize_t tagged_recvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return sched_post_recv(ep, msg, FI_TAGGED, NULL, sched_user_flags(flags));
}

static ssize_t tagged_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			    fi_addr_t addr, uint64_t tag, void *context)
{
	return send_as(FI_TAGGED, ep, iov, desc, count, addr, tag, 0, context, SCHED_OP_DEFAULTS);
}

static ssize_t tagged_send(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			   fi_addr_t addr, uint64_t tag, void *context)
{
	return tagged_sendv(ep, SCHED_ONE_IOV(buf, len), &desc, 1, addr, tag, context);
}

static ssize_t tagged_sendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return sched_post_send(ep, msg, FI_TAGGED, NULL, sched_user_flags(flags));
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t addr,
			     uint64_t tag)
{
	return send_as(FI_TAGGED, ep, SCHED_ONE_IOV(buf, len), NULL, 1, addr, tag, 0, NULL,
		       SCHED_OP_INJECT);
}

static ssize_t tagged_senddata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			       uint64_t data, fi_addr_t addr, uint64_t tag, void *context)
{
	return send_as(FI_TAGGED, ep, SCHED_ONE_IOV(buf, len), &desc, 1, addr, tag, data, context,
		       SCHED_OP_DEFAULTS | FI_REMOTE_CQ_DATA);
}

static ssize_t tagged_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
				 fi_addr_t addr, uint64_t tag)
{
	return send_as(FI_TAGGED, ep, SCHED_ONE_IOV(buf, len), NULL, 1, addr, tag, data, NULL,
		       SCHED_OP_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_tagged sched_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = tagged_recv,
	.recvv = tagged_recvv,
	.recvmsg = tagged_recvmsg,
	.send = tagged_send,
	.sendv = tagged_sendv,
	.sendmsg = tagged_sendmsg,
	.inject = tagged_inject,
	.senddata = tagged_senddata,
	.injectdata = tagged_injectdata,
};
