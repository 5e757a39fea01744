/* Who computes an MPI op: the provider where it can, else a function that the plan calls. */
#ifndef LAYER_REDUCTION_H
#define LAYER_REDUCTION_H

#include <fisched/coll.h>

#include "util/mpi/translate/datatype.h"

/* Pairs of a value and an index, packed or as their C struct. */
struct pairs {
	char *first;
	size_t stride;
	size_t index_at;
};

/* MINLOC or MAXLOC.  The operands are the output, the left and the right. */
typedef void (*location_fn)(const struct pairs operands[3], size_t count, bool max);

/* What reduction_apply works with. */
struct reduction {
	struct type *type; /* NULL if the provider reduces */
	MPI_Op op;
	location_fn locate; /* NULL if applying the op calls MPI */
};

/* Fills in the type's arithmetic and datatype. */
void reduction_classify(struct type *type, int combiner);

/* Checks the pair, and fills in `reduction` and the fields of `coll` that describe it. */
int reduction_choose(struct type *type, MPI_Op op, struct reduction *reduction,
		     struct fisched_coll *coll);

/* In apply.c: a plan_reduce_fn.  Each operand is packed, or has the layout of the type. */
int reduction_apply(void *arg, const struct fi_sched_region *out,
		    const struct fi_sched_region *left, const struct fi_sched_region *right);

/* In op_hold.c: the user may free an op, and its type, while a collective needs them. */
int reduction_hold(const struct reduction *reduction);
void reduction_release(const struct reduction *reduction);
/* True if the op is held, and will be freed by the last release. */
bool reduction_put_off_free(MPI_Op op);

/* NULL unless the type is one of C's pairs, or of Fortran's with its usual size. */
location_fn reduction_location_kernel(const struct type *type);

#endif
