/*
 * Schedule offload for libfabric: see fi_sched(3) and fi_atomic_send(3).
 *
 * Every call is an inline wrapper over a table that the provider supplies, so
 * a program links with -lfabric alone.  Tables only ever grow at the end.
 */
#ifndef FI_SCHED_H
#define FI_SCHED_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A capability, an operation flag, and the flag of a run's CQ entry. */
#define FI_SCHEDULE (1ULL << 63)

/* Flags of fi_sched_setup and fi_sched_setup_graph. */
#define FI_SCHEDULE_RECV_DISJOINT (1ULL << 0)
#define FI_SCHEDULE_REMOTE_READY (1ULL << 1)
/* Another: a command's memory stays mapped until the command is updated or released. */
#define FI_SCHEDULE_BUFFERS_STAY (1ULL << 2)

/* ep_attr->protocol of an offer whose core drives an RDMA card. */
#define FI_SCHED_PROTO_RDMA 0x8005c4eeU

/* Flag of an edge: the command before has only to start. */
#define FI_SCHED_EDGE_STARTED (1U << 0)

/* Flag of fi_sched_run_flags: the caller reads or waits from now until the run has ended. */
#define FI_SCHED_RUN_ATTENDED (1ULL << 0)
/* Another: start no command, and fail the run, here and at the peers that depend on it. */
#define FI_SCHED_RUN_FAIL (1ULL << 1)
/* Another: drive the run for a moment.  If it succeeds by then, return 1 and raise no event. */
#define FI_SCHED_RUN_TRY (1ULL << 2)

/* Flag of fi_sched_send and fi_sched_recv: with no bytes, it is done at once and has no message. */
#define FI_SCHED_SKIP_EMPTY (1ULL << 60)

/* Flag of fi_sched_call: run only inside the application's CQ or counter calls. */
#define FI_SCHED_CALL_APP_THREAD (1ULL << 0)

/*
 * An option of fi_setopt and fi_getopt, at the level FI_OPT_ENDPOINT, whose value is a bool:
 * wait for a peer that is silent, as under a debugger.  A provider's own options are negative.
 */
#define FI_SCHED_OPT_KEEP_SILENT_PEERS (-(0x5c4 << 16))
/* Another bool: only runs that are not attended need progress in the background. */
#define FI_SCHED_OPT_RUNS_ONLY (FI_SCHED_OPT_KEEP_SILENT_PEERS + 1)
/* A cpu_set_t: CPUs that the application leaves idle, for progress in the background. */
#define FI_SCHED_OPT_SPARE_CPUS (FI_SCHED_OPT_KEEP_SILENT_PEERS + 2)
/* A struct fi_sched_counts, for fi_getopt alone. */
#define FI_SCHED_OPT_COUNTS (FI_SCHED_OPT_KEEP_SILENT_PEERS + 3)

/* libfabric 2's FI_FLOAT16 and FI_BFLOAT16, for programs built on older headers. */
#define FI_SCHED_FLOAT16 ((enum fi_datatype)16)
#define FI_SCHED_BFLOAT16 ((enum fi_datatype)17)

/* The name under which fi_open_ops gives an endpoint's struct fi_ops_sched_ep. */
#define FI_SCHED_OPS_1 "fi_sched_ops_1"

/* The fclass of a fid_sched.  Its top bit marks it as a provider's own. */
#define FI_CLASS_SCHED 0x8005c4edU
#define FI_CLASS_SCHED_LAYOUT 0x8005c4eeU

struct fid_sched;
struct fid_sched_layout;

/* One node of a tree. */
struct fi_sched_ops {
	struct fi_context *ops; /* array of prepared commands */
	uint32_t num_ops;
	struct fi_sched_ops *edges; /* array of children */
	uint32_t num_edges;
};

/* One dependency of a graph, as indices into its array of commands. */
struct fi_sched_edge {
	uint32_t before;
	uint32_t after;
	uint32_t flags;
};

/* Why a run failed.  It is also the err_data of the run's fi_cq_err_entry. */
struct fi_sched_error {
	struct fi_context *command; /* NULL if the run was cancelled */
	fi_addr_t peer;		    /* FI_ADDR_NOTAVAIL if the command has none */
	uint64_t tag;
	int err; /* a positive FI_E* code */
	char text[164];
};

/* What a receive command got. */
struct fi_sched_recv_info {
	size_t len;
	fi_addr_t source;
	uint64_t tag;
	uint64_t data;
	uint64_t flags; /* FI_REMOTE_CQ_DATA if data is valid */
};

