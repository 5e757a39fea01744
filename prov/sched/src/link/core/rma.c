/* Passing a kept RMA or atomic call to the core. */
#include "link/core/core.h"

/* Returns the number of entries.  Cores want at least one, even if it is empty. */
static size_t count_elements(struct fi_ioc *ioc, const struct sched_buffer *buffer, size_t element)
{
	size_t count = buffer->count ? buffer->count : 1;

	for (size_t i = 0; i < count; i++)
		ioc[i] = (struct fi_ioc){ buffer->iov[i].iov_base,
					  buffer->iov[i].iov_len / element };
	return count;
}

static ssize_t post_atomic(struct fid_ep *ep, fi_addr_t addr, const struct sched_rma_args *args,
			   void *context)
{
	struct fi_ioc local[SCHED_IOV_LIMIT], compare[SCHED_IOV_LIMIT], result[SCHED_IOV_LIMIT];
	size_t num_compare = count_elements(compare, &args->compare, args->element);
	size_t num_result = count_elements(result, &args->result, args->element);
	struct fi_rma_ioc remote[SCHED_IOV_LIMIT];
	void *desc[SCHED_IOV_LIMIT] = { 0 };
	struct fi_msg_atomic msg = {
		.msg_iov = local,
		.desc = desc,
		.iov_count = count_elements(local, &args->local, args->element),
		.addr = addr,
		.rma_iov = remote,
		.rma_iov_count = args->num_remote,
		.datatype = args->datatype,
		.op = args->op,
		.context = context,
		.data = args->data,
	};

	for (size_t i = 0; i < args->num_remote; i++)
		remote[i] = (struct fi_rma_ioc){ args->remote[i].addr,
						 args->remote[i].len / args->element,
						 args->remote[i].key };
	if (args->verb == SCHED_RMA_ATOMIC)
		return fi_atomicmsg(ep, &msg, args->flags);
	if (args->verb == SCHED_RMA_FETCH)
		return fi_fetch_atomicmsg(ep, &msg, result, desc, num_result, args->flags);
	return fi_compare_atomicmsg(ep, &msg, compare, desc, num_compare, result, desc, num_result,
				    args->flags);
}

ssize_t sched_core_post_rma(struct fid_ep *ep, fi_addr_t addr, const struct sched_rma_args *args,
			    void *context)
{
	void *desc[SCHED_IOV_LIMIT] = { 0 };
	struct fi_msg_rma msg = {
		.msg_iov = args->local.iov,
		.desc = desc,
		.iov_count = args->local.count ? args->local.count : 1,
		.addr = addr,
		.rma_iov = args->remote,
		.rma_iov_count = args->num_remote,
		.context = context,
		.data = args->data,
	};

	if (args->verb == SCHED_RMA_READ)
		return fi_readmsg(ep, &msg, args->flags);
	if (args->verb == SCHED_RMA_WRITE)
		return fi_writemsg(ep, &msg, args->flags);
	return post_atomic(ep, addr, args, context);
}
