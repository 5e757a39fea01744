/* Putting a message's bytes into its receive: copied, or reduced. */
#ifndef SCHED_LAND_H
#define SCHED_LAND_H

#include "base/stream.h"
#include "proto/proto.h"
#include "reduce/reduce.h"

void sched_land_in_parts(const struct sched_recv *recv, const struct sched_frame *msg,
			 size_t offset, const char *bytes, size_t size);
void sched_land_past_caches(char *out, const char *left, const struct sched_frame *msg,
			    const char *bytes, size_t size);

void sched_land_in_foreign_mode(const struct sched_recv *recv, const struct sched_frame *msg,
				size_t offset, const void *bytes, size_t size);

static inline void sched_land_in_own_mode(const struct sched_recv *recv,
					  const struct sched_frame *msg, size_t offset,
					  const void *bytes, size_t size)
{
	char *out;

	if (sched_unlikely(!size || offset + size > recv->buffer.iov[0].iov_len)) {
		sched_land_in_parts(recv, msg, offset, bytes, size);
		return;
	}
	out = (char *)recv->buffer.iov[0].iov_base + offset;
	if (sched_unlikely(msg->len >= SCHED_STREAM_FROM))
		sched_land_past_caches(out, recv->operand ? recv->operand + offset : out, msg,
				       bytes, size);
	else if (msg->flags & SCHED_REDUCES)
		sched_reduce_kernel(msg->datatype, msg->op)(
			out, recv->operand ? recv->operand + offset : out, bytes, size);
	else
		sched_copy(out, bytes, size);
}

/* `msg` is the message's first frame, which has been checked.  What does not fit is dropped. */
static inline void sched_land(const struct sched_recv *recv, const struct sched_frame *msg,
			      size_t offset, const void *bytes, size_t size)
{
	if (msg->flags & SCHED_REDUCES && sched_reduce_is_floating(msg->datatype) &&
	    sched_fp_mode_is_foreign(recv->fp_mode))
		sched_land_in_foreign_mode(recv, msg, offset, bytes, size);
	else
		sched_land_in_own_mode(recv, msg, offset, bytes, size);
}

#endif
