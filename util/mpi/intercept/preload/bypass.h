/* Telling the user of a program that runs MPI without the layer. */
#ifndef PRELOAD_BYPASS_H
#define PRELOAD_BYPASS_H

#include <stdbool.h>

/* Whether the user has asked for a report, a recording or strict mode. */
bool bypass_is_watched(void);

/* Prints the cause.  Returns true if the job must fail for it. */
bool bypass_report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Reports a program whose file holds an MPI library, and returns as bypass_report.  It looks at a
 * program that has a dynamic loader only if `dynamic`, and at one that has none only if not.
 */
bool bypass_check_file(const char *path, bool dynamic);

#endif
