/* Reading completions, while keeping the MPI library's own transfers moving. */
#ifndef LAYER_PROGRESS_H
#define LAYER_PROGRESS_H

#include "layer.h"

/* A wait that ends sooner never enters the library, which can cost a system call. */
#define POLLS_PER_NUDGE 256

void progress_open(void);
void progress_close(void);

/* Drives the provider once, and tells the runs that have ended. */
void progress_poll(void);
void progress_nudge_library(void);

/* One step of a wait, whose count of polls starts at 0. */
static inline void progress_wait(unsigned int *polls)
{
	progress_poll();
	if (unlikely(!(++*polls % POLLS_PER_NUDGE)))
		progress_nudge_library();
}

#endif
