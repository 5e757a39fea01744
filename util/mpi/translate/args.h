/* The arguments of any collective call, as the user gave them. */
#ifndef LAYER_ARGS_H
#define LAYER_ARGS_H

#include "util/mpi/runtime/collectives.h"
#include "util/mpi/runtime/layer.h"

/* Counts or displacements: ints, or 64 bits wide in the large-count calls. */
struct numbers {
	const void *values;
	bool wide;
};

static inline int64_t numbers_at(struct numbers numbers, size_t i)
{
	_Static_assert(sizeof(MPI_Count) == 8 && sizeof(MPI_Aint) == 8, "a 64-bit MPI");
	return numbers.wide ? ((const int64_t __attribute__((may_alias)) *)numbers.values)[i] :
			      ((const int *)numbers.values)[i];
}

/* An element for each peer. */
struct arrays {
	struct numbers counts;
	struct numbers displs;
	const MPI_Datatype *types;
};

/* The send or the receive arguments.  The collective's shape says which fields it has. */
struct side {
	const void *buf;
	MPI_Count count;
	MPI_Datatype type;
	/* Apart, since most calls would only spend time on zeroing them. */
	const struct arrays *arrays;
};

struct call {
	enum collective collective;
	const char *function;
	struct side send;
	struct side recv;
	MPI_Op op;
	int root;
};

#endif
