/* The calls of fi_atomic(3), which the core carries out. */
#include "ofi/op.h"
#include "reduce/reduce.h"

#define ONE_IOC(buf, count) (&(struct fi_ioc){ (void *)(buf), (count) })

struct iocs {
	const struct fi_ioc *ioc;
	size_t count;
	void **desc;
};

/* One call, whichever its form. */
struct call {
	enum sched_rma_verb verb;
	enum fi_datatype datatype;
	enum fi_op op;
	struct iocs local;
	struct iocs compare;
	struct iocs result;
	fi_addr_t peer;
	void *context;
};

static int valid(struct fid_ep *fid, enum sched_rma_verb verb, enum fi_datatype datatype,
		 enum fi_op op, size_t *count)
{
	struct sched_ep *ep = sched_ep_lock(fid);
	struct fid_ep *core = sched_ep_core(ep);
	int ret;

	/* Every datatype whose size we know can be summed. */
	if (!(ep->caps & FI_ATOMIC) || !sched_reduce_kernel(datatype, FI_SUM))
		ret = -FI_EOPNOTSUPP;
	else if (verb == SCHED_RMA_ATOMIC)
		ret = fi_atomicvalid(core, datatype, op, count);
	else if (verb == SCHED_RMA_FETCH)
		ret = fi_fetch_atomicvalid(core, datatype, op, count);
	else
		ret = fi_compare_atomicvalid(core, datatype, op, count);
	return (int)sched_ep_unlock(ep, ret);
}

static int to_buffer(struct fid_ep *ep, struct sched_buffer *buffer, const struct iocs *iocs,
		     size_t element)
{
	struct iovec iov[SCHED_IOV_LIMIT] = { 0 };
	int ret;

	for (size_t i = 0; iocs->ioc && i < iocs->count && i < SCHED_IOV_LIMIT; i++) {
		iov[i].iov_base = iocs->ioc[i].addr;
		if (__builtin_mul_overflow(iocs->ioc[i].count, element, &iov[i].iov_len))
			iov[i].iov_len = SIZE_MAX;
	}
	ret = sched_buffer_init(buffer, iocs->ioc ? iov : NULL, iocs->count);
	if (!ret)
		sched_take_desc(sched_ep_of(ep), buffer, iocs->desc);
	return ret;
}

static int describe(struct fid_ep *ep, struct sched_rma_args *args, const struct call *call)
{
	size_t most;
	int ret;

	if (valid(ep, call->verb, call->datatype, call->op, &most))
		return sched_refuse(FI_LOG_EP_DATA, FI_EOPNOTSUPP,
				    "this endpoint has no such atomic: op %d on datatype %d",
				    call->op, call->datatype);
	*args = (struct sched_rma_args){ .verb = call->verb,
					 .datatype = call->datatype,
					 .op = call->op,
					 .element = sched_reduce_element_size(call->datatype) };
	ret = to_buffer(ep, &args->local, &call->local, args->element);
	if (!ret)
		ret = to_buffer(ep, &args->compare, &call->compare, args->element);
	if (!ret)
		ret = to_buffer(ep, &args->result, &call->result, args->element);
	if (ret)
		return ret;
	if (call->op == FI_ATOMIC_READ)
		args->local = sched_buffer_of(NULL, args->result.len);
	if (args->local.len / args->element > most)
		return sched_refuse(FI_LOG_EP_DATA, FI_EMSGSIZE,
				    "an atomic takes at most %zu elements", most);
	if ((call->verb != SCHED_RMA_ATOMIC && args->result.len < args->local.len) ||
	    (call->verb == SCHED_RMA_COMPARE && args->compare.len < args->local.len))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "the result or compare buffer is too short");
	return 0;
}

/* With one remote region, as long as the operands together. */
static ssize_t post_at(struct fid_ep *ep, const struct call *call, uint64_t addr, uint64_t key,
		       uint64_t flags)
{
	struct sched_rma_args args;
	int ret = describe(ep, &args, call);

	if (ret)
		return ret;
	args.num_remote = 1;
	args.remote[0] = (struct fi_rma_iov){ addr, args.local.len, key };
	return sched_post_rma(ep, &args, call->peer, call->context, flags);
}

static ssize_t post_msg(struct fid_ep *ep, enum sched_rma_verb verb,
			const struct fi_msg_atomic *msg, struct iocs compare, struct iocs result,
			uint64_t flags)
{
	struct call call = { verb,	msg->datatype,
			     msg->op,	{ msg->msg_iov, msg->iov_count, msg->desc },
			     compare,	result,
			     msg->addr, msg->context };
	struct sched_rma_args args;
	int ret = sched_check_remote_count(msg->rma_iov, msg->rma_iov_count);

	if (!ret)
		ret = describe(ep, &args, &call);
	if (ret)
		return ret;
	args.data = msg->data;
	args.num_remote = msg->rma_iov_count;
	for (size_t i = 0; i < args.num_remote; i++)
		args.remote[i] = (struct fi_rma_iov){ msg->rma_iov[i].addr,
						      msg->rma_iov[i].count * args.element,
						      msg->rma_iov[i].key };
	return sched_post_rma(ep, &args, msg->addr, msg->context, sched_user_flags(flags));
}

static const struct iocs none;

