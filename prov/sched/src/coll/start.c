/* From the arguments of a collective to a running schedule. */
#include <inttypes.h>

#include "coll/coll.h"
#include "reduce/reduce.h"

/* libfabric 2's two 8-bit floats follow bfloat16.  They can be moved, but not reduced. */
#define LAST_DATATYPE (FI_SCHED_BFLOAT16 + 2)

#define ALLOWED_FLAGS                                                              \
	(FI_COLLECTIVE | FI_SEND | FI_RECV | FI_COMPLETION | FI_MORE | FI_INJECT | \
	 FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)

/* How many blocks a buffer holds. */
enum blocks {
	NONE,
	ONE,
	EACH, /* one for each member */
};

static const struct shape {
	enum fisched_coll_kind kind;
	bool reduces, has_root;
	enum blocks input[2], output[2]; /* elsewhere, and at the root */
} shapes[COLL_KINDS] = {
	[FI_BARRIER] = { FISCHED_BARRIER, false, false, { NONE }, { NONE } },
	[FI_BROADCAST] = { FISCHED_BCAST, false, true, { NONE, ONE }, { ONE, NONE } },
	[FI_ALLTOALL] = { FISCHED_ALLTOALL, false, false, { EACH }, { EACH } },
	[FI_ALLREDUCE] = { FISCHED_ALLREDUCE, true, false, { ONE }, { ONE } },
	[FI_ALLGATHER] = { FISCHED_ALLGATHER, false, false, { ONE }, { EACH } },
	[FI_REDUCE_SCATTER] = { FISCHED_REDUCE_SCATTER_BLOCK, true, false, { EACH }, { ONE } },
	[FI_REDUCE] = { FISCHED_REDUCE_TO_ROOT, true, true, { ONE, ONE }, { NONE, ONE } },
	[FI_SCATTER] = { FISCHED_SCATTER, false, true, { NONE, EACH }, { ONE, ONE } },
	[FI_GATHER] = { FISCHED_GATHER, false, true, { ONE, ONE }, { NONE, EACH } },
};

/* A call, checked and in bytes. */
struct request {
	struct fisched_coll coll;
	uint8_t staged;
	struct sched_buffer input, output;
};

/* 0 if the collective cannot be done on that datatype with that op. */
static size_t element_size(enum fi_collective_op coll, enum fi_datatype datatype, enum fi_op op)
{
	if ((unsigned int)coll >= COLL_KINDS)
		return 0;
	if (coll == FI_BARRIER)
		return 1;
	if (sched_reduce_kernel(datatype, shapes[coll].reduces ? op : FI_SUM))
		return sched_reduce_element_size(datatype);
	return !shapes[coll].reduces && (unsigned int)datatype <= LAST_DATATYPE;
}

int coll_query(struct fid_domain *domain, enum fi_collective_op coll,
	       struct fi_collective_attr *attr, uint64_t flags)
{
	size_t size;

	(void)domain;
	/* The flag FI_SCATTER asks about reduce-scatter, which takes what any reduction does. */
	if (!attr || attr->mode || (flags && flags != FI_SCATTER))
		return sched_refuse(FI_LOG_DOMAIN, FI_EINVAL,
				    "the query has no attributes, or an unknown mode or flag");
	size = element_size(flags ? FI_REDUCE_SCATTER : coll, attr->datatype, attr->op);
	if (!size)
		return -FI_EOPNOTSUPP;
	attr->datatype_attr = coll == FI_BARRIER ?
				      (struct fi_atomic_attr){ 0, 0 } :
				      (struct fi_atomic_attr){ SCHED_MAX_MSG_SIZE / size, size };
	attr->max_members = SCHED_MAX_PEERS;
	return 0;
}

static int refuse_size(void)
{
	return sched_refuse(FI_LOG_EP_DATA, FI_EMSGSIZE, "that many elements cannot lie in memory");
}

