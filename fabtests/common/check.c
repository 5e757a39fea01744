#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

struct test_running test_running = { .name = "start" };

void test_fail_at(const char *file, int line, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	if (test_running.explain)
		test_running.explain();
	fprintf(stderr, "%s: rank %d: %s: %s:%d: %s\n", program_invocation_short_name,
		test_running.rank, test_running.name, basename(file), line, text);

	/* Exit handlers would meet open endpoints and running threads. */
	_exit(EXIT_FAILURE);
}
