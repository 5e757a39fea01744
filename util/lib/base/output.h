/* A file that gets its name only once it is whole.  Until then it is NAME.partial. */
#ifndef BASE_OUTPUT_H
#define BASE_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

#define OUTPUT_SUFFIX ".partial"

struct output {
	FILE *file;
	char *path;    /* with links resolved */
	char *partial; /* NULL if it is special */
};

/* A device, a pipe, or the process's own output, as by /dev/stdout.  It is written as it is. */
bool output_is_special(const char *path);

/* It would pass for that of a job that is killed. */
void output_remove_older(const char *path);

/* These return 0 or an errno. */

int output_open(struct output *output, const char *path);
/* `err` is the writer's own failure, or 0.  After any, nothing is left. */
int output_close(struct output *output, int err);

#endif