/* What an endpoint has done so far.  Only the last counts traffic through shared memory too. */
struct fi_sched_counts {
	uint64_t sends; /* of the core's, but for greetings */
	uint64_t rmas;	/* the core's reads, writes and atomics */
	uint64_t registrations;
	uint64_t copied_bytes; /* into the provider's buffers, and copied or reduced out of them */
	uint64_t early_bytes;  /* copied once more, since they came before their receive */
};

/* count blocks of len bytes; a stride is the distance between block starts. */
struct fi_sched_strided {
	void *dst;
	ptrdiff_t dst_stride;
	const void *src;
	ptrdiff_t src_stride;
	size_t len;
	size_t count;
};

/* An entry of a layout: count blocks of len bytes of data, the first at offset. */
struct fi_sched_blocks {
	ptrdiff_t offset;
	size_t len;
	size_t count;
	ptrdiff_t stride;
	struct fid_sched_layout *inner; /* where the data of a block lies; NULL if together */
};

/* len bytes, from byte `offset` on, of the data that lies at buf as the layout says. */
struct fi_sched_region {
	void *buf;
	size_t len;
	struct fid_sched_layout *layout; /* NULL if it lies together */
	ptrdiff_t offset;
};

/* As struct fi_msg_tagged, for a region. */
struct fi_sched_msg {
	struct fi_sched_region region;
	fi_addr_t addr;
	uint64_t tag;
	uint64_t ignore;
	uint64_t data;
};

/*
 * The function of a call command.  It returns 0 when done, -FI_EINPROGRESS if
 * fi_sched_call_done will follow, or another negative FI_E* code to fail the run.
 */
typedef int (*fi_sched_call_fn)(struct fi_context *command, void *arg);

struct fi_ops_sched {
	size_t size;
	int (*setup)(struct fid_sched *sched, struct fi_sched_ops *root, uint64_t flags);
	int (*setup_graph)(struct fid_sched *sched, struct fi_context **ops, size_t num_ops,
			   const struct fi_sched_edge *edges, size_t num_edges, uint64_t flags);
	int (*run)(struct fid_sched *sched, uint64_t tag_offset);
	int (*cancel)(struct fid_sched *sched);
	int (*set_space)(struct fid_sched *sched, uint32_t space);
	int (*query_error)(struct fid_sched *sched, struct fi_sched_error *error);
	int (*run_flags)(struct fid_sched *sched, uint64_t tag_offset, uint64_t flags);
};

struct fid_sched {
	struct fid fid;
	struct fi_ops_sched *ops;
};

struct fi_ops_sched_layout {
	size_t size;
	int (*copy)(const struct fi_sched_region *dst, const struct fi_sched_region *src);
};

struct fid_sched_layout {
	struct fid fid;
	struct fi_ops_sched_layout *ops;
};

struct fi_ops_sched_ep {
	size_t size;
	int (*open)(struct fid_ep *ep, struct fid_sched **sched, void *context);
	ssize_t (*atomic_send)(struct fid_ep *ep, const struct fi_msg_tagged *msg,
			       enum fi_datatype datatype, enum fi_op op, uint64_t flags);
	ssize_t (*atomic_recv)(struct fid_ep *ep, const struct fi_msg_tagged *msg,
			       const void *operand, uint64_t flags);
	int (*noop)(struct fid_ep *ep, struct fi_context *command);
	int (*copy)(struct fid_ep *ep, const struct fi_sched_strided *copy,
		    struct fi_context *command);
	int (*reduce)(struct fid_ep *ep, void *out, const void *left, const void *right, size_t len,
		      enum fi_datatype datatype, enum fi_op op, struct fi_context *command);
	int (*call)(struct fid_ep *ep, fi_sched_call_fn fn, void *arg, uint64_t flags,
		    struct fi_context *command);
	int (*call_done)(struct fid_ep *ep, struct fi_context *command, int status);
	int (*query_op)(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op, size_t *size);
	int (*query_recv)(struct fid_ep *ep, struct fi_context *command,
			  struct fi_sched_recv_info *info);
	int (*query_local)(struct fid_ep *ep, fi_addr_t peer);
	ssize_t (*dump)(struct fid_ep *ep, char *buf, size_t len);
	int (*layout_open)(struct fid_ep *ep, const struct fi_sched_blocks *blocks, size_t count,
			   ptrdiff_t extent, struct fid_sched_layout **layout);
	int (*send_region)(struct fid_ep *ep, const struct fi_sched_msg *msg, uint64_t flags,
			   struct fi_context *command);
	int (*recv_region)(struct fid_ep *ep, const struct fi_sched_msg *msg, uint64_t flags,
			   struct fi_context *command);
	int (*copy_region)(struct fid_ep *ep, const struct fi_sched_region *dst,
			   const struct fi_sched_region *src, struct fi_context *command);
};

