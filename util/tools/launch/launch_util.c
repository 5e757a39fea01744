/* The plumbing that is the same for every back end. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "launch.h"

#define NS_PER_SEC 1000000000ULL

void launch_warn(const struct launch_job *job, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	/* One write for each line, so that the ranks' lines do not mix. */
	if (job)
		fprintf(stderr, "%s: rank %d: %s\n", program_invocation_short_name,
			launch_rank(job), text);
	else
		fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

void *launch_calloc(const struct launch_job *job, size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	if (!memory) {
		launch_warn(job, "out of memory for %zu items of %zu bytes", count, size);
		launch_abort(job);
	}
	return memory;
}

bool launch_parse_number(const char *what, const char *text, uint64_t min, uint64_t max,
			 uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 10);
	if (isdigit((unsigned char)*text) && !*end && !errno && *value >= min && *value <= max)
		return true;

	launch_warn(NULL, "%s must be a number from %" PRIu64 " to %" PRIu64 ", not '%s'", what,
		    min, max, text);
	return false;
}

uint64_t launch_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SEC + (uint64_t)now.tv_nsec;
}

void launch_sleep_ns(uint64_t ns)
{
	struct timespec left = { (time_t)(ns / NS_PER_SEC), (long)(ns % NS_PER_SEC) };

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}
