/* fi_sched_test_collective: libfabric's FI_COLLECTIVE interface. */
#include "member.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&sets_suite, &groups_suite, &results_suite, &collective_completions_suite, NULL,
	};

	return test_main_suites(argc, argv, suites);
}
