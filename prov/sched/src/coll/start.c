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
	struct coll_key key;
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

static uint32_t choose_staging(const struct request *request, uint64_t flags)
{
	const struct sched_buffer *input = &request->input, *output = &request->output;
	uint32_t staged = output->count > 1 ? COLL_STAGED_OUTPUT : 0;

	if (input->count > 1 || (input->len && flags & FI_INJECT))
		return staged | COLL_STAGED_INPUT;
	if (staged || !overlap(input, output))
		return staged;
	if (request->key.coll == FI_ALLREDUCE && input->iov[0].iov_base == output->iov[0].iov_base)
		return COLL_IN_PLACE;
	return COLL_STAGED_INPUT;
}

static int read_call(struct coll_group *group, const struct coll_call *call, size_t element,
		     struct request *request)
{
	const struct fi_msg_collective *msg = &call->msg;
	const struct shape *shape = &shapes[msg->coll];
	const size_t blocks[] = { [NONE] = 0, [ONE] = 1, [EACH] = group->members.count };
	bool at_root = shape->has_root && msg->root_addr == group->members.addrs[group->rank];
	bool one_buffer = msg->coll == FI_BROADCAST;
	struct coll_key *key = &request->key;
	int ret;

	if (!(group->members.allowed & FI_BARRIER_SET << msg->coll))
		return sched_refuse(FI_LOG_EP_DATA, FI_EOPNOTSUPP, "the group's set is not for %s",
				    fisched_coll_name(shape->kind));
	*key = (struct coll_key){ .group = group,
				  .root = shape->has_root ? msg->root_addr : 0,
				  .len = msg->coll == FI_BARRIER ? 0 : SIZE_MAX,
				  .coll = msg->coll,
				  .datatype = shape->reduces ? msg->datatype : 0,
				  .op = shape->reduces ? msg->op : 0 };
	ret = read_side(&request->input, msg->msg_iov, msg->iov_count, element,
			blocks[shape->input[at_root]], call->counts_blocks, &key->len);
	if (!ret)
		ret = read_side(&request->output, one_buffer ? msg->msg_iov : call->resultv,
				one_buffer ? msg->iov_count : call->result_count, element,
				blocks[shape->output[at_root]], call->counts_blocks, &key->len);
	if (ret)
		return ret;
	if (call->flags & FI_INJECT && request->input.len > SCHED_INJECT_SIZE)
		return sched_refuse(FI_LOG_EP_DATA, FI_EMSGSIZE,
				    "%zu bytes are past inject_size, %zu", request->input.len,
				    SCHED_INJECT_SIZE);
	key->staged = choose_staging(request, call->flags);
	return 0;
}

static size_t staged_output_len(const struct request *request)
{
	return request->key.staged & COLL_STAGED_OUTPUT ? request->output.len : 0;
}

static int build(const struct request *request, struct coll_run **run)
{
	const struct coll_key *key = &request->key;
	const struct coll_group *group = key->group;
	const struct shape *shape = &shapes[key->coll];
	struct fisched_coll coll = { .kind = shape->kind,
				     .flags = key->staged & COLL_IN_PLACE ? FISCHED_COLL_IN_PLACE :
									    0,
				     .datatype = key->datatype,
				     .op = key->op,
				     .len = key->len };
	uint32_t space = COLL_FIRST_SPACE + 1 + (group->sum.nonce >> 40) % (COLL_SPACES - 1);
	struct fisched_graph *graph;
	int ret;

	while (shape->has_root && group->members.addrs[coll.root] != key->root) {
		if (++coll.root == group->members.count)
			return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL,
					    "the root, address %" PRId64 ", is not in the group",
					    (int64_t)key->root);
	}
	ret = fisched_coll_build(group->layout, group->rank, &coll, NULL, &graph);
	if (ret)
		return ret;
	return coll_run_create(key, graph, group->members.addrs, space,
			       staged_output_len(request) +
				       (key->staged & COLL_STAGED_INPUT ? request->input.len : 0),
			       run);
}

static int collective_ended(struct sched_outcome *outcome, int err)
{
	struct coll_run *run = container_of(outcome, struct coll_run, outcome);

	if (!err && run->key.staged & COLL_STAGED_OUTPUT)
		sched_buffer_scatter(&run->result, 0, run->staging, run->result.len);
	coll_run_ended(run);
	return err;
}

static int start(const struct request *request, const struct coll_call *call)
{
	struct coll_group *group = request->key.group;
	struct coll_run *run = coll_run_reuse(&request->key);
	void *input = request->input.len ? request->input.iov[0].iov_base : NULL;
	void *output = request->output.len ? request->output.iov[0].iov_base : NULL;
	int ret = run ? 0 : build(request, &run);

	if (ret)
		return ret;
	if (request->key.staged & COLL_STAGED_INPUT) {
		input = run->staging + staged_output_len(request);
		sched_buffer_gather(&request->input, 0, input, request->input.len);
	}
	if (request->key.staged & COLL_STAGED_OUTPUT) {
		output = run->staging;
		run->result = request->output;
	}
	/* The graph of a broadcast has one buffer, its output. */
	if (request->key.coll == FI_BROADCAST && request->input.len)
		output = input;
	run->outcome = (struct sched_outcome){ .context = call->msg.context,
					       .flags = call->flags,
					       .ended = collective_ended };
	ret = coll_run_start(run, input, output, group->sum.nonce + group->sequence);
	group->sequence += !ret;
	return ret;
}

ssize_t coll_start(struct fid_ep *fid, const struct coll_call *call)
{
	size_t element = element_size(call->msg.coll, call->msg.datatype, call->msg.op);
	struct coll_group *group;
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
	ret = coll_group_get(ep, call->msg.coll_addr, &group);
	if (!ret)
		ret = read_call(group, call, element, &request);
	if (!ret)
		ret = start(&request, call);
	coll_ep_unlock(ep);
	return ret;
}
