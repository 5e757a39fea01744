#include <sys/mman.h>
#include <unistd.h>

#include "fence.h"

/* The pages stay mapped until the rank exits, so that their addresses are not used again. */
static void check_at_end(void *fence)
{
	fence_lower(fence);
}

struct fence *fence_open(struct test *t, size_t len)
{
	struct fence *fence = test_alloc(t, sizeof(*fence));

	fence->len = len;
	fence->buf = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(fence->buf != MAP_FAILED);

	/* A neighbour's huge page must not cover ours.  A kernel that has none refuses this. */
	madvise(fence->buf, len, MADV_NOHUGEPAGE);
	test_defer(t, check_at_end, fence);
	return fence;
}

void fence_raise(struct fence *fence)
{
	CHECK_OK(madvise(fence->buf, fence->len, MADV_DONTNEED));
	fence->raised = true;
}

bool fence_was_crossed(const struct fence *fence)
{
	size_t page = (size_t)getpagesize();
	unsigned char present[256];

	for (size_t done = 0; done < fence->len; done += sizeof(present) * page) {
		size_t pages = (fence->len - done + page - 1) / page;

		if (pages > sizeof(present))
			pages = sizeof(present);
		CHECK_OK(mincore(fence->buf + done, pages * page, present));
		for (size_t i = 0; i < pages; i++) {
			if (present[i] & 1)
				return true;
		}
	}
	return false;
}

void fence_lower(struct fence *fence)
{
	if (fence->raised && fence_was_crossed(fence))
		FAIL("a buffer of %zu bytes was touched after its run's event", fence->len);
	fence->raised = false;
}
