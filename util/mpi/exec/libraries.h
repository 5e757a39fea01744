/* What the dynamic loader would load for a program. */
#ifndef EXEC_LIBRARIES_H
#define EXEC_LIBRARIES_H

#include <limits.h>

/* Each is a path, or empty. */
struct libraries {
	char mpi[PATH_MAX];
	char fabric[PATH_MAX];
};

/*
 * Fills in those that a program or library needs, directly or not, and runs none of its code.
 * A script or a static program needs none.  Returns 0 or a negative errno.
 */
int find_libraries(const char *file, struct libraries *found);

/* Returns the file that execvp would run, or NULL.  The caller frees it. */
char *find_program(const char *name);

#endif
