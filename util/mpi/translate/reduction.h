/* Who computes an MPI op: the provider where it can, else a function over packed bytes. */
#ifndef LAYER_REDUCTION_H
#define LAYER_REDUCTION_H

#include <fisched/coll.h>

#include "util/mpi/translate/datatype.h"

/* What reduction_apply works with. */
struct reduction {
	struct type *type; /* NULL if the provider reduces */
	MPI_Op op;
	bool by_library; /* applying it calls MPI */
};

/* Fills in the type's arithmetic and datatype. */
void reduction_classify(struct type *type, int combiner);

/* Checks the pair, and fills in `reduction` and the fields of `coll` that describe it. */
int reduction_choose(struct type *type, MPI_Op op, struct reduction *reduction,
		     struct fisched_coll *coll);

/* In apply.c: a fisched_reduce_fn, whose argument is a struct reduction. */
int reduction_apply(void *arg, void *out, const void *left, const void *right, size_t len);

/* In op_hold.c: the user may free an op, and its type, while a collective needs them. */
int reduction_hold(const struct reduction *reduction);
void reduction_release(const struct reduction *reduction);
/* True if the op is held, and will be freed by the last release. */
bool reduction_put_off_free(MPI_Op op);

/* MINLOC or MAXLOC over packed pairs of a value and an index. */
typedef void (*location_fn)(char *out, const char *left, const char *right, size_t len, bool max);

/* NULL unless the type is one of C's pairs, or of Fortran's with its usual size. */
location_fn reduction_location_kernel(const struct type *type);

#endif
