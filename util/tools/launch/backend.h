/* What launch.c needs from a way of starting ranks. */
#ifndef LAUNCH_BACKEND_H
#define LAUNCH_BACKEND_H

#include "launch.h"

struct launch_backend {
	int (*run)(const struct launch_attr *attr, launch_rank_fn fn, void *arg);
	void (*barrier)(struct launch_job *job, void (*poll)(void *arg), void *arg);
	void (*allgather)(struct launch_job *job, const void *mine, void *all, size_t len);
};

struct launch_job {
	const struct launch_backend *backend;
	int rank;
	int size;
	bool bound;
	struct shared *shared; /* of the fork back end */
};

extern const struct launch_backend launch_fork;
extern const struct launch_backend launch_openmpi;
extern const struct launch_backend launch_mpich;

/* How many ranks mpirun started on this host. */
int launch_local_ranks(void);

/* Before libfabric starts. */
void launch_default_provider_path(void);

#endif /* LAUNCH_BACKEND_H */
