#include "util/lib/base/log.h"

#include <stdarg.h>
#include <stdio.h>

struct fi_provider fisched_prov = { .name = "fisched" };

void fisched_log(enum fi_log_level level, const char *func, int line, const char *format, ...)
{
	char text[512];
	va_list args;

	if (!fi_log_enabled(&fisched_prov, level, FI_LOG_CORE))
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fi_log(&fisched_prov, level, FI_LOG_CORE, func, line, "%s\n", text);
}