static ssize_t atomic_writev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc, size_t count,
			     fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype datatype,
			     enum fi_op op, void *context)
{
	struct call call = { SCHED_RMA_ATOMIC, datatype, op, { iov, count, desc }, none, none, peer,
			     context };

	return post_at(ep, &call, addr, key, SCHED_OP_DEFAULTS);
}

static ssize_t atomic_write(struct fid_ep *ep, const void *buf, size_t count, void *desc,
			    fi_addr_t peer, uint64_t addr, uint64_t key, enum fi_datatype datatype,
			    enum fi_op op, void *context)
{
	return atomic_writev(ep, ONE_IOC(buf, count), &desc, 1, peer, addr, key, datatype, op,
			     context);
}

static ssize_t atomic_writemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags)
{
	return post_msg(ep, SCHED_RMA_ATOMIC, msg, none, none, flags);
}

static ssize_t atomic_inject(struct fid_ep *ep, const void *buf, size_t count, fi_addr_t peer,
			     uint64_t addr, uint64_t key, enum fi_datatype datatype, enum fi_op op)
{
	struct call call = { SCHED_RMA_ATOMIC,
			     datatype,
			     op,
			     { ONE_IOC(buf, count), 1, NULL },
			     none,
			     none,
			     peer,
			     NULL };

	return post_at(ep, &call, addr, key, SCHED_OP_INJECT);
}

static ssize_t atomic_readwritev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
				 size_t count, struct fi_ioc *resultv, void **result_desc,
				 size_t result_count, fi_addr_t peer, uint64_t addr, uint64_t key,
				 enum fi_datatype datatype, enum fi_op op, void *context)
{
	struct call call = { SCHED_RMA_FETCH,
			     datatype,
			     op,
			     { iov, count, desc },
			     none,
			     { resultv, result_count, result_desc },
			     peer,
			     context };

	return post_at(ep, &call, addr, key, SCHED_OP_DEFAULTS);
}

static ssize_t atomic_readwrite(struct fid_ep *ep, const void *buf, size_t count, void *desc,
				void *result, void *result_desc, fi_addr_t peer, uint64_t addr,
				uint64_t key, enum fi_datatype datatype, enum fi_op op,
				void *context)
{
	return atomic_readwritev(ep, ONE_IOC(buf, count), &desc, 1, ONE_IOC(result, count),
				 &result_desc, 1, peer, addr, key, datatype, op, context);
}

static ssize_t atomic_readwritemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				   struct fi_ioc *resultv, void **result_desc, size_t result_count,
				   uint64_t flags)
{
	return post_msg(ep, SCHED_RMA_FETCH, msg, none,
			(struct iocs){ resultv, result_count, result_desc }, flags);
}

static ssize_t atomic_compwritev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
				 size_t count, const struct fi_ioc *comparev, void **compare_desc,
				 size_t compare_count, struct fi_ioc *resultv, void **result_desc,
				 size_t result_count, fi_addr_t peer, uint64_t addr, uint64_t key,
				 enum fi_datatype datatype, enum fi_op op, void *context)
{
	struct call call = { SCHED_RMA_COMPARE,
			     datatype,
			     op,
			     { iov, count, desc },
			     { comparev, compare_count, compare_desc },
			     { resultv, result_count, result_desc },
			     peer,
			     context };

	return post_at(ep, &call, addr, key, SCHED_OP_DEFAULTS);
}

static ssize_t atomic_compwrite(struct fid_ep *ep, const void *buf, size_t count, void *desc,
				const void *compare, void *compare_desc, void *result,
				void *result_desc, fi_addr_t peer, uint64_t addr, uint64_t key,
				enum fi_datatype datatype, enum fi_op op, void *context)
{
	return atomic_compwritev(ep, ONE_IOC(buf, count), &desc, 1, ONE_IOC(compare, count),
				 &compare_desc, 1, ONE_IOC(result, count), &result_desc, 1, peer,
				 addr, key, datatype, op, context);
}

static ssize_t atomic_compwritemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				   const struct fi_ioc *comparev, void **compare_desc,
				   size_t compare_count, struct fi_ioc *resultv, void **result_desc,
				   size_t result_count, uint64_t flags)
{
	return post_msg(ep, SCHED_RMA_COMPARE, msg,
			(struct iocs){ comparev, compare_count, compare_desc },
			(struct iocs){ resultv, result_count, result_desc }, flags);
}

static int atomic_writevalid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
			     size_t *count)
{
	return valid(ep, SCHED_RMA_ATOMIC, datatype, op, count);
}

static int atomic_readwritevalid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
				 size_t *count)
{
	return valid(ep, SCHED_RMA_FETCH, datatype, op, count);
}

static int atomic_compwritevalid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
				 size_t *count)
{
	return valid(ep, SCHED_RMA_COMPARE, datatype, op, count);
}

struct fi_ops_atomic sched_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = atomic_write,
	.writev = atomic_writev,
	.writemsg = atomic_writemsg,
	.inject = atomic_inject,
	.readwrite = atomic_readwrite,
	.readwritev = atomic_readwritev,
	.readwritemsg = atomic_readwritemsg,
	.compwrite = atomic_compwrite,
	.compwritev = atomic_compwritev,
	.compwritemsg = atomic_compwritemsg,
	.writevalid = atomic_writevalid,
	.readwritevalid = atomic_readwritevalid,
	.compwritevalid = atomic_compwritevalid,
};
