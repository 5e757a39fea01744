#include "window.h"

#define REQUESTED_KEY 0x77

struct window window_open(struct test *t, void *buf, size_t len)
{
	const uint64_t access = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
	struct window mine = { 0 };
	struct window both[2];

	CHECK_EQ(t->size, 2);
	mine.key = fi_mr_key(test_register(t, buf, len, access, REQUESTED_KEY));
	if (t->fab.info->domain_attr->mr_mode & FI_MR_VIRT_ADDR)
		mine.addr = (uintptr_t)buf;
	launch_allgather(t->job, &mine, both, sizeof(mine));
	both[!t->rank].peer = test_addr(t, !t->rank);
	return both[!t->rank];
}
