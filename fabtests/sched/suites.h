/* The tables of cases, each from the file of its name. */
#ifndef SCHED_TEST_SUITES_H
#define SCHED_TEST_SUITES_H

#include "fabtests/common/test.h"

/* fi_sched_test_engine */
extern const struct test_suite dependencies_suite, events_suite, local_suite, calls_suite,
	bad_commands_suite, bad_schedules_suite, scale_suite, allocation_suite, caller_suite;

/* fi_sched_test_transfer */
extern const struct test_suite matching_suite, update_suite, rma_suite, send_reduce_suite,
	flags_suite, flow_suite, failure_suite, progress_suite, layout_suite;

#endif /* SCHED_TEST_SUITES_H */
