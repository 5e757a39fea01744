/* What is the same over every core and link: see fi_sched_test_faults(1). */
#include "fabtests/common/test.h"

extern const struct test_suite crowd_suite, diagnostics_suite, in_flight_suite, limits_suite,
	long_flood_suite;

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = { &limits_suite,      &long_flood_suite,
							   &diagnostics_suite, &in_flight_suite,
							   &crowd_suite,       NULL };

	return test_main_suites(argc, argv, suites);
}
