/* Checking and queueing operations. */
#include <search.h>

#include "strict.h"

#define FLAGS                                                                           \
	(FI_COMPLETION | FI_MORE | FI_INJECT | FI_REMOTE_CQ_DATA | FI_INJECT_COMPLETE | \
	 FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)
#define SILENT (1ULL << 63) /* fi_inject has no completion */

/* Contexts that overlap are equal. */
static int compare_contexts(const void *a, const void *b)
{
	return ((uintptr_t)a >= (uintptr_t)b + sizeof(struct fi_context2)) -
	       ((uintptr_t)b >= (uintptr_t)a + sizeof(struct fi_context2));
}

/* FI_CONTEXT2 in fi_getinfo(3): the provider owns it until the completion is read. */
static void take_context(struct domain *domain, struct op *op, void *context)
{
	op->entry.op_context = context;
	if (!(strict.mode & FI_CONTEXT2) || op->is_silent)
		return;
	REQUIRE(context, "an operation needs a struct fi_context2");
	REQUIRE(!tfind(context, &domain->contexts, compare_contexts),
		"a context is not reused before its completion is read");
	REQUIRE(tsearch(context, &domain->contexts, compare_contexts), "out of memory");
	memset(&op->scribble, SCRIBBLE, sizeof(op->scribble));
	memcpy(context, &op->scribble, sizeof(op->scribble));
}

/* Gives the context back, and frees the operation. */
void strict_retire(struct endpoint *ep, struct ops *list, struct op *op)
{
	if (strict.mode & FI_CONTEXT2 && op->entry.op_context) {
		REQUIRE(!memcmp(op->entry.op_context, &op->scribble, sizeof(op->scribble)),
			"a context is left alone until its completion is read");
		tdelete(op->entry.op_context, &ep->domain->contexts, compare_contexts);
	}
	TAILQ_REMOVE(list, op, link);
	free(op);
}

/* FI_MR_LOCAL and FI_MR_ENDPOINT in fi_mr(3). */
static void check_desc(struct endpoint *ep, const struct iovec *iov, void *desc, uint64_t access)
{
	const struct region *region = strict_region(ep->domain, desc);
	uint64_t offset;

	REQUIRE(desc || !(strict.mr_mode & FI_MR_LOCAL), "a buffer needs a descriptor");
	if (!desc)
		return;
	REQUIRE(region, "a descriptor is that of an open region of the domain");
	REQUIRE(region->is_enabled && (!region->ep || region->ep == ep),
		"a region is bound to the endpoint and enabled before it is used");
	offset = (uintptr_t)iov->iov_base - region->start;
	REQUIRE(offset <= region->len && iov->iov_len <= region->len - offset,
		"a region covers its buffer");
	REQUIRE(region->access & access, "a region has the access that the operation needs");
}

static void take_buffers(struct endpoint *ep, struct op *op, const struct fi_msg *msg,
			 uint64_t kind, bool is_inject)
{
	size_t prefix = kind & (FI_SEND | FI_RECV) ? strict.prefix : 0;

	REQUIRE(msg->iov_count <= strict.iov_limit, "too many iovecs");
	op->count = msg->iov_count;
	for (size_t i = 0; i < op->count; i++) {
		op->iov[i] = msg->msg_iov[i];
		op->len += op->iov[i].iov_len;
		if (is_inject || !op->iov[i].iov_len)
			continue;
		op->desc[i] = msg->desc ? msg->desc[i] : NULL;
		check_desc(ep, &op->iov[i], op->desc[i], kind);
	}
	if (prefix) {
		REQUIRE(op->iov[0].iov_len >= prefix, "the first iovec holds the prefix");
		if (!is_inject)
			memset(op->iov[0].iov_base, SCRIBBLE, prefix);
		op->iov[0].iov_base = (char *)op->iov[0].iov_base + prefix;
		op->iov[0].iov_len -= prefix;
		op->len -= prefix;
	}
	REQUIRE(kind == FI_RECV || op->len <= (kind == FI_SEND ? strict.msg_size : MAX_TRANSFER),
		"too long a message");
	if (!is_inject)
		return;
	/* efa_rma.c injects no write by default. */
	REQUIRE(op->len <= (kind == FI_SEND ? strict.inject_size : strict.rma_inject_size),
		"too long an inject");
	for (size_t i = 0, at = 0; i < op->count; at += op->iov[i++].iov_len) {
		if (op->iov[i].iov_len)
			op->iov[i].iov_base =
				memcpy(op->injected + at, op->iov[i].iov_base, op->iov[i].iov_len);
	}
}

