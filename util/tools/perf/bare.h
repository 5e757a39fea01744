/* The baseline: an allreduce's steps, issued one by one on the core provider. */
#ifndef PERF_BARE_H
#define PERF_BARE_H

#include "util/examples/allreduce.h"

struct bare {
	struct launch_fabric fab;
	bool yields;	 /* while it waits, since ranks may share a CPU */
	double *arrived; /* a peer's term, before it is added */
};

/* Collective: opens a second endpoint, on the core provider under layered. */
/* False if the core cannot take tagged messages as they are, with no descriptors. */
bool bare_open(struct bare *bare, const struct launch_fabric *layered, size_t max_count);
void bare_close(struct bare *bare);

void bare_allreduce(struct bare *bare, const struct allreduce *ar);

/* A barrier that keeps the endpoint moving: its last message may not have left yet. */
void bare_barrier(struct bare *bare);

#endif /* PERF_BARE_H */
