/* What a run does, and how it ends. */
#include "fabtests/common/transfer.h"

static void ring_exchange(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	int left = (t->rank + t->size - 1) % t->size;
	char *in = test_alloc(t, 100);

	test_sched_recv(s, in, 100, left, 1);
	test_sched_send(s, test_alloc_filled(t, 100, t->rank), 100, (t->rank + 1) % t->size, 1);
	CHECK_OK(test_sched_setup(s, 0));
	CHECK_OK(test_sched_run(s));
	CHECK_FILL(in, 100, left);
}

static const struct test_case cases[] = {
	TEST_CASE(ring_exchange, 3, TEST_QUICK),
};

TEST_MAIN(cases)
