/* A user's buffer: in up to SCHED_IOV_LIMIT parts, or as a layout says. */
#ifndef SCHED_BUFFER_H
#define SCHED_BUFFER_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/uio.h>

#include "base/compiler.h"
#include "base/layout.h"

#define SCHED_IOV_LIMIT 4
#define SCHED_MAX_MSG_SIZE ((size_t)PTRDIFF_MAX)

/* No part is empty.  With a layout there is none, and then the first is zeroed. */
struct sched_buffer {
	size_t len;
	/* Unless 0, sends of the same memory with the same edition have the same bytes. */
	uint64_t edition;
	const void *desc; /* the program's, for the first part: any value at all */
	uint32_t count;
	bool missing; /* a part is NULL */
	bool has_layout;
	union {
		struct iovec iov[SCHED_IOV_LIMIT];
		struct {
			struct iovec no_part;
			const struct sched_layout *layout;
			uintptr_t base;
			size_t skip; /* in the element at `base`, before the buffer */
		};
	};
};

/* Logs and refuses too many parts, or too many bytes. */
int sched_buffer_init(struct sched_buffer *buffer, const struct iovec *iov, size_t count);
/* Likewise.  A region whose bytes lie together becomes one part. */
int sched_buffer_init_region(struct sched_buffer *buffer, const struct fi_sched_region *region);
/* The same for the two ends of a copy, which both get the length of the source. */
int sched_buffers_for_copy(struct sched_buffer *to, struct sched_buffer *from,
			   const struct fi_sched_region *dst, const struct fi_sched_region *src);

/* The byte at offset, which is below the length, and how many lie together from there. */
char *sched_buffer_at(const struct sched_buffer *buffer, size_t offset, size_t *together);

void sched_buffer_gather_parts(const struct sched_buffer *buffer, size_t offset, void *to,
			       size_t size);
void sched_buffer_scatter(const struct sched_buffer *buffer, size_t offset, const void *from,
			  size_t size);
void sched_buffer_copy(const struct sched_buffer *to, const struct sched_buffer *from,
		       size_t offset, size_t size);

/* The C library copies this much with vector instructions, and may use "rep movsb" for more. */
#define SCHED_SHORT_COPY ((size_t)1024)

void sched_copy_long(char *to, const char *from, size_t size);

/* memcpy, without a call for the sizes whose latency matters most. */
static inline void sched_copy(void *to, const void *from, size_t size)
{
	if (size >= 8 && size <= 16) {
		memcpy(to, from, 8);
		memcpy((char *)to + size - 8, (const char *)from + size - 8, 8);
	} else if (size > SCHED_SHORT_COPY) {
		sched_copy_long(to, from, size);
	} else if (size) {
		memcpy(to, from, size);
	}
}

static inline void sched_buffer_gather(const struct sched_buffer *buffer, size_t offset, void *to,
				       size_t size)
{
	if (sched_likely(buffer->count == 1))
		sched_copy(to, (char *)buffer->iov[0].iov_base + offset, size);
	else
		sched_buffer_gather_parts(buffer, offset, to, size);
}

static inline struct sched_buffer sched_buffer_of(const void *start, size_t len)
{
	return (struct sched_buffer){ .len = len,
				      .count = len != 0,
				      .missing = len && !start,
				      .iov = { { (void *)start, len } } };
}

#endif
