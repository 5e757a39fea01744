#include "base/buffer.h"

#include <stdalign.h>
#include <sys/param.h>

#include "base/log.h"

/* A copy between two layouts passes through this much of the first cache. */
#define BOUNCE_SIZE 4096

static SCHED_COLD int refuse_length(void)
{
	return sched_refuse(FI_LOG_EP_DATA, FI_EMSGSIZE, "the buffer is longer than max_msg_size");
}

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
			return refuse_length();
		buffer->len += iov[i].iov_len;
		buffer->missing |= !iov[i].iov_base;
		buffer->iov[buffer->count++] = iov[i];
	}
	return 0;
}

static SCHED_NOINLINE int init_layout(struct sched_buffer *buffer,
				      const struct fi_sched_region *region)
{
	const struct sched_layout *layout = sched_layout_of(region->layout);
	ptrdiff_t size = (ptrdiff_t)layout->size, element, low, high;
	size_t together;
	char *start;

	if (!size)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "a region has an empty layout");
	element = region->offset / size - (region->offset % size < 0);
	*buffer = (struct sched_buffer){
		.len = region->len,
		.has_layout = true,
		.layout = layout,
		.base = (uintptr_t)region->buf + (uintptr_t)element * (uintptr_t)layout->extent,
		.skip = (size_t)region->offset - (size_t)element * layout->size,
	};
	if (!sched_layout_bounds(layout, buffer->skip + buffer->len, &low, &high))
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "a region cannot lie in memory");
	start = sched_buffer_at(buffer, 0, &together);
	if (together == region->len)
		*buffer = sched_buffer_of(start, region->len);
	buffer->missing = !start;
	return 0;
}

int sched_buffer_init_region(struct sched_buffer *buffer, const struct fi_sched_region *region)
{
	uintptr_t start = (uintptr_t)region->buf + (uintptr_t)region->offset;

	if (region->len > SCHED_MAX_MSG_SIZE)
		return refuse_length();
	if (region->layout && region->len)
		return init_layout(buffer, region);
	*buffer = sched_buffer_of(region->len ? (void *)start : NULL, region->len);
	return 0;
}

int sched_buffers_for_copy(struct sched_buffer *to, struct sched_buffer *from,
			   const struct fi_sched_region *dst, const struct fi_sched_region *src)
{
	struct fi_sched_region filled = *dst;
	int ret;

	if (src->len > dst->len)
		return sched_refuse(FI_LOG_EP_DATA, FI_ETRUNC, "%zu bytes do not fit in %zu",
				    src->len, dst->len);
	filled.len = src->len;
	ret = sched_buffer_init_region(to, &filled);
	return ret ? ret : sched_buffer_init_region(from, src);
}

char *sched_buffer_at(const struct sched_buffer *buffer, size_t offset, size_t *together)
{
	const struct iovec *part = buffer->iov;

	if (sched_unlikely(buffer->has_layout)) {
		char *at = sched_layout_at(buffer->layout, buffer->base, buffer->skip + offset,
					   together);

		*together = MIN(*together, buffer->len - offset);
		return at;
	}
	while (offset >= part->iov_len)
		offset -= part++->iov_len;
	*together = part->iov_len - offset;
	return (char *)part->iov_base + offset;
}

SCHED_NOINLINE void sched_buffer_gather_parts(const struct sched_buffer *buffer, size_t offset,
					      void *to, size_t size)
{
	if (buffer->has_layout) {
		sched_layout_pack(buffer->layout, buffer->base, buffer->skip + offset, to, size);
		return;
	}
	for (size_t done = 0, step; done < size; done += step) {
		const char *from = sched_buffer_at(buffer, offset + done, &step);

		step = MIN(step, size - done);
		sched_copy((char *)to + done, from, step);
	}
}

SCHED_NOINLINE void sched_buffer_scatter(const struct sched_buffer *buffer, size_t offset,
					 const void *from, size_t size)
{
	if (buffer->has_layout) {
		sched_layout_unpack(buffer->layout, buffer->base, buffer->skip + offset, from,
				    size);
		return;
	}
	for (size_t done = 0, step; done < size; done += step) {
		char *to = sched_buffer_at(buffer, offset + done, &step);

		step = MIN(step, size - done);
		sched_copy(to, (const char *)from + done, step);
	}
}

SCHED_NOINLINE void sched_buffer_copy(const struct sched_buffer *to,
				      const struct sched_buffer *from, size_t offset, size_t size)
{
	for (size_t end = offset + size, step; offset < end; offset += step) {
		size_t to_together, from_together;
		char *out = sched_buffer_at(to, offset, &to_together);
		const char *in = sched_buffer_at(from, offset, &from_together);
		alignas(SCHED_CACHE_LINE) char bounce[BOUNCE_SIZE];

		step = MIN(end - offset, MAX(MAX(to_together, from_together), BOUNCE_SIZE));
		if (out == in && step <= MIN(to_together, from_together))
			continue;
		if (step <= to_together) {
			sched_buffer_gather(from, offset, out, step);
		} else if (step <= from_together) {
			sched_buffer_scatter(to, offset, in, step);
		} else {
			sched_buffer_gather(from, offset, bounce, step);
			sched_buffer_scatter(to, offset, bounce, step);
		}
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
