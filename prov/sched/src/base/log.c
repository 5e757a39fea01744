#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

struct fi_provider sched_prov = { .name = SCHED_NAME };

SCHED_COLD void sched_log(enum fi_log_level level, enum fi_log_subsys subsys, const char *func,
			  int line, const char *format, ...)
{
	int saved_errno = errno;
	char text[512];
	va_list args;

	if (!fi_log_enabled(&sched_prov, level, subsys))
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fi_log(&sched_prov, level, subsys, func, line, "%s\n", text);
	errno = saved_errno;
}