/* The endpoint's table if it reaches past offset, or NULL. */
static inline struct fi_ops_sched_ep *fi_sched_ep_ops(struct fid_ep *ep, size_t offset)
{
	void *table = NULL;

	if (!FI_CHECK_OP(ep->fid.ops, struct fi_ops, ops_open) ||
	    fi_open_ops(&ep->fid, FI_SCHED_OPS_1, 0, &table, NULL) || !table ||
	    ((struct fi_ops_sched_ep *)table)->size <= offset)
		return NULL;
	return (struct fi_ops_sched_ep *)table;
}

#define FI_SCHED_EP_OPS(ep, op) fi_sched_ep_ops(ep, offsetof(struct fi_ops_sched_ep, op))

/* Schedules */

static inline int fi_sched_open(struct fid_ep *ep, struct fid_sched **sched, void *context)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, open);

	return ops ? (ops->open)(ep, sched, context) : -FI_ENOSYS;
}

static inline int fi_sched_bind(struct fid_sched *sched, struct fid *cq_or_cntr, uint64_t flags)
{
	return sched->fid.ops->bind(&sched->fid, cq_or_cntr, flags);
}

static inline int fi_sched_setup(struct fid_sched *sched, struct fi_sched_ops *root, uint64_t flags)
{
	return sched->ops->setup(sched, root, flags);
}

static inline int fi_sched_setup_graph(struct fid_sched *sched, struct fi_context **ops,
				       size_t num_ops, const struct fi_sched_edge *edges,
				       size_t num_edges, uint64_t flags)
{
	return sched->ops->setup_graph(sched, ops, num_ops, edges, num_edges, flags);
}

/* Later runs match in this space alone.  Ordinary messages use space 0, the default. */
static inline int fi_sched_set_space(struct fid_sched *sched, uint32_t space)
{
	return sched->ops->set_space(sched, space);
}

static inline int fi_sched_run(struct fid_sched *sched)
{
	return sched->ops->run(sched, 0);
}

/* Runs with tag_offset added to the tag of every tagged command. */
static inline int fi_sched_run_offset(struct fid_sched *sched, uint64_t tag_offset)
{
	return sched->ops->run(sched, tag_offset);
}

/* The flags are hints, which a provider that is older than this call does not get. */
static inline int fi_sched_run_flags(struct fid_sched *sched, uint64_t tag_offset, uint64_t flags)
{
	if (sched->ops->size <= offsetof(struct fi_ops_sched, run_flags))
		return sched->ops->run(sched, tag_offset);
	return sched->ops->run_flags(sched, tag_offset, flags);
}

static inline int fi_sched_cancel(struct fid_sched *sched)
{
	return sched->ops->cancel(sched);
}

/* Send-reduce, with or without FI_SCHEDULE */

static inline ssize_t fi_atomic_send(struct fid_ep *ep, const struct fi_msg_tagged *msg,
				     enum fi_datatype datatype, enum fi_op op, uint64_t flags)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, atomic_send);

	return ops ? ops->atomic_send(ep, msg, datatype, op, flags) : -FI_ENOSYS;
}

/* A tagged receive whose buffer becomes `operand op payload`.  The operand is contiguous. */
static inline ssize_t fi_atomic_recv(struct fid_ep *ep, const struct fi_msg_tagged *msg,
				     const void *operand, uint64_t flags)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, atomic_recv);

	return ops ? ops->atomic_recv(ep, msg, operand, flags) : -FI_ENOSYS;
}

/* Local commands: each call prepares one, or updates it in place */

static inline int fi_sched_noop(struct fid_ep *ep, struct fi_context *command)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, noop);

	return ops ? ops->noop(ep, command) : -FI_ENOSYS;
}

static inline int fi_sched_copy_strided(struct fid_ep *ep, const struct fi_sched_strided *copy,
					struct fi_context *command)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, copy);

	return ops ? ops->copy(ep, copy, command) : -FI_ENOSYS;
}

static inline int fi_sched_copy(struct fid_ep *ep, void *dst, const void *src, size_t len,
				struct fi_context *command)
{
	struct fi_sched_strided copy = { dst, 0, src, 0, len, 1 };

