/*
 * See fi_sched_tune(1).  The program knows no MPI.  It loads the layer, an MPI library, and the
 * rest of these files as they are built for that library.
 */
#ifndef TUNE_H
#define TUNE_H

#define EXIT_USAGE 2

struct tune_options {
	const char *path;
	const char *collectives; /* with commas; NULL for all */
	double seconds;
	void *library;	/* from dlopen */
	char layer[64]; /* its soname */
};

/* Returns the exit status. */
int fisched_tune(const struct tune_options *options);

#endif