/* The buffer of vectors whose counts are in units of `unit` bytes. */
static int read_vectors(struct sched_buffer *buffer, const struct fi_ioc *vectors, size_t count,
			size_t unit)
{
	struct iovec iov[SCHED_IOV_LIMIT];
	int ret;

	if (count > SCHED_IOV_LIMIT || (count && !vectors))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "a collective takes 0 to %d vectors",
				    SCHED_IOV_LIMIT);
	for (size_t i = 0; i < count; i++) {
		iov[i].iov_base = vectors[i].addr;
		if (__builtin_mul_overflow(vectors[i].count, unit, &iov[i].iov_len))
			return refuse_size();
	}
	ret = sched_buffer_init(buffer, iov, count);
	if (!ret && buffer->missing)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "a buffer of the collective is NULL");
	return ret;
}

/* Reads one side of the call.  The length of a block is SIZE_MAX until a side has given it. */
static int read_side(struct sched_buffer *buffer, const struct fi_ioc *vectors, size_t count,
		     size_t element, size_t blocks, bool counts_blocks, uint64_t *block)
{
	int ret = read_vectors(buffer, vectors, blocks ? count : 0,
			       counts_blocks ? element * blocks : element);

	if (ret || !blocks)
		return ret;
	if (*block == SIZE_MAX)
		*block = buffer->len / element / blocks * element;
	if (buffer->len % blocks || buffer->len / blocks != *block)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "the vectors do not hold whole blocks of one size");
	return 0;
}

static bool overlap(const struct sched_buffer *a, const struct sched_buffer *b)
{
	uintptr_t first = (uintptr_t)a->iov[0].iov_base, second = (uintptr_t)b->iov[0].iov_base;

	return a->len && b->len && first < second + b->len && second < first + a->len;
}

static uint8_t choose_staging(const struct request *request, uint64_t flags)
{
	const struct sched_buffer *input = &request->input, *output = &request->output;
	uint8_t staged = output->count > 1 ? COLL_STAGED_OUTPUT : 0;

	if (input->count > 1 || (input->len && flags & FI_INJECT))
		return staged | COLL_STAGED_INPUT;
	if (staged || !overlap(input, output))
		return staged;
	if (request->coll.kind == FISCHED_ALLREDUCE &&
	    input->iov[0].iov_base == output->iov[0].iov_base)
		return COLL_IN_PLACE;
	return COLL_STAGED_INPUT;
}

static int read_call(struct coll_mc *mc, const struct coll_args *call, size_t element,
		     struct request *request)
{
	const struct fi_msg_collective *msg = &call->msg;
	const struct shape *shape = &shapes[msg->coll];
	const size_t blocks[] = { [NONE] = 0, [ONE] = 1, [EACH] = mc->group.size };
	bool at_root = shape->has_root && msg->root_addr == mc->members.addrs[mc->group.rank];
	bool one_buffer = msg->coll == FI_BROADCAST;
	struct fisched_coll *coll = &request->coll;
	int ret;

	if (!(mc->members.allowed & FI_BARRIER_SET << msg->coll))
		return sched_refuse(FI_LOG_EP_DATA, FI_EOPNOTSUPP, "the group's set is not for %s",
				    fisched_coll_name(shape->kind));
	*coll = (struct fisched_coll){
		.kind = shape->kind,
		.root = shape->has_root ? group_rank_of(&mc->group, msg->root_addr) : 0,
		.len = msg->coll == FI_BARRIER ? 0 : SIZE_MAX,
		.datatype = shape->reduces ? msg->datatype : 0,
		.op = shape->reduces ? msg->op : 0,
	};
	ret = read_side(&request->input, msg->msg_iov, msg->iov_count, element,
			blocks[shape->input[at_root]], call->counts_blocks, &coll->len);
	if (!ret)
		ret = read_side(&request->output, one_buffer ? msg->msg_iov : call->resultv,
				one_buffer ? msg->iov_count : call->result_count, element,
				blocks[shape->output[at_root]], call->counts_blocks, &coll->len);
	if (ret)
		return ret;
	if (call->flags & FI_INJECT && request->input.len > SCHED_INJECT_SIZE)
		return sched_refuse(FI_LOG_EP_DATA, FI_EMSGSIZE,
				    "%zu bytes are past inject_size, %zu", request->input.len,
				    SCHED_INJECT_SIZE);
	if (coll->root == FISCHED_ANY_RANK)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "the root, address %" PRId64 ", is not in the group",
				    (int64_t)msg->root_addr);
	request->staged = choose_staging(request, call->flags);
	coll->flags = request->staged & COLL_IN_PLACE ? FISCHED_COLL_IN_PLACE : 0;
	return 0;
}

