/* What the layer knows of a datatype, and packing for those that are not plain bytes. */
#ifndef LAYER_DATATYPE_H
#define LAYER_DATATYPE_H

#include <stdatomic.h>

#include "util/mpi/runtime/handles.h"

struct arithmetic;

struct type {
	MPI_Datatype handle;
	MPI_Count size;
	MPI_Count extent;
	MPI_Count true_lb;
	MPI_Count true_extent;
	/* Any number of elements is one run of bytes from the buffer's address, in packed order. */
	bool dense;
	bool derived;

	/* For reductions: see reduction.c. */
	const struct arithmetic *arithmetic; /* NULL if only MPI can reduce it */
	enum fi_datatype datatype;
	atomic_uint library_ops; /* predefined ops that the library has accepted for it */

	unsigned int holds;
	unsigned int frees; /* put off until the last hold goes */
};

extern struct handles types;

void types_open(void);
void types_close(void);

/* NULL, with the cause set and the class in *err, for a type that cannot be sent. */
struct type *type_learn(MPI_Datatype handle, int *err);

static inline struct type *type_get(MPI_Datatype handle, int *err)
{
	struct type *type = handles_get(&types, (uintptr_t)handle);

	return likely(type) ? type : type_learn(handle, err);
}

/* The user may free a type while a collective still needs it. */
void type_hold(struct type *type);
void type_release(struct type *type);
/* True if it is held, and will be freed by the last release. */
bool type_put_off_free(MPI_Datatype handle);

/* These two are in pack.c.  They call MPI, and return an error class. */
int type_pack(const struct type *type, const void *buf, MPI_Count count, void *packed);
int type_unpack(const struct type *type, void *buf, MPI_Count count, const void *packed);

#endif
