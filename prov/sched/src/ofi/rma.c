/* The calls of fi_rma(3), and what atomics share with them. */
#include "engine/command.h"
#include "ofi/info.h"
#include "ofi/op.h"

static bool fetches(const struct sched_rma_args *args)
{
	return args->verb != SCHED_RMA_WRITE && args->verb != SCHED_RMA_ATOMIC;
}

static uint64_t kind_of(const struct sched_rma_args *args)
{
	return args->verb >= SCHED_RMA_ATOMIC ? FI_ATOMIC : FI_RMA;
}

static void rma_done(struct sched_rma *rma, int err)
{
	sched_op_complete(&container_of(rma, struct sched_rma_op, rma)->op,
			  fetches(&rma->args) ? SCHED_COUNT_READ : SCHED_COUNT_WRITE, err);
}

static int start(struct sched_ep *ep, struct sched_peer *peer, const struct sched_rma_args *args,
		 void *context, uint64_t flags)
{
	struct sched_rma_op *op;
	int ret = 0;

	if (sched_rma_lacks_buffer(args))
		return sched_refuse_null_buffer();
	if (peer->num_rmas >= SCHED_TX_SIZE)
		return -FI_EAGAIN;
	op = sched_op_new(ep, SCHED_POOL_RMAS, context,
			  kind_of(args) | (fetches(args) ? FI_READ : FI_WRITE), flags);
	if (!op)
		return -FI_ENOMEM;
	op->rma = (struct sched_rma){ .peer = peer, .done = rma_done, .args = *args };
	if (flags & FI_INJECT && args->verb != SCHED_RMA_READ) {
		ret = sched_inject_buffer(&op->rma.args.local, op->inject[0]);
		if (!ret)
			ret = sched_inject_buffer(&op->rma.args.compare, op->inject[1]);
	}
	if (ret)
		sched_event_free(ep->domain, &op->op.event);
	else
		sched_rma_start(&op->rma);
	return ret;
}

static int check(const struct sched_ep *ep, const struct sched_rma_args *args, uint64_t flags)
{
	const struct sched_core_domain *core = &ep->domain->core;
	const struct fi_tx_attr *limits = core->info->tx_attr;
	size_t remote_len = 0;

	if (!(ep->caps & kind_of(args)))
		return sched_refuse(FI_LOG_EP_DATA, FI_EOPNOTSUPP,
				    "the endpoint was opened without %s",
				    kind_of(args) == FI_RMA ? "FI_RMA" : "FI_ATOMIC");
	if (!core->type->uses_tcp &&
	    (MAX(args->local.count, MAX(args->compare.count, args->result.count)) >
		     limits->iov_limit ||
	     args->num_remote > limits->rma_iov_limit))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "over this core the call takes %zu local and %zu remote iovecs",
				    limits->iov_limit, limits->rma_iov_limit);
	for (size_t i = 0; i < args->num_remote; i++)
		remote_len += args->remote[i].len;
	if (remote_len != args->local.len)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "the local length, %zu bytes, is not the remote one, %zu",
				    args->local.len, remote_len);
	return sched_check_flags(flags, SCHED_TX_OP_FLAGS | FI_REMOTE_CQ_DATA);
}

ssize_t sched_post_rma(struct fid_ep *fid, struct sched_rma_args *args, fi_addr_t addr,
		       void *context, uint64_t flags)
{
	struct sched_ep *ep = sched_ep_lock(fid);
	struct sched_peer *peer;
	int ret;

	if (flags & SCHED_OP_DEFAULTS)
		flags |= ep->tx.op_flags;
	/* Messages may take another link, so only delivery orders a write before a later one. */
	args->flags = FI_COMPLETION | (flags & FI_REMOTE_CQ_DATA) |
		      (fetches(args) ? 0 : FI_DELIVERY_COMPLETE);
	ret = check(ep, args, flags);
	if (!ret)
		ret = sched_ep_peer(ep, addr, &peer);
	if (!ret && flags & FI_SCHEDULE)
		ret = sched_prepare_rma(&ep->port, context, peer, args);
	else if (!ret)
		ret = start(ep, peer, args, context, flags);
	sched_port_unlock(&ep->port);
	return ret;
}

