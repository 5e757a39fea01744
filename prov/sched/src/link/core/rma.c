/* Passing a kept RMA or atomic call to the core. */
#include <sys/param.h>

#include "link/core/transmit.h"

enum operand {
	LOCAL,
	COMPARE,
	RESULT,
	OPERANDS
};

struct descriptors {
	void *of[OPERANDS][SCHED_IOV_LIMIT];
};

void sched_core_release_regions(struct transmit *transmit)
{
	for (struct sched_region **region = transmit->regions; *region; region++)
		sched_region_release(*region);
	free(transmit->regions);
	transmit->regions = NULL;
}

/* For a core with FI_MR_LOCAL.  It may follow the descriptor of an empty part too. */
static bool hold_regions(struct sched_core *core, struct transmit *transmit,
			 const struct sched_rma_args *args, struct descriptors *desc)
{
	const struct sched_buffer *buffers[] = { &args->local, &args->compare, &args->result };
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	struct sched_region **next = calloc(OPERANDS * SCHED_IOV_LIMIT + 1, sizeof(*next));

	transmit->regions = next;
	for (int i = 0; next && i < OPERANDS; i++) {
		const struct sched_buffer *buffer = buffers[i];
		uint64_t access = i == RESULT || args->verb == SCHED_RMA_READ ? FI_READ : FI_WRITE;

		desc->of[i][0] = core->any_desc;
		for (uint32_t part = 0; part < buffer->count && !buffer->missing; part++) {
			if (!sched_core_get_region(core, &buffer->iov[part], buffer->desc, access,
						   i || part ? NULL : args->keep, next))
				return false;
			desc->of[i][part] = sched_region_desc(*next++);
		}
	}
	return next;
}

static size_t padded(const struct sched_buffer *buffer)
{
	return roundup(buffer->len, SCHED_CUT);
}

/*
 * Cores do atomics in software, which finishes one whenever its target wakes, and nothing can stop
 * that.  So they get copies.  The result comes first.
 */
static bool copy_operands(struct sched_core *core, struct transmit *transmit,
			  struct sched_rma_args *args, struct descriptors *desc)
{
	struct sched_buffer *buffers[] = { &args->local, &args->compare, &args->result };
	size_t size = padded(&args->local) + padded(&args->compare) + padded(&args->result), at = 0;

	if (size <= core->outbox.size &&
	    (core->outbox.num_free > MIN(RESERVED_SLOTS, core->outbox.count / 2) ||
	     sched_slab_grow(core, &core->outbox)))
		transmit->slot = sched_slab_take(&core->outbox);
	else if (!(transmit->gathered = malloc(MAX(size, 1))))
		return false;
	for (int i = OPERANDS; i--; at += padded(buffers[i])) {
		char *copy = copies_of(transmit) + at;

		if (i != RESULT && buffers[i]->len && !buffers[i]->missing)
			sched_buffer_gather(buffers[i], 0, copy, buffers[i]->len);
		*buffers[i] = sched_buffer_of(copy, buffers[i]->len);
		desc->of[i][0] = transmit->slot ? transmit->slot->desc : NULL;
	}
	args->keep = NULL;
	return true;
}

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
			   struct descriptors *desc, void *context)
{
	struct fi_ioc local[SCHED_IOV_LIMIT], compare[SCHED_IOV_LIMIT], result[SCHED_IOV_LIMIT];
	size_t num_compare = count_elements(compare, &args->compare, args->element);
	size_t num_result = count_elements(result, &args->result, args->element);
	struct fi_rma_ioc remote[SCHED_IOV_LIMIT];
	struct fi_msg_atomic msg = {
		.msg_iov = local,
		.desc = desc->of[LOCAL],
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
		return fi_fetch_atomicmsg(ep, &msg, result, desc->of[RESULT], num_result,
					  args->flags);
	return fi_compare_atomicmsg(ep, &msg, compare, desc->of[COMPARE], num_compare, result,
				    desc->of[RESULT], num_result, args->flags);
}

static ssize_t post(struct fid_ep *ep, fi_addr_t addr, const struct sched_rma_args *args,
		    struct descriptors *desc, void *context)
{
	struct fi_msg_rma msg = {
		.msg_iov = args->local.iov,
		.desc = desc->of[LOCAL],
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
	return post_atomic(ep, addr, args, desc, context);
}

ssize_t sched_core_post_rma(struct transmit *transmit, const struct sched_rma_args *args)
{
	struct sched_core *core = sched_core_of(transmit->conn);
	struct descriptors desc = { 0 };
	struct sched_rma_args copied;
	ssize_t ret = -FI_ENOMEM;

	if (core->reads && args->verb != SCHED_RMA_READ && args->verb != SCHED_RMA_WRITE) {
		transmit->result = &args->result;
		copied = *args;
		args = &copied;
		if (!copy_operands(core, transmit, &copied, &desc))
			return ret;
	}
	if (!(core->mr_mode & FI_MR_LOCAL) || transmit->slot ||
	    hold_regions(core, transmit, args, &desc))
		ret = post(core->ep, sched_core_peer(transmit->conn)->addr, args, &desc,
			   &transmit->op);
	core->link.links->counts.rmas += !ret;
	return ret;
}
