/*
 * Collective algorithms that build graphs: see fisched_coll(3).
 */
#ifndef FISCHED_COLL_H
#define FISCHED_COLL_H

#include <fisched/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The buffers of a collective's graph.  Any others are scratch. */
#define FISCHED_INPUT 1U
#define FISCHED_OUTPUT 2U

/* A collective's tags are below 1 << FISCHED_COLL_TAG_BITS, which leaves the rest to its user. */
#define FISCHED_COLL_TAG_BITS 24

/* Flags of a layout. */
#define FISCHED_LAYOUT_NO_SHM (1U << 0)	 /* ranks of one host talk through the network too */
#define FISCHED_LAYOUT_CROWDED (1U << 1) /* some ranks have to take turns on a CPU */

/* Flags of a collective. */
#define FISCHED_COLL_IN_PLACE (1U << 0) /* as MPI_IN_PLACE on this rank */
#define FISCHED_COLL_USER_OP (1U << 1)	/* reduce with the plan's function */
#define FISCHED_COLL_ORDERED (1U << 2)	/* the op does not commute */

/* Each has the meaning of MPI's collective of that name, over bytes. */
enum fisched_coll_kind {
	FISCHED_BARRIER,
	FISCHED_BCAST,
	FISCHED_REDUCE_TO_ROOT,
	FISCHED_ALLREDUCE,
	FISCHED_GATHER,
	FISCHED_GATHERV,
	FISCHED_SCATTER,
	FISCHED_SCATTERV,
	FISCHED_ALLGATHER,
	FISCHED_ALLGATHERV,
	FISCHED_ALLTOALL,
	FISCHED_ALLTOALLV, /* and alltoallw, which over bytes is the same */
	FISCHED_REDUCE_SCATTER_BLOCK,
	FISCHED_REDUCE_SCATTER,
	FISCHED_SCAN,
	FISCHED_EXSCAN,
	FISCHED_NEIGHBOR, /* all five neighbourhood collectives */
};

/* One rank's part of a buffer. */
struct fisched_block {
	int64_t offset;
	uint64_t len;
};

/* One transfer of a neighbourhood collective.  Those of a pair match by tag, then in order. */
struct fisched_neighbor {
	uint32_t rank;
	uint32_t tag;
	struct fisched_block block;
};

/* The arguments of one rank's call.  Fields that its kind does not use are ignored. */
struct fisched_coll {
	enum fisched_coll_kind kind;
	uint32_t flags;
	uint32_t root;
	enum fi_datatype datatype;
	enum fi_op op;
	uint64_t element; /* the bytes of an element, with FISCHED_COLL_USER_OP */
	/*
	 * The bytes of the vector, or of one rank's block.  For gatherv and
	 * scatterv, of this rank's own.  Bcast uses the output alone.
	 */
	uint64_t len;
	/* One for each rank: scatterv at the root, and alltoallv unless in place. */
	const struct fisched_block *in_blocks;
	/*
	 * One for each rank: gatherv at the root, allgatherv, alltoallv, and
	 * reduce_scatter, which reads only the lengths.
	 */
	const struct fisched_block *out_blocks;
	const struct fisched_neighbor *destinations; /* blocks of the input */
	const struct fisched_neighbor *sources;	     /* blocks of the output */
	uint32_t num_destinations;
	uint32_t num_sources;
};

/* How many ranks there are, and which share a host.  It is the same on every rank. */
struct fisched_layout;

/* hosts has a number for each rank, equal where they share a host; NULL if none do. */
int fisched_layout_create(uint32_t size, const uint32_t *hosts, uint32_t flags,
			  struct fisched_layout **layout);

/* Where a rank runs.  Each number is equal for the ranks that share that part of the one above. */
struct fisched_location {
	uint32_t host;
	uint16_t node; /* NUMA */
	uint16_t cache;
};

/* As fisched_layout_create, with a location for each rank. */
int fisched_layout_locate(uint32_t size, const struct fisched_location *locations, uint32_t flags,
			  struct fisched_layout **layout);
void fisched_layout_free(struct fisched_layout *layout);

/* Builds one rank's graph, by the named algorithm or, for NULL, the one that suits best. */
int fisched_coll_build(const struct fisched_layout *layout, uint32_t rank,
		       const struct fisched_coll *coll, const char *algorithm,
		       struct fisched_graph **graph);

/* The algorithm that fisched_coll_build takes for NULL. */
const char *fisched_coll_choose(const struct fisched_layout *layout,
				const struct fisched_coll *coll);

/* The names of the kinds and of their algorithms; NULL past the last. */
const char *fisched_coll_name(enum fisched_coll_kind kind);
const char *fisched_coll_algorithm(enum fisched_coll_kind kind, uint32_t index);

#ifdef __cplusplus
}
#endif

#endif /* FISCHED_COLL_H */
