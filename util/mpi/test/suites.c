#include "test.h"

extern const struct test random_tests[], request_tests[], value_tests[], progress_tests[],
	scale_tests[], huge_tests[], error_tests[], thread_tests[], caller_tests[],
	datatype_tests[], scenarios[];

const struct suite suites[] = {
	{ "random", random_tests },	 { "requests", request_tests }, { "values", value_tests },
	{ "progress", progress_tests },	 { "scale", scale_tests },	{ "huge", huge_tests },
	{ "errors", error_tests },	 { "threads", thread_tests },	{ "caller", caller_tests },
	{ "datatypes", datatype_tests }, { "scenarios", scenarios },	{ 0 },
};
