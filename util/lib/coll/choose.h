/* The rows of the table that chooses an algorithm. */
#ifndef COLL_CHOOSE_H
#define COLL_CHOOSE_H

#include "util/lib/coll/algorithm.h"

/* Beside a coll_trait, a row may ask for these. */
enum coll_call_trait {
	COLL_SHARED_MEMORY = 1 << 8, /* not COLL_NETWORK */
	COLL_POWER_OF_TWO = 1 << 9,  /* the number of ranks is one */
	COLL_FLAT = 1 << 10,	     /* not COLL_SHARED_HOSTS */
	COLL_USER_OP = 1 << 11,	     /* it costs far more than a copy, and needs all its data */
};

/*
 * The first row wins whose traits the call has, whose limits hold, and whose algorithm keeps the
 * order that the op needs.  Bytes are those of the vector, or of the mean block if the collective
 * has blocks.  A row with no kinds ends a table.
 */
struct coll_choice {
	uint32_t kinds;
	uint32_t traits;
	uint32_t max_ranks, max_hosts, max_per_host;
	uint64_t max_bytes;
	const char *algorithm;
};

/* For the rows. */
#define ANY UINT32_MAX
#define ANY_LEN UINT64_MAX

#define BARRIER (1 << FISCHED_BARRIER)
#define BCAST (1 << FISCHED_BCAST)
#define REDUCE (1 << FISCHED_REDUCE_TO_ROOT)
#define ALLREDUCE (1 << FISCHED_ALLREDUCE)
#define GATHER (1 << FISCHED_GATHER)
#define SCATTER (1 << FISCHED_SCATTER)
#define ALLGATHERS (1 << FISCHED_ALLGATHER | 1 << FISCHED_ALLGATHERV)
#define ALLTOALL (1 << FISCHED_ALLTOALL)
#define ALLTOALLV (1 << FISCHED_ALLTOALLV)
#define REDUCE_SCATTERS (1 << FISCHED_REDUCE_SCATTER_BLOCK | 1 << FISCHED_REDUCE_SCATTER)
#define SCAN (1 << FISCHED_SCAN)
#define EXSCAN (1 << FISCHED_EXSCAN)

#define NETWORK COLL_NETWORK
#define SHM COLL_SHARED_MEMORY
#define LEVELS COLL_SHARED_HOSTS
#define FLAT COLL_FLAT
#define POW2 COLL_POWER_OF_TWO

#define SIMULATED_HOSTS 1024
#define SIMULATED_PER_HOST 256

extern const struct coll_choice coll_simulated[];

#endif
