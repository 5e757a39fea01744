#ifndef COLL_TEST_ARGUMENTS_H
#define COLL_TEST_ARGUMENTS_H

#include "fabtests/common/test.h"

extern const struct test_suite argument_suite;

#endif