int sched_check_remote_count(const void *remote, size_t count)
{
	if (!remote || !count || count > SCHED_IOV_LIMIT)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "the call takes 1 to %d remote iovecs", SCHED_IOV_LIMIT);
	return 0;
}

static ssize_t post_msg(struct fid_ep *ep, enum sched_rma_verb verb, const struct fi_msg_rma *msg,
			uint64_t flags)
{
	struct sched_rma_args args = {
		.verb = verb, .element = 1, .data = msg->data, .num_remote = msg->rma_iov_count
	};
	int ret = sched_check_remote_count(msg->rma_iov, msg->rma_iov_count);

	if (!ret)
		ret = sched_buffer_init(&args.local, msg->msg_iov, msg->iov_count);
	if (ret)
		return ret;
	sched_take_desc(sched_ep_of(ep), &args.local, msg->desc);
	memcpy(args.remote, msg->rma_iov, args.num_remote * sizeof(*args.remote));
	return sched_post_rma(ep, &args, msg->addr, msg->context, flags);
}

/* With one remote region, as long as the local iovecs together. */
static ssize_t post_iov(struct fid_ep *ep, enum sched_rma_verb verb, const struct iovec *iov,
			void **desc, size_t count, fi_addr_t peer, uint64_t addr, uint64_t key,
			uint64_t data, void *context, uint64_t flags)
{
	struct sched_rma_args args = { .verb = verb, .element = 1, .data = data, .num_remote = 1 };
	int ret = sched_buffer_init(&args.local, iov, count);

	sched_take_desc(sched_ep_of(ep), &args.local, desc);
	args.remote[0] = (struct fi_rma_iov){ addr, args.local.len, key };
	return ret ? ret : sched_post_rma(ep, &args, peer, context, flags);
}

static ssize_t rma_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return post_iov(ep, SCHED_RMA_READ, iov, desc, count, peer, addr, key, 0, context,
			SCHED_OP_DEFAULTS);
}

static ssize_t rma_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t peer,
			uint64_t addr, uint64_t key, void *context)
{
	return rma_readv(ep, SCHED_ONE_IOV(buf, len), &desc, 1, peer, addr, key, context);
}

static ssize_t rma_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_msg(ep, SCHED_RMA_READ, msg, sched_user_flags(flags));
}

static ssize_t rma_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t peer, uint64_t addr, uint64_t key, void *context)
{
	return post_iov(ep, SCHED_RMA_WRITE, iov, desc, count, peer, addr, key, 0, context,
			SCHED_OP_DEFAULTS);
}

static ssize_t rma_write(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t peer,
			 uint64_t addr, uint64_t key, void *context)
{
	return rma_writev(ep, SCHED_ONE_IOV(buf, len), &desc, 1, peer, addr, key, context);
}

static ssize_t rma_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_msg(ep, SCHED_RMA_WRITE, msg, sched_user_flags(flags));
}

static ssize_t rma_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t peer,
			  uint64_t addr, uint64_t key)
{
	return post_iov(ep, SCHED_RMA_WRITE, SCHED_ONE_IOV(buf, len), NULL, 1, peer, addr, key, 0,
			NULL, SCHED_OP_INJECT);
}

static ssize_t rma_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			     uint64_t data, fi_addr_t peer, uint64_t addr, uint64_t key,
			     void *context)
{
	return post_iov(ep, SCHED_RMA_WRITE, SCHED_ONE_IOV(buf, len), &desc, 1, peer, addr, key,
			data, context, SCHED_OP_DEFAULTS | FI_REMOTE_CQ_DATA);
}

static ssize_t rma_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
			      fi_addr_t peer, uint64_t addr, uint64_t key)
{
	return post_iov(ep, SCHED_RMA_WRITE, SCHED_ONE_IOV(buf, len), NULL, 1, peer, addr, key,
			data, NULL, SCHED_OP_INJECT | FI_REMOTE_CQ_DATA);
}

struct fi_ops_rma sched_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = rma_read,
	.readv = rma_readv,
	.readmsg = rma_readmsg,
	.write = rma_write,
	.writev = rma_writev,
	.writemsg = rma_writemsg,
	.inject = rma_inject,
	.writedata = rma_writedata,
	.injectdata = rma_injectdata,
};
