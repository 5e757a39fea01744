/* The cases whose length the user chooses. */
#ifndef TEST_STRESS_H
#define TEST_STRESS_H

#include "fabtests/common/test.h"

/* One case for each trial.  It has no cases if memory ran out. */
struct test_suite trials_suite(size_t count);

struct test_suite soak_suite(uint64_t runs);

#endif /* TEST_STRESS_H */
