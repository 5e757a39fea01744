/* Checks for bad input, in cases that capture warnings. */
#ifndef SCHED_TEST_REFUSAL_H
#define SCHED_TEST_REFUSAL_H

#include "support.h"

/* The call must give -err and log why.  ofi_sched's line must match the pattern cause. */
#define CHECK_REFUSED(t, call, err, cause)                                            \
	(test_log_clear(), test_check_equal(__FILE__, __LINE__, #call, call, -(err)), \
	 check_logged(t, __FILE__, __LINE__, cause))

void check_logged(struct test *t, const char *file, int line, const char *cause);

/* The endpoint must still run a schedule that moves data, and must have no stray event. */
void check_usable(struct test *t);

#define REFUSAL_CASE(function, flags) TEST_CASE(function, 1, flags, .prepare = capture_warnings)

#endif /* SCHED_TEST_REFUSAL_H */
