/* A file that gets its name only once it is whole.  Until then it is NAME.partial. */
#ifndef BASE_OUTPUT_H
#define BASE_OUTPUT_H

#include <stdio.h>

#define OUTPUT_SUFFIX ".partial"

struct output {
	FILE *file;
	char *path;    /* with links resolved */
	char *partial; /* NULL for a device or a pipe, which is written as it is */
};

/* These return 0 or an errno. */

int output_open(struct output *output, const char *path);
/* `err` is the writer's own failure, or 0.  After any, nothing is left. */
int output_close(struct output *output, int err);

#endif
