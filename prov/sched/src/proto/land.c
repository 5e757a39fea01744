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

SCHED_NOINLINE void sched_land_in_foreign_mode(const struct sched_recv *recv,
					       const struct sched_frame *msg, size_t offset,
					       const void *bytes, size_t size)
{
	fenv_t own;

	sched_fp_mode_enter(recv->fp_mode, &own);
	sched_land_in_own_mode(recv, msg, offset, bytes, size);
	fesetenv(&own);
}

/* A kernel fills a block, which is then streamed while the operands of a later one are fetched. */
#define BLOCK ((size_t)512)
#define AHEAD (2 * BLOCK)

SCHED_NOINLINE void sched_land_past_caches(char *out, const char *left,
					   const struct sched_frame *msg, const char *bytes,
					   size_t size)
{
	size_t at = sched_bytes_to_line(out);
	sched_reduce_fn kernel;

	if (!(msg->flags & SCHED_REDUCES)) {
		sched_stream_copy(out, bytes, size);
		return;
	}
	kernel = sched_reduce_kernel(msg->datatype, msg->op);
	/* In place, the output is in the cache already. */
	if (left == out || size < at || at & (sched_reduce_element_size(msg->datatype) - 1)) {
		kernel(out, left, bytes, size);
		return;
	}
	kernel(out, left, bytes, at);
	for (; size - at >= BLOCK; at += BLOCK) {
		alignas(SCHED_CACHE_LINE) char block[BLOCK];

		kernel(block, left + at, bytes + at, BLOCK);
		for (size_t line = 0; line < BLOCK; line += SCHED_CACHE_LINE) {
			size_t ahead = MIN(at + line + AHEAD, size);

			__builtin_prefetch(left + ahead);
			__builtin_prefetch(bytes + ahead);
			sched_stream_lines(out + at + line, block + line, SCHED_CACHE_LINE);
		}
	}
	kernel(out + at, left + at, bytes + at, size - at);
	sched_stream_end();
}
