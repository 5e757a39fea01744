/* Faults on one host, for each provider and link: see fi_sched_test_faults(1). */
#include <stdlib.h>

#include "stress.h"

extern const struct test_suite death_suite, direct_suite, failure_suite, flood_suite, halfway_suite,
	lifetime_suite, rdma_suite;

static bool read_count(const char *variable, uint64_t most, uint64_t *count)
{
	const char *text = getenv(variable);

	return !text || launch_parse_number(variable, text, 1, most, count);
}

int main(int argc, char **argv)
{
	struct test_suite trials;
	struct test_suite soak;
	const struct test_suite *const suites[] = {
		&failure_suite, &death_suite, &halfway_suite, &lifetime_suite, &flood_suite,
		&direct_suite,	&rdma_suite,  &soak,	      &trials,	       NULL,
	};
	uint64_t trial_count = 9;
	uint64_t runs = 5000;

	if (!read_count("FI_SCHED_TEST_TRIALS", 1000000, &trial_count) ||
	    !read_count("FI_SCHED_TEST_RUNS", UINT32_MAX / 2, &runs))
		return LAUNCH_EXIT_USAGE;

	soak = soak_suite(runs);
	trials = trials_suite(trial_count);
	if (!trials.count) {
		launch_warn(NULL, "no memory for that many trials");
		return EXIT_FAILURE;
	}
	return test_main_suites(argc, argv, suites);
}