	return fi_sched_copy_strided(ep, &copy, command);
}

/* out = left op right, over len bytes.  out may equal either operand. */
static inline int fi_sched_reduce(struct fid_ep *ep, void *out, const void *left, const void *right,
				  size_t len, enum fi_datatype datatype, enum fi_op op,
				  struct fi_context *command)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, reduce);

	return ops ? ops->reduce(ep, out, left, right, len, datatype, op, command) : -FI_ENOSYS;
}

static inline int fi_sched_call(struct fid_ep *ep, fi_sched_call_fn fn, void *arg, uint64_t flags,
				struct fi_context *command)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, call);

	return ops ? ops->call(ep, fn, arg, flags, command) : -FI_ENOSYS;
}

/* Finishes a started call from any thread, with 0 or a negative FI_E* code. */
static inline int fi_sched_call_done(struct fid_ep *ep, struct fi_context *command, int status)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, call_done);

	return ops ? ops->call_done(ep, command, status) : -FI_ENOSYS;
}

/* Strided memory: see fi_sched_layout(3) */

/* The list describes one element, and each next element lies `extent` bytes further. */
static inline int fi_sched_layout_open(struct fid_ep *ep, const struct fi_sched_blocks *blocks,
				       size_t count, ptrdiff_t extent,
				       struct fid_sched_layout **layout)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, layout_open);

	return ops ? ops->layout_open(ep, blocks, count, extent, layout) : -FI_ENOSYS;
}

/* These three prepare a tagged send, a tagged receive and a copy, or update one in place. */

static inline int fi_sched_send(struct fid_ep *ep, const struct fi_sched_msg *msg, uint64_t flags,
				struct fi_context *command)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, send_region);

	return ops ? ops->send_region(ep, msg, flags, command) : -FI_ENOSYS;
}

static inline int fi_sched_recv(struct fid_ep *ep, const struct fi_sched_msg *msg, uint64_t flags,
				struct fi_context *command)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, recv_region);

	return ops ? ops->recv_region(ep, msg, flags, command) : -FI_ENOSYS;
}

static inline int fi_sched_copy_region(struct fid_ep *ep, const struct fi_sched_region *dst,
				       const struct fi_sched_region *src,
				       struct fi_context *command)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, copy_region);

	return ops ? ops->copy_region(ep, dst, src, command) : -FI_ENOSYS;
}

/* Copies at once, in the calling thread. */
static inline int fi_sched_copy_now(const struct fi_sched_region *dst,
				    const struct fi_sched_region *src)
{
	const struct fid_sched_layout *layout = dst->layout ? dst->layout : src->layout;

	if (layout)
		return layout->ops->copy(dst, src);
	if (src->len > dst->len)
		return -FI_ETRUNC;
	if (src->len && (!dst->buf || !src->buf))
		return -FI_EINVAL;
	if (src->len)
		memmove((char *)dst->buf + dst->offset, (const char *)src->buf + src->offset,
			src->len);
	return 0;
}

/* Queries */

/* 0 if op can reduce datatype, with the element's size unless size is NULL. */
static inline int fi_sched_query_op(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
				    size_t *size)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, query_op);

	return ops ? ops->query_op(ep, datatype, op, size) : -FI_ENOSYS;
}

/* What a receive command got in the current or last run; -FI_ENOMSG if it did not finish. */
static inline int fi_sched_query_recv(struct fid_ep *ep, struct fi_context *command,
				      struct fi_sched_recv_info *info)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, query_recv);

	return ops ? ops->query_recv(ep, command, info) : -FI_ENOSYS;
}

/* 1 if the peer is on this host, 0 if it is not. */
static inline int fi_sched_query_local(struct fid_ep *ep, fi_addr_t peer)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, query_local);

	return ops ? ops->query_local(ep, peer) : -FI_ENOSYS;
}

/* Why the current or last run failed; -FI_ENOMSG if it did not. */
static inline int fi_sched_query_error(struct fid_sched *sched, struct fi_sched_error *error)
{
	return sched->ops->query_error(sched, error);
}

/* Lists the unfinished commands of each running schedule, as text, in the way of snprintf. */
static inline ssize_t fi_sched_dump(struct fid_ep *ep, char *buf, size_t len)
{
	struct fi_ops_sched_ep *ops = FI_SCHED_EP_OPS(ep, dump);

	return ops ? ops->dump(ep, buf, len) : -FI_ENOSYS;
}

#ifdef __cplusplus
}
#endif

#endif /* FI_SCHED_H */
