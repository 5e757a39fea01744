/* fi_sched_test_transfer: the rules of commands that move data between ranks. */
#include "suites.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&matching_suite, &update_suite,	 &rma_suite,	  &send_reduce_suite, &flags_suite,
		&flow_suite,	 &failure_suite, &progress_suite, &layout_suite,      NULL,
	};

	return test_main_suites(argc, argv, suites);
}
