/* The table behind the endpoint calls of <rdma/fi_sched.h>. */
#include "engine/schedule.h"
#include "ofi/fid_layout.h"
#include "ofi/op.h"
#include "reduce/reduce.h"

/* A hooking provider hands out this table, but then passes us its own endpoint. */
static bool is_foreign(const struct fid_ep *ep)
{
	if (sched_likely(ep->fid.ops == &sched_ep_fid_ops))
		return false;
	sched_warn(FI_LOG_EP_CTRL, "schedules do not work under FI_HOOK");
	return true;
}

/* The value of `call`, made on `ep` under the lock. */
#define LOCKED(fid, call)                                                          \
	({                                                                         \
		struct sched_ep *ep = is_foreign(fid) ? NULL : sched_ep_lock(fid); \
                                                                                   \
		ep ? (int)sched_ep_unlock(ep, call) : -FI_ENOSYS;                  \
	})

static int open_schedule(struct fid_ep *ep, struct fid_sched **sched, void *context)
{
	return is_foreign(ep) ? -FI_ENOSYS : sched_open(ep, sched, context);
}

static ssize_t atomic_send(struct fid_ep *ep, const struct fi_msg_tagged *msg,
			   enum fi_datatype datatype, enum fi_op op, uint64_t flags)
{
	if (is_foreign(ep))
		return -FI_ENOSYS;
	return sched_post_send(ep, msg, FI_TAGGED, &(struct sched_reduction){ datatype, op },
			       sched_user_flags(flags));
}

static ssize_t atomic_recv(struct fid_ep *ep, const struct fi_msg_tagged *msg, const void *operand,
			   uint64_t flags)
{
	if (is_foreign(ep))
		return -FI_ENOSYS;
	return sched_post_recv(ep, msg, FI_TAGGED, &operand, sched_user_flags(flags));
}

static int noop(struct fid_ep *fid, struct fi_context *command)
{
	return LOCKED(fid, sched_prepare_noop(&ep->port, command));
}

static int copy(struct fid_ep *fid, const struct fi_sched_strided *blocks,
		struct fi_context *command)
{
	if (!blocks)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "the copy's description is NULL");
	return LOCKED(fid, sched_prepare_copy(&ep->port, command, blocks));
}

static SCHED_FLATTEN int send_region(struct fid_ep *fid, const struct fi_sched_msg *msg,
				     uint64_t flags, struct fi_context *command)
{
	return LOCKED(fid, sched_send_region(ep, msg, flags, command));
}

static SCHED_FLATTEN int recv_region(struct fid_ep *fid, const struct fi_sched_msg *msg,
				     uint64_t flags, struct fi_context *command)
{
	return LOCKED(fid, sched_recv_region(ep, msg, flags, command));
}

static SCHED_FLATTEN int copy_region(struct fid_ep *fid, const struct fi_sched_region *dst,
				     const struct fi_sched_region *src, struct fi_context *command)
{
	return LOCKED(fid, sched_prepare_copy_region(&ep->port, command, dst, src));
}

static int reduce(struct fid_ep *fid, void *out, const void *left, const void *right, size_t len,
		  enum fi_datatype datatype, enum fi_op op, struct fi_context *command)
{
	int ret = sched_check_reduction(&(struct sched_reduction){ datatype, op }, len);

	if (ret)
		return ret;
	return LOCKED(
		fid, sched_prepare_reduce(&ep->port, command, out, left, right, len, datatype, op));
}

static int call(struct fid_ep *fid, fi_sched_call_fn fn, void *arg, uint64_t flags,
		struct fi_context *command)
{
	if (flags & ~FI_SCHED_CALL_APP_THREAD)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "unknown flags for a call command");
	return LOCKED(fid,
		      sched_prepare_call(&ep->port, command, fn, arg,
					 flags ? SCHED_CALLS_APP_THREAD : SCHED_CALLS_ANY_THREAD));
}

static int call_done(struct fid_ep *fid, struct fi_context *command, int status)
{
	struct sched_port *port;
	int ret;

	if (is_foreign(fid))
		return -FI_ENOSYS;
	port = &sched_ep_lock(fid)->port;
	ret = sched_call_finish(port, command, status);
	sched_port_unlock(port);
	return ret;
}

static int query_op(SCHED_UNUSED struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
		    size_t *size)
{
	if (!sched_reduce_kernel(datatype, op))
		return -FI_EOPNOTSUPP;
	if (size)
		*size = sched_reduce_element_size(datatype);
	return 0;
}

static int read_receive(struct sched_ep *ep, struct fi_context *context,
			struct fi_sched_recv_info *info)
{
	struct sched_command *command = sched_command_find(&ep->port, context);
	const struct sched_msg_info *got;

	if (!command || !command->kind->is_receive)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "%p is not a receive command",
				    (void *)context);
	if (sched_command_state(command) != SCHED_SUCCEEDED)
		return -FI_ENOMSG;
	got = &sched_command_recv(command)->got;
	*info = (struct fi_sched_recv_info){ .len = got->len,
					     .source = sched_ep_address_of(ep, got->peer),
					     .tag = got->tag,
					     .data = got->data,
					     .flags = got->has_data ? FI_REMOTE_CQ_DATA : 0 };
	return 0;
}

static int query_recv(struct fid_ep *fid, struct fi_context *command,
		      struct fi_sched_recv_info *info)
{
	return LOCKED(fid, read_receive(ep, command, info));
}

/* From the address alone, so that all ranks agree at once and with no traffic. */
static int is_local(const struct sched_ep *ep, fi_addr_t peer)
{
	struct sched_address address;

	if (!ep->av || !sched_av_get(&ep->av->table, peer, &address))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "that address is not in the AV");
	return sched_links_is_local(&ep->port.proto.links, &address);
}

static int query_local(struct fid_ep *fid, fi_addr_t peer)
{
	return LOCKED(fid, is_local(ep, peer));
}

static ssize_t dump(struct fid_ep *fid, char *buf, size_t len)
{
	struct sched_ep *ep;

	if (is_foreign(fid))
		return -FI_ENOSYS;
	ep = sched_ep_lock(fid);
	return sched_ep_unlock(ep, (ssize_t)sched_report_runs(&ep->port, buf, buf ? len : 0));
}

struct fi_ops_sched_ep sched_extension_ops = {
	.size = sizeof(struct fi_ops_sched_ep),
	.open = open_schedule,
	.atomic_send = atomic_send,
	.atomic_recv = atomic_recv,
	.noop = noop,
	.copy = copy,
	.reduce = reduce,
	.call = call,
	.call_done = call_done,
	.query_op = query_op,
	.query_recv = query_recv,
	.query_local = query_local,
	.dump = dump,
	.layout_open = sched_layout_open,
	.send_region = send_region,
	.recv_region = recv_region,
	.copy_region = copy_region,
};
