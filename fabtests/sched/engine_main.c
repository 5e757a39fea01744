/* fi_sched_test_engine: the rules that do not depend on how bytes reach a peer. */
#include "suites.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&dependencies_suite, &events_suite,
		&local_suite,	     &calls_suite,
		&bad_commands_suite, &bad_schedules_suite,
		&scale_suite,	     &allocation_suite,
		&caller_suite,	     NULL,
	};

	return test_main_suites(argc, argv, suites);
}
