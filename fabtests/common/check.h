/* How a rank of any multi-process test fails, whether it was forked or mpirun started it. */
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

/* For the message.  Whoever runs a case sets it, so that a check needs no handle. */
extern struct test_running {
	const char *name;
	int rank;
	void (*explain)(void); /* prints what led up to a failure; may be NULL */
} test_running;

/* Any thread may call it.  The launcher then ends the other ranks. */
_Noreturn void test_fail_at(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define FAIL(...) test_fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

#endif /* TEST_CHECK_H */