static size_t staged_output_len(const struct request *request)
{
	return request->staged & COLL_STAGED_OUTPUT ? request->output.len : 0;
}

static int take_or_build(struct coll_mc *mc, const struct request *request,
			 const struct plan_args *args, struct coll_run **run)
{
	struct cached_plan *entry = cache_take(&mc->ep->cache, args);
	int ret;

	if (entry) {
		*run = container_of(entry, struct coll_run, cached);
		return 0;
	}
	*run = coll_run_create(
		mc, staged_output_len(request) +
			    (request->staged & COLL_STAGED_INPUT ? request->input.len : 0));
	if (!*run)
		return -FI_ENOMEM;
	ret = cached_plan_build(&(*run)->cached, &mc->ep->cache, args,
				&(struct fisched_plan_attr){ .context = &mc->fid }, NULL);
	if (ret)
		coll_run_free(*run);
	return ret;
}

static int collective_ended(struct sched_outcome *outcome, int err)
{
	struct coll_run *run = container_of(outcome, struct coll_run, outcome);

	if (!err && run->result.len)
		sched_buffer_scatter(&run->result, 0, run->staging, run->result.len);
	coll_run_ended(run);
	return err;
}

static int start(struct coll_mc *mc, const struct request *request, const struct coll_args *call)
{
	struct plan_side in = { .whole.buf = request->input.iov[0].iov_base };
	struct plan_side out = { .whole.buf = request->output.iov[0].iov_base };
	/* A run has room to stage only the length that it was made for. */
	const struct plan_args args = { .group = &mc->group,
					.coll = &request->coll,
					.in = &in,
					.out = &out,
					.space = mc->group.space,
					.variant = request->staged,
					.is_exact = request->staged &
						    (COLL_STAGED_INPUT | COLL_STAGED_OUTPUT) };
	struct coll_run *run;
	int ret = take_or_build(mc, request, &args, &run);

	if (ret)
		return ret;
	if (request->staged & COLL_STAGED_INPUT) {
		in.whole.buf = run->staging + staged_output_len(request);
		sched_buffer_gather(&request->input, 0, in.whole.buf, request->input.len);
	}
	if (request->staged & COLL_STAGED_OUTPUT) {
		out.whole.buf = run->staging;
		run->result = request->output;
	}
	/* The graph of a broadcast has one buffer, its output. */
	if (request->coll.kind == FISCHED_BCAST && request->input.len)
		out = in;
	run->outcome = (struct sched_outcome){ .context = call->msg.context,
					       .flags = call->flags,
					       .ended = collective_ended };
	ret = coll_run_start(run, cached_plan_bind(&run->cached, &args), mc->next_tag);
	mc->next_tag += !ret;
	return ret;
}

ssize_t coll_start(struct fid_ep *fid, const struct coll_args *call)
{
	size_t element = element_size(call->msg.coll, call->msg.datatype, call->msg.op);
	struct coll_mc *mc;
	struct request request;
	struct coll_ep *ep;
	int ret;

	if (call->flags & ~ALLOWED_FLAGS)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
				    "the flags 0x%" PRIx64 " are not allowed in a collective",
				    call->flags & ~(uint64_t)ALLOWED_FLAGS);
	if (!element)
		return sched_refuse(FI_LOG_EP_DATA, FI_EOPNOTSUPP,
				    "collective %d is not defined for datatype %d and op %d",
				    call->msg.coll, call->msg.datatype, call->msg.op);
	ep = coll_ep_lock(fid);
	if (!ep)
		return -FI_EOPNOTSUPP;
	ret = coll_mc_get(ep, call->msg.coll_addr, &mc);
	if (!ret)
		ret = read_call(mc, call, element, &request);
	if (!ret)
		ret = start(mc, &request, call);
	coll_ep_unlock(ep);
	return ret;
}
