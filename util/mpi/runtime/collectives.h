/* MPI's collectives, and the shape of each one's arguments. */
#ifndef LAYER_COLLECTIVES_H
#define LAYER_COLLECTIVES_H

#include <fisched/coll.h>

enum collective {
	BARRIER,
	BCAST,
	REDUCE,
	ALLREDUCE,
	GATHER,
	GATHERV,
	SCATTER,
	SCATTERV,
	ALLGATHER,
	ALLGATHERV,
	ALLTOALL,
	ALLTOALLV,
	ALLTOALLW,
	REDUCE_SCATTER_BLOCK,
	REDUCE_SCATTER,
	SCAN,
	EXSCAN,
	NEIGHBOR_ALLGATHER,
	NEIGHBOR_ALLGATHERV,
	NEIGHBOR_ALLTOALL,
	NEIGHBOR_ALLTOALLV,
	NEIGHBOR_ALLTOALLW,
	NUM_COLLECTIVES
};

enum form {
	BLOCKING,
	NONBLOCKING,
	PERSISTENT,
};

/* What a send or receive buffer holds. */
enum spread {
	NOTHING,
	ONE_BLOCK,
	EQUAL_BLOCKS,  /* one for each peer */
	PACKED_BLOCKS, /* with a count for each */
	PLACED_BLOCKS, /* and a displacement */
	TYPED_BLOCKS,  /* and a datatype */
};

enum shape_flags {
	ROOTED = 1 << 0,
	ROOT_SENDS = 1 << 1,	/* only the root has a send buffer */
	ROOT_RECEIVES = 1 << 2, /* only the root has a receive buffer */
	REDUCES = 1 << 3,
};

struct shape {
	const char *name;
	enum fisched_coll_kind kind;
	enum spread send;
	enum spread recv;
	unsigned int flags;
};

/* In the header, so that the compiler can specialise an entry point for its shape. */
static const struct shape shapes[NUM_COLLECTIVES] = {
	[BARRIER] = { "barrier", FISCHED_BARRIER, NOTHING, NOTHING, 0 },
	[BCAST] = { "bcast", FISCHED_BCAST, NOTHING, ONE_BLOCK, ROOTED },
	[REDUCE] = { "reduce", FISCHED_REDUCE_TO_ROOT, ONE_BLOCK, ONE_BLOCK,
		     ROOTED | ROOT_RECEIVES | REDUCES },
	[ALLREDUCE] = { "allreduce", FISCHED_ALLREDUCE, ONE_BLOCK, ONE_BLOCK, REDUCES },
	[GATHER] = { "gather", FISCHED_GATHER, ONE_BLOCK, EQUAL_BLOCKS, ROOTED | ROOT_RECEIVES },
	[GATHERV] = { "gatherv", FISCHED_GATHERV, ONE_BLOCK, PLACED_BLOCKS,
		      ROOTED | ROOT_RECEIVES },
	[SCATTER] = { "scatter", FISCHED_SCATTER, EQUAL_BLOCKS, ONE_BLOCK, ROOTED | ROOT_SENDS },
	[SCATTERV] = { "scatterv", FISCHED_SCATTERV, PLACED_BLOCKS, ONE_BLOCK,
		       ROOTED | ROOT_SENDS },
	[ALLGATHER] = { "allgather", FISCHED_ALLGATHER, ONE_BLOCK, EQUAL_BLOCKS, 0 },
	[ALLGATHERV] = { "allgatherv", FISCHED_ALLGATHERV, ONE_BLOCK, PLACED_BLOCKS, 0 },
	[ALLTOALL] = { "alltoall", FISCHED_ALLTOALL, EQUAL_BLOCKS, EQUAL_BLOCKS, 0 },
	[ALLTOALLV] = { "alltoallv", FISCHED_ALLTOALLV, PLACED_BLOCKS, PLACED_BLOCKS, 0 },
	[ALLTOALLW] = { "alltoallw", FISCHED_ALLTOALLV, TYPED_BLOCKS, TYPED_BLOCKS, 0 },
	[REDUCE_SCATTER_BLOCK] = { "reduce_scatter_block", FISCHED_REDUCE_SCATTER_BLOCK,
				   EQUAL_BLOCKS, ONE_BLOCK, REDUCES },
	[REDUCE_SCATTER] = { "reduce_scatter", FISCHED_REDUCE_SCATTER, PACKED_BLOCKS, ONE_BLOCK,
			     REDUCES },
	[SCAN] = { "scan", FISCHED_SCAN, ONE_BLOCK, ONE_BLOCK, REDUCES },
	[EXSCAN] = { "exscan", FISCHED_EXSCAN, ONE_BLOCK, ONE_BLOCK, REDUCES },
	[NEIGHBOR_ALLGATHER] = { "neighbor_allgather", FISCHED_NEIGHBOR, ONE_BLOCK, EQUAL_BLOCKS,
				 0 },
	[NEIGHBOR_ALLGATHERV] = { "neighbor_allgatherv", FISCHED_NEIGHBOR, ONE_BLOCK, PLACED_BLOCKS,
				  0 },
	[NEIGHBOR_ALLTOALL] = { "neighbor_alltoall", FISCHED_NEIGHBOR, EQUAL_BLOCKS, EQUAL_BLOCKS,
				0 },
	[NEIGHBOR_ALLTOALLV] = { "neighbor_alltoallv", FISCHED_NEIGHBOR, PLACED_BLOCKS,
				 PLACED_BLOCKS, 0 },
	[NEIGHBOR_ALLTOALLW] = { "neighbor_alltoallw", FISCHED_NEIGHBOR, TYPED_BLOCKS, TYPED_BLOCKS,
				 0 },
};

#endif
