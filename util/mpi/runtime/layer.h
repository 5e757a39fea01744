/*
 * MPI's collectives on schedules, below the profiling interface: see fi_sched_mpi(7).
 *
 * A call comes in through intercept/.  translate/ turns its arguments into a collective over
 * bytes, takes a plan for that from the cache, and runs it.  This file has what all parts share.
 */
#ifndef LAYER_H
#define LAYER_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include <mpi.h>

#include <rdma/fi_sched.h>

#include "util/lib/base/array.h"
#include "util/lib/group/cache.h"

#define LAYER_API __attribute__((visibility("default")))
#define LAYER_COLD __attribute__((cold, noinline))
#define LAYER_NOINLINE __attribute__((noinline))
#define LAYER_FLATTEN __attribute__((flatten))
/* Takes the parentheses off a list that is one argument of a macro. */
#define LIST(...) __VA_ARGS__
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

static inline double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Returned in place of an MPI error code: the call is for the MPI library. */
#define LAYER_DECLINED (-1)

/* No message on layer.self has this tag before MPI_Finalize.  It is the largest that every MPI
 * allows. */
#define LAYER_UNUSED_TAG 32767

/*
 * `lock` guards the tables of handles, the cache and all reference counts, if `threaded`.  MPI
 * calls us back with its own locks held, so no call into MPI is made under it.  The other fields
 * change only as MPI starts and ends.
 */
struct layer {
	bool is_on;
	bool has_world;		   /* from MPI_Init to MPI_Finalize */
	bool threaded;		   /* several threads may call at once */
	bool may_call_from_thread; /* the provider's, into MPI */
	bool is_crowded;	   /* some ranks have to share a CPU */
	pthread_mutex_t lock;
	uint64_t era; /* from 1: it changes whenever a handle may get another meaning */

	struct fid_ep *ep; /* NULL until the first bootstrap */
	struct fid_cq *cq;
	bool uses_card; /* its core is an RDMA one */
	int world_rank;
	uint32_t world_size;
	struct proc_table *world; /* NULL with sessions only */

	/* A private MPI_COMM_SELF that returns its errors, for asking the library things. */
	MPI_Comm self;

	struct plan_cache cache; /* an idle plan does not hold its communicator */
	char provider[80];	 /* and its domain, for the report */
};

extern struct layer layer;

/* Closes the idle plans of a group, or all for NULL. */
void layer_drop_plans(const struct group *group);

static inline void layer_lock(void)
{
	if (unlikely(layer.threaded))
		pthread_mutex_lock(&layer.lock);
}

static inline void layer_unlock(void)
{
	if (unlikely(layer.threaded))
		pthread_mutex_unlock(&layer.lock);
}

#endif
