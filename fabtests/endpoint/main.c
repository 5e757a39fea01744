/* The ordinary calls of an endpoint that has FI_SCHEDULE: see fi_sched_test_faults(1). */
#include "fabtests/common/transfer.h"

extern const struct test_suite av_suite, completions_suite, counter_suite, matching_suite,
	messages_suite, multi_recv_suite, objects_suite, peek_suite, rma_suite, threads_suite,
	waits_suite;

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&objects_suite,	   &messages_suite,    &matching_suite, &peek_suite,
		&multi_recv_suite, &completions_suite, &counter_suite,	&waits_suite,
		&av_suite,	   &threads_suite,     &rma_suite,	NULL,
	};

	return test_main_suites(argc, argv, suites);
}
