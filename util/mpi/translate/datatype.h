/* What the layer knows of a datatype. */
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
	bool is_intricate;		 /* its layout takes much memory */
	struct fid_sched_layout *layout; /* NULL if it is dense */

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

/* In flatten.c: fills in what the library can tell, and returns the type's combiner. */
int type_measure(struct type *type, MPI_Datatype handle);
/* Then the fields that say where its bytes lie.  Returns an error class. */
int type_flatten(struct type *type);

static inline struct fi_sched_region type_region(const struct type *type, const void *buf,
						 size_t len)
{
	return (struct fi_sched_region){ (void *)buf, len, type->layout, 0 };
}

#endif