static ssize_t post(struct fid_ep *fid, const struct fi_msg *msg, const struct fi_rma_iov *remote,
		    uint64_t kind, uint64_t flags)
{
	struct endpoint *ep = (struct endpoint *)fid;
	bool has_data = flags & FI_REMOTE_CQ_DATA;
	struct peer *peer;
	struct op *op;

	REQUIRE(ep->is_enabled, "an endpoint is enabled before it is used");
	REQUIRE(!(flags & ~(FLAGS | SILENT)) &&
			(kind & (FI_SEND | FI_WRITE) || !(flags & (FI_INJECT | FI_REMOTE_CQ_DATA))),
		"an operation has only flags that the card supports");
	REQUIRE(!remote || ep->caps & FI_RMA, "RMA needs FI_RMA");
	REQUIRE(!has_data || msg->data <= UINT32_MAX, "CQ data has 4 bytes");
	REQUIRE(kind == FI_RECV || msg->addr < ep->av->count, "a destination is in the AV");
	peer = kind == FI_RECV ? NULL : &ep->av->peers[msg->addr];
	if (peer ? peer->queued == TX_SIZE : ep->port->posted == RX_SIZE)
		return -FI_EAGAIN;
	op = strict_alloc(sizeof(*op));
	op->entry.flags = kind | (remote ? FI_RMA : FI_MSG);
	op->entry.data = has_data ? msg->data : 0;
	op->has_data = has_data;
	op->is_silent = flags & SILENT;
	op->peer = peer;
	take_buffers(ep, op, msg, kind, flags & FI_INJECT);
	take_context(ep->domain, op, msg->context);
	if (remote) {
		REQUIRE(remote->len == op->len, "both sides of an RMA have the same length");
		op->remote = *remote;
	}
	if (!peer) {
		TAILQ_INSERT_TAIL(&ep->recvs, op, link);
		ep->port->posted++;
	} else if (op->is_silent && !(strict.order && peer->queued) &&
		   strict_transmit(ep, op) != FI_EAGAIN) {
		/* With no completion to wait for, the caller may not read the CQ soon. */
		free(op);
		strict_port_wake(peer->port);
		return 0;
	} else {
		TAILQ_INSERT_TAIL(&ep->sends, op, link);
		peer->queued++;
	}
	/* Another thread may be asleep, and nothing moves until it reads the CQ. */
	if (peer || ep->port->ready)
		strict_port_wake(ep->port);
	return 0;
}

static ssize_t post_one(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t addr,
			const struct fi_rma_iov *remote, void *context, uint64_t kind,
			uint64_t flags)
{
	struct iovec iov = { (void *)buf, len };

	return post(ep, &(struct fi_msg){ &iov, &desc, 1, addr, context, 0 }, remote, kind, flags);
}

static ssize_t post_rma(struct fid_ep *ep, const struct fi_msg_rma *rma, uint64_t kind,
			uint64_t flags)
{
	struct fi_msg msg = { rma->msg_iov, rma->desc,	  rma->iov_count,
			      rma->addr,    rma->context, rma->data };

	REQUIRE(rma->rma_iov_count == 1, "an RMA has one remote iovec");
	return post(ep, &msg, rma->rma_iov, kind, flags);
}

static ssize_t ep_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t addr,
		       void *context)
{
	return post_one(ep, buf, len, desc, addr, NULL, context, FI_RECV, 0);
}

static ssize_t ep_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return post(ep, msg, NULL, FI_RECV, flags);
}

static ssize_t ep_send(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t addr,
		       void *context)
{
	return post_one(ep, buf, len, desc, addr, NULL, context, FI_SEND, 0);
}

static ssize_t ep_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return post(ep, msg, NULL, FI_SEND, flags);
}

static ssize_t ep_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t addr)
{
	return post_one(ep, buf, len, NULL, addr, NULL, NULL, FI_SEND, FI_INJECT | SILENT);
}

static ssize_t ep_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t addr,
		       uint64_t at, uint64_t key, void *context)
{
	return post_one(ep, buf, len, desc, addr, &(struct fi_rma_iov){ at, len, key }, context,
			FI_READ, 0);
}

static ssize_t ep_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_rma(ep, msg, FI_READ, flags);
}

static ssize_t ep_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return post_rma(ep, msg, FI_WRITE, flags);
}

struct fi_ops_msg strict_msg_ops = { sizeof(strict_msg_ops),
				     ep_recv,
				     NOSYS,
				     ep_recvmsg,
				     ep_send,
				     NOSYS,
				     ep_sendmsg,
				     ep_inject,
				     NOSYS,
				     NOSYS };
struct fi_ops_rma strict_rma_ops = { sizeof(strict_rma_ops),
				     ep_read,
				     NOSYS,
				     ep_readmsg,
				     NOSYS,
				     NOSYS,
				     ep_writemsg,
				     NOSYS,
				     NOSYS,
				     NOSYS };
