#include "refusal.h"

void check_logged(struct test *t, const char *file, int line, const char *cause)
{
	if (!test_log_count(t->on_ofi_sched ? cause : "."))
		test_fail_at(file, line, "no warning in the log says '%s'", cause);
}

void check_usable(struct test *t)
{
	struct test_sched *s = test_sched_open(t, 2);
	char in[100] = { 0 };

	test_sched_recv(s, in, sizeof(in), t->rank, 99);
	test_sched_send(s, test_alloc_filled(t, sizeof(in), 99), sizeof(in), t->rank, 99);
	run_once(s, 0);
	CHECK_FILL(in, sizeof(in), 99);
	CHECK(test_cq_quiet(t->fab.cq, 0));
}
