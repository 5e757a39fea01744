/*
 * MPI's collectives on schedules, through the profiling interface: see fi_sched_mpi(7).
 *
 * A call goes from entry.c through call.c, which translates its arguments, takes
 * a schedule from the cache and runs it.  This file has what all parts share.
 */
#ifndef LAYER_H
#define LAYER_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include <mpi.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#include <rdma/fi_sched.h>

#define LAYER_API __attribute__((visibility("default")))
#define LAYER_COLD __attribute__((cold, noinline))
#define LAYER_NOINLINE __attribute__((noinline))
#define LAYER_FLATTEN __attribute__((flatten))
/* Takes the parentheses off a list that is one argument of a macro. */
#define LIST(...) __VA_ARGS__
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

/* The high bits of the result depend on all of the argument's. */
static inline uint64_t mix_bits(uint64_t bits)
{
	return bits * UINT64_C(0x9e3779b97f4a7c15);
}

/* Returned in place of an MPI error code: the call is for the MPI library. */
#define LAYER_DECLINED (-1)

/* No message on layer.self has this tag before MPI_Finalize.  It is the largest that every MPI
 * allows. */
#define LAYER_UNUSED_TAG 32767

enum layer_state {
	LAYER_OFF,	/* before MPI_Init, and after MPI_Finalize */
	LAYER_FALLBACK, /* the provider did not start on some rank */
	LAYER_ON,
};

/*
 * `lock` guards the tables of handles, the cache and all reference counts, under
 * MPI_THREAD_MULTIPLE only.  MPI calls us back with its own locks held, so no
 * call into MPI is made under it.  The other fields are set in MPI_Init.
 */
struct layer {
	enum layer_state state;
	bool threaded;	    /* this process has MPI_THREAD_MULTIPLE */
	bool all_threaded;  /* and so has every other */
	bool device_memory; /* the MPI library of some rank takes it */
	pthread_mutex_t lock;

	struct fid_ep *ep; /* a rank's address is its rank in the world */
	struct fid_cq *cq;
	int world_rank;
	uint32_t world_size;
	uint32_t *hosts; /* by world rank */
	uint32_t layout_flags;

	/* A private MPI_COMM_SELF that returns its errors, for asking the library things. */
	MPI_Comm self;
};

extern struct layer layer;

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
