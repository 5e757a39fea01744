/* What the examples share: main, which starts the ranks, and the wait for a run. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include "allreduce.h"
#include "sample.h"

/* Each example defines this.  Every rank calls it, with an endpoint that has FI_SCHEDULE. */
void example_run(struct launch_job *job, struct launch_fabric *fab);

/* Waits on fab->cq for a run to end, and returns its schedule's context.  A failed run aborts. */
void *example_wait(struct launch_fabric *fab);

#endif /* EXAMPLE_H */
