/* The calls of fi_collective(3), each turned into the general form.  Descriptors are ignored. */
#include "coll/coll.h"

#define NO_ROOT FI_ADDR_NOTAVAIL

static ssize_t post(struct fid_ep *ep, enum fi_collective_op coll, const void *buf, void *result,
		    size_t count, fi_addr_t coll_addr, fi_addr_t root, enum fi_datatype datatype,
		    enum fi_op op, uint64_t flags, void *context)
{
	struct fi_ioc input = { (void *)buf, count }, output = { result, count };
	struct coll_args call = {
		.msg = { &input, NULL, 1, coll_addr, root, coll, datatype, op, context },
		.resultv = &output,
		.result_count = 1,
		.counts_blocks = true,
		.flags = flags,
	};

	return coll_start(ep, &call);
}

static ssize_t barrier2(struct fid_ep *ep, fi_addr_t coll_addr, uint64_t flags, void *context)
{
	return post(ep, FI_BARRIER, NULL, NULL, 0, coll_addr, NO_ROOT, FI_VOID, FI_NOOP, flags,
		    context);
}

static ssize_t barrier(struct fid_ep *ep, fi_addr_t coll_addr, void *context)
{
	return barrier2(ep, coll_addr, sched_addon_op_flags(ep) & FI_COMPLETION, context);
}

static ssize_t broadcast(struct fid_ep *ep, void *buf, size_t count, SCHED_UNUSED void *desc,
			 fi_addr_t coll_addr, fi_addr_t root, enum fi_datatype datatype,
			 uint64_t flags, void *context)
{
	return post(ep, FI_BROADCAST, buf, NULL, count, coll_addr, root, datatype, FI_NOOP, flags,
		    context);
}

/* The arguments with which all the others begin. */
#define BUFFERS                                                                                  \
	struct fid_ep *ep, const void *buf, size_t count, SCHED_UNUSED void *desc, void *result, \
		SCHED_UNUSED void *result_desc, fi_addr_t coll_addr
#define POST(coll, root, op) \
	post(ep, coll, buf, result, count, coll_addr, root, datatype, op, flags, context)

static ssize_t alltoall(BUFFERS, enum fi_datatype datatype, uint64_t flags, void *context)
{
	return POST(FI_ALLTOALL, NO_ROOT, FI_NOOP);
}

static ssize_t allreduce(BUFFERS, enum fi_datatype datatype, enum fi_op op, uint64_t flags,
			 void *context)
{
	return POST(FI_ALLREDUCE, NO_ROOT, op);
}

static ssize_t allgather(BUFFERS, enum fi_datatype datatype, uint64_t flags, void *context)
{
	return POST(FI_ALLGATHER, NO_ROOT, FI_NOOP);
}

static ssize_t reduce_scatter(BUFFERS, enum fi_datatype datatype, enum fi_op op, uint64_t flags,
			      void *context)
{
	return POST(FI_REDUCE_SCATTER, NO_ROOT, op);
}

static ssize_t reduce(BUFFERS, fi_addr_t root, enum fi_datatype datatype, enum fi_op op,
		      uint64_t flags, void *context)
{
	return POST(FI_REDUCE, root, op);
}

static ssize_t scatter(BUFFERS, fi_addr_t root, enum fi_datatype datatype, uint64_t flags,
		       void *context)
{
	return POST(FI_SCATTER, root, FI_NOOP);
}

static ssize_t gather(BUFFERS, fi_addr_t root, enum fi_datatype datatype, uint64_t flags,
		      void *context)
{
	return POST(FI_GATHER, root, FI_NOOP);
}

static ssize_t post_msg(struct fid_ep *ep, const struct fi_msg_collective *msg,
			struct fi_ioc *resultv, SCHED_UNUSED void **result_desc,
			size_t result_count, uint64_t flags)
{
	return coll_start(ep, &(struct coll_args){ .msg = *msg,
						   .resultv = resultv,
						   .result_count = result_count,
						   .flags = flags });
}

static struct fi_ops_collective ops = {
	.size = sizeof(struct fi_ops_collective),
	.barrier = barrier,
	.broadcast = broadcast,
	.alltoall = alltoall,
	.allreduce = allreduce,
	.allgather = allgather,
	.reduce_scatter = reduce_scatter,
	.reduce = reduce,
	.scatter = scatter,
	.gather = gather,
	.msg = post_msg,
	.barrier2 = barrier2,
};

const struct sched_addon sched_collectives = {
	.av_set = coll_set_open,
	.query = coll_query,
	.join = coll_join,
	.ops = &ops,
	.open = coll_ep_open,
	.finish = coll_ep_finish,
	.free = coll_ep_free,
};
