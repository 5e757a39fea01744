#include "ofi/op.h"

#include <inttypes.h>

#include "reduce/reduce.h"

/* Programs pass these to any call, and no provider minds. */
#define HARMLESS_FLAGS                                                                     \
	(FI_SCHEDULE | FI_COMPLETION | FI_MORE | FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | \
	 FI_SEND | FI_RECV | FI_READ | FI_WRITE | SCHED_OP_PRIVATE)
#define NEVER_SCHEDULED (FI_INJECT | FI_PEEK | FI_CLAIM | FI_DISCARD | FI_MULTI_RECV | FI_TRIGGER)

static SCHED_COLD int refuse_flags(uint64_t refused, bool scheduled)
{
	static const struct {
		uint64_t flag;
		const char *name;
	} names[] = {
		{ FI_INJECT, "FI_INJECT" },   { FI_PEEK, "FI_PEEK" },
		{ FI_CLAIM, "FI_CLAIM" },     { FI_DISCARD, "FI_DISCARD" },
		{ FI_TRIGGER, "FI_TRIGGER" }, { FI_MULTI_RECV, "FI_MULTI_RECV" },
		{ FI_FENCE, "FI_FENCE" },
	};

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		if (refused & names[i].flag)
			return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
					    "the flag %s is not allowed %s", names[i].name,
					    scheduled ? "with FI_SCHEDULE" : "in this call");
	}
	return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "unknown flags 0x%" PRIx64 " for this call",
			    refused);
}

int sched_check_flags(uint64_t flags, uint64_t allowed)
{
	uint64_t refused = flags & ~(allowed | HARMLESS_FLAGS);

	if (flags & FI_SCHEDULE)
		refused |= flags & NEVER_SCHEDULED;
	return refused ? refuse_flags(refused, flags & FI_SCHEDULE) : 0;
}

int sched_check_reduction(const struct sched_reduction *reduction, size_t len)
{
	if (!sched_reduce_kernel(reduction->datatype, reduction->op))
		return sched_refuse(FI_LOG_EP_DATA, FI_EOPNOTSUPP,
				    "op %d cannot reduce datatype %d", reduction->op,
				    reduction->datatype);
	if (len & (sched_reduce_element_size(reduction->datatype) - 1))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "%zu bytes are not a whole number of elements of %zu bytes",
				    len, sched_reduce_element_size(reduction->datatype));
	return 0;
}

int sched_inject_buffer(struct sched_buffer *buffer, char *room)
{
	if (buffer->len > SCHED_INJECT_SIZE)
		return sched_refuse(FI_LOG_EP_DATA, FI_EMSGSIZE,
				    "%zu bytes are past inject_size, %zu", buffer->len,
				    SCHED_INJECT_SIZE);
	if (buffer->len && !buffer->missing) {
		sched_buffer_gather(buffer, 0, room, buffer->len);
		buffer->iov[0] = (struct iovec){ room, buffer->len };
		buffer->count = 1;
	}
	return 0;
}

int sched_refuse_null_buffer(void)
{
	return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "a buffer is NULL, without FI_SCHEDULE");
}

static struct sched_direction *direction_of(struct sched_ep *ep, uint64_t cq_flags)
{
	return cq_flags & (FI_RECV | FI_REMOTE_WRITE) ? &ep->rx : &ep->tx;
}

void *sched_op_new(struct sched_ep *ep, enum sched_op_pool pool, void *context, uint64_t cq_flags,
		   uint64_t flags)
{
	struct sched_op *op = sched_event_new(ep->domain, pool, context, cq_flags);

	if (!op) {
		sched_warn(FI_LOG_EP_DATA, "no memory for an operation");
		return NULL;
	}
	op->ep = ep;
	op->reports = !(flags & SCHED_OP_QUIET) &&
		      (flags & FI_COMPLETION || !direction_of(ep, cq_flags)->selective);
	return op;
}

void sched_op_complete(struct sched_op *op, enum sched_counted counted, int err)
{
	struct sched_ep *ep = op->ep;
	struct sched_cq *cq = direction_of(ep, op->event.entry.flags)->cq;

	op->event.err = err;
	if (counted < SCHED_COUNTERS && ep->cntrs[counted] && !ep->closing)
		sched_cntr_count(ep->cntrs[counted], err);
	if (cq && (op->reports || err) && !ep->closing)
		sched_cq_write(cq, &op->event);
	else
		sched_event_free(ep->domain, &op->event);
	sched_engine_signal(&ep->domain->engine);
}

void sched_report_remote_write(struct sched_proto *proto, const struct fi_cq_data_entry *entry)
{
	struct sched_ep *ep = container_of(proto, struct sched_ep, port.proto);
	struct sched_op *op = sched_op_new(ep, SCHED_POOL_MESSAGES, NULL,
					   (entry->flags & FI_ATOMIC ? FI_ATOMIC : FI_RMA) |
						   FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
					   FI_COMPLETION);

	if (!op)
		return;
	op->event.entry.len = entry->len;
	op->event.entry.data = entry->data;
	sched_op_complete(op, SCHED_COUNTERS, 0);
}
