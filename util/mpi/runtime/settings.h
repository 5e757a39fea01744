/* The FI_SCHED_MPI_* settings of this process: see fi_sched_mpi(7). */
#ifndef LAYER_SETTINGS_H
#define LAYER_SETTINGS_H

#include <stdbool.h>

/* The ranks of a large job take longer to load their libraries, and not all the same time. */
#define START_SECONDS 30
#define RANKS_PER_START_SECOND 100

extern struct settings {
	bool report;
	bool time_only;
	bool strict;
	bool host_buffers;
	bool over_tcp;
	char *report_csv;  /* a path, or NULL */
	int start_timeout; /* in seconds, or 0 for none */
} settings;

/* libfabric has started.  Returns an error class if one is bad, having read the others. */
int settings_read(void);

#endif
