/* Cases that need namespaces, or wait for a timeout: see fi_sched_test_faults(1). */
#include "hosts.h"

extern const struct test_suite cuts_suite, descriptors_suite, isolation_suite, silence_suite;

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = { &cuts_suite, &silence_suite,
							   &isolation_suite, &descriptors_suite,
							   NULL };

	namespace_become_root();
	return test_main_suites(argc, argv, suites);
}
