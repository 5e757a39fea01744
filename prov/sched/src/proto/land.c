#include "proto/land.h"

#include <sys/param.h>

static_assert(SCHED_CUT % SCHED_MAX_ELEMENT == 0, "frames hold whole elements");

SCHED_NOINLINE void sched_land_in_parts(const struct sched_recv *recv,
					const struct sched_frame *msg, size_t offset,
					const char *bytes, size_t size)
{
	const struct sched_buffer *buffer = &recv->buffer;
	sched_reduce_fn kernel;
	size_t element;

	size = offset < buffer->len ? MIN(size, buffer->len - offset) : 0;
	if (!(msg->flags & SCHED_REDUCES)) {
		sched_buffer_scatter(buffer, offset, bytes, size);
		return;
	}

	kernel = sched_reduce_kernel(msg->datatype, msg->op);
	element = sched_reduce_element_size(msg->datatype);
	for (size_t step; size >= element; offset += step, bytes += step, size -= step) {
		char *out = sched_buffer_at(buffer, offset, &step);
		char split[SCHED_MAX_ELEMENT];

		step = MIN(step, size) & ~(element - 1);
		if (step) {
			kernel(out, recv->operand ? recv->operand + offset : out, bytes, step);
			continue;
		}
		/* This element lies in more than one part. */
		step = element;
		sched_buffer_gather(buffer, offset, split, step);
		kernel(split, recv->operand ? recv->operand + offset : split, bytes, step);
		sched_buffer_scatter(buffer, offset, split, step);
	}
}
