/* The datatypes and ops that random cases are made of. */
#ifndef MPI_TEST_TYPES_H
#define MPI_TEST_TYPES_H

#include "test.h"

struct predefined_type {
	const char *name;
	MPI_Datatype handle;
	unsigned int ops; /* those that MPI defines on it, as bits by index in predefined_ops */
	/* To a value so small that no order of reduction rounds or overflows. */
	void (*set)(void *element, uint64_t *random);
	/* Ignores padding, and the sign of zero. */
	bool (*same)(const void *a, const void *b);
};

struct predefined_op {
	const char *name;
	MPI_Op handle;
};

extern const struct predefined_type predefined_types[];
extern const unsigned int num_predefined_types;

#define NUM_PREDEFINED_OPS 12
extern const struct predefined_op predefined_ops[NUM_PREDEFINED_OPS];

/* Every layout holds four values of a base type, so they all have one signature. */
#define LAYOUT_VALUES 4
#define NUM_LAYOUTS 8
/* An element's values lie no further than this many bytes from its address. */
#define LAYOUT_REACH 512

MPI_Datatype layout_create(unsigned int layout, MPI_Datatype base);

/* Ops on any layout of MPI_UNSIGNED, whose values are a 2x2 matrix: the sum, or else the product.
 */
MPI_Op matrix_op_create(bool commutes);

MPI_Aint extent_of(MPI_Datatype type);

/* The type that describes the same elements from MPI_BOTTOM. */
MPI_Datatype from_bottom(MPI_Datatype type, const void *buf);

#endif
