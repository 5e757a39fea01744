#include "base/buffer.h"

#include <sys/param.h>

#include "base/log.h"

int sched_buffer_init(struct sched_buffer *buffer, const struct iovec *iov, size_t count)
{
	if (count > SCHED_IOV_LIMIT)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "%zu iovecs, and the limit is %d",
				    count, SCHED_IOV_LIMIT);
	if (count && !iov)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "the array of iovecs is NULL");

	*buffer = (struct sched_buffer){ 0 };
	for (size_t i = 0; i < count; i++) {
		if (!iov[i].iov_len)
			continue;
		if (iov[i].iov_len > SCHED_MAX_MSG_SIZE - buffer->len)
			return sched_refuse(FI_LOG_EP_DATA, FI_EMSGSIZE,
					    "the buffer is longer than max_msg_size");
		buffer->len += iov[i].iov_len;
		buffer->missing |= !iov[i].iov_base;
		buffer->iov[buffer->count++] = iov[i];
	}
	return 0;
}

char *sched_buffer_at(const struct sched_buffer *buffer, size_t offset, size_t *together)
{
	const struct iovec *part = buffer->iov;

	while (offset >= part->iov_len)
		offset -= part++->iov_len;
	*together = part->iov_len - offset;
	return (char *)part->iov_base + offset;
}

SCHED_NOINLINE void sched_buffer_gather_parts(const struct sched_buffer *buffer, size_t offset,
					      void *to, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		const char *from = sched_buffer_at(buffer, offset + done, &step);

		step = MIN(step, size - done);
		sched_copy((char *)to + done, from, step);
	}
}

SCHED_NOINLINE void sched_buffer_scatter(const struct sched_buffer *buffer, size_t offset,
					 const void *from, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		char *to = sched_buffer_at(buffer, offset + done, &step);

		step = MIN(step, size - done);
		sched_copy(to, (const char *)from + done, step);
	}
}

/*
 * On AMD's Zen 3, "rep movsb" is 20 times slower if the destination lies 1 to 31 bytes further
 * into its page than the source.  That is so from a slot to any large block from malloc.
 */
SCHED_NOINLINE void sched_copy_long(char *to, const char *from, size_t size)
{
	size_t ahead = ((uintptr_t)to - (uintptr_t)from) % 4096;
	size_t most = ahead && ahead < 32 ? SCHED_SHORT_COPY : size;

	for (size_t at = 0; at < size; at += most)
		memcpy(to + at, from + at, MIN(most, size - at));
}
