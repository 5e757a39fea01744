/* Data transfers.  Each call either prepares a command, or starts an ordinary operation. */
#ifndef SCHED_OP_H
#define SCHED_OP_H

#include "engine/command.h"
#include "ofi/ep.h"

/* Flags of our own, in the bits that libfabric leaves to providers. */
#define SCHED_OP_QUIET (1ULL << 62)    /* no CQ entry unless it fails */
#define SCHED_OP_DEFAULTS (1ULL << 61) /* add the endpoint's op_flags */
#define SCHED_OP_PRIVATE (SCHED_OP_QUIET | SCHED_OP_DEFAULTS)
#define SCHED_OP_INJECT (FI_INJECT | SCHED_OP_QUIET)

#define SCHED_ONE_IOV(buf, len) (&(struct iovec){ (void *)(buf), (len) })

struct sched_op {
	struct sched_event event;
	struct sched_ep *ep;
	bool reports; /* success, on the CQ */
};

struct sched_message_op {
	struct sched_op op;
	union {
		struct {
			struct sched_send send;
			char inject[SCHED_INJECT_SIZE];
		};
		struct {
			struct sched_recv recv;
			struct sched_fp_mode fp_mode;
			struct sched_list in_receives;
			unsigned int *sharers; /* unfinished parts of an FI_MULTI_RECV buffer */
		};
	};
};

struct sched_rma_op {
	struct sched_op op;
	struct sched_rma rma;
	char inject[2][SCHED_INJECT_SIZE];
};

/* What a send-reduce adds to a tagged send. */
struct sched_reduction {
	enum fi_datatype datatype;
	enum fi_op op;
};

/* Common to all: op.c */

/* For the flags of a *msg call, which come from the user. */
static inline uint64_t sched_user_flags(uint64_t flags)
{
	/* An unknown flag must stay unknown, so it moves to the one bit that we do not use. */
	return flags & SCHED_OP_PRIVATE ? (flags & ~SCHED_OP_PRIVATE) | 1ULL << 60 : flags;
}

/* For fi_sched_send and fi_sched_recv.  Leaves the flags that a *msg call would have. */
static inline struct sched_region_args sched_take_region_flags(const struct fi_sched_msg *msg,
							       uint64_t *flags)
{
	bool is_void = *flags & FI_SCHED_SKIP_EMPTY && !msg->region.len;

	*flags = sched_user_flags(*flags & ~FI_SCHED_SKIP_EMPTY) | FI_SCHEDULE;
	return (struct sched_region_args){ msg->region.layout, is_void };
}

/* Without a card, a program may pass anything for the array of descriptors. */
static inline void sched_take_desc(const struct sched_ep *ep, struct sched_buffer *buffer,
				   void *const *desc)
{
	if (sched_unlikely(ep->is_rdma) && desc && buffer->count)
		buffer->desc = *desc;
}

/* Refuses flags outside `allowed`, or those of them that a command cannot have. */
int sched_check_flags(uint64_t flags, uint64_t allowed);
int sched_check_reduction(const struct sched_reduction *reduction, size_t len);
/* Points the buffer at a copy in `room`, of SCHED_INJECT_SIZE bytes. */
int sched_inject_buffer(struct sched_buffer *buffer, char *room);
int sched_refuse_null_buffer(void);

/* NULL, and logged, without memory. */
void *sched_op_new(struct sched_ep *ep, enum sched_op_pool pool, void *context, uint64_t cq_flags,
		   uint64_t flags);
/* Reports the operation and lets go of it.  `counted` may be SCHED_COUNTERS, for none. */
void sched_op_complete(struct sched_op *op, enum sched_counted counted, int err);
void sched_report_remote_write(struct sched_proto *proto, const struct fi_cq_data_entry *entry);

/* These take the lock.  `kind` is FI_MSG or FI_TAGGED. */

/* send.c.  The reduction may be NULL. */
ssize_t sched_post_send(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t kind,
			const struct sched_reduction *reduction, uint64_t flags);

/* recv.c.  `operand` is NULL, or points to the left operand of fi_atomic_recv. */
ssize_t sched_post_recv(struct fid_ep *fid, const struct fi_msg_tagged *msg, uint64_t kind,
			const void *const *operand, uint64_t flags);

/* rma.c.  The arguments lack their flags. */
ssize_t sched_post_rma(struct fid_ep *fid, struct sched_rma_args *args, fi_addr_t addr,
		       void *context, uint64_t flags);

int sched_check_remote_count(const void *remote, size_t count);

/* The rest are called under the lock. */

int sched_send_region(struct sched_ep *ep, const struct fi_sched_msg *msg, uint64_t flags,
		      void *context);
int sched_recv_region(struct sched_ep *ep, const struct fi_sched_msg *msg, uint64_t flags,
		      void *context);

/* False if no unmatched receive has that context. */
bool sched_cancel_recv(struct sched_ep *ep, const void *context);

#endif
