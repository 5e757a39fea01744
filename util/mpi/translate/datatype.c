#include "util/mpi/translate/datatype.h"

#include <stdlib.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/translate/reduction.h"

/* Nesting deeper than this is packed, which is always right. */
#define DEEPEST 16
/* The most members of a struct that is looked into. */
#define MOST_MEMBERS 16

struct handles types;

/* Tells us of a type's end however it is freed, so that a reused handle is not mistaken for it. */
static int keyval;

struct envelope {
	MPI_Count ints;
	MPI_Count addresses;
	MPI_Count large_counts;
	MPI_Count types;
	int combiner;
};

static struct envelope envelope_of(MPI_Datatype handle)
{
	struct envelope e = { 0 };
	int ints, addresses, num_types;

	/* The older call refuses a type that was made with large counts. */
	if (library.Type_get_envelope_c) {
		library.Type_get_envelope_c(handle, &e.ints, &e.addresses, &e.large_counts,
					    &e.types, &e.combiner);
	} else {
		PMPI_Type_get_envelope(handle, &ints, &addresses, &num_types, &e.combiner);
		e = (struct envelope){ ints, addresses, 0, num_types, e.combiner };
	}
	return e;
}

/* Not by its number of members, since a struct may have none. */
static bool is_derived(MPI_Datatype handle)
{
	int combiner = envelope_of(handle).combiner;

	return combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_INTEGER &&
	       combiner != MPI_COMBINER_F90_REAL && combiner != MPI_COMBINER_F90_COMPLEX;
}

static void measure(struct type *type, MPI_Datatype handle)
{
	MPI_Count lb;

	*type = (struct type){ .handle = handle, .derived = is_derived(handle) };
	PMPI_Type_size_x(handle, &type->size);
	PMPI_Type_get_extent_x(handle, &lb, &type->extent);
	PMPI_Type_get_true_extent_x(handle, &type->true_lb, &type->true_extent);
}

/* A type without holes may still list its bytes out of order, so its recipe has to be read. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST */
static bool is_dense(const struct type *type, int depth)
{
	struct envelope e = envelope_of(type->handle);
	bool is_struct = e.combiner == MPI_COMBINER_STRUCT && !e.large_counts;
	MPI_Datatype members[MOST_MEMBERS];
	MPI_Aint addresses[MOST_MEMBERS];
	int ints[MOST_MEMBERS + 1];
	MPI_Count next = 0;
	bool dense = true;

	if (type->true_lb || type->size != type->extent || type->size != type->true_extent)
		return false;
	if (!type->derived)
		return true;
	if (depth == DEEPEST || e.types > MOST_MEMBERS ||
	    (!is_struct && e.combiner != MPI_COMBINER_CONTIGUOUS &&
	     e.combiner != MPI_COMBINER_DUP && e.combiner != MPI_COMBINER_RESIZED))
		return false;
	if (library.Type_get_contents_c)
		library.Type_get_contents_c(type->handle, e.ints, e.addresses, e.large_counts,
					    e.types, ints, addresses, (MPI_Count[2]){ 0 }, members);
	else
		PMPI_Type_get_contents(type->handle, e.ints, e.addresses, e.types, ints, addresses,
				       members);
	for (int i = 0; i < e.types; i++) {
		struct type member;

		measure(&member, members[i]);
		dense = dense && is_dense(&member, depth + 1);
		if (is_struct) {
			dense = dense && addresses[i] == next;
			next += ints[i + 1] * member.size;
		}
		if (member.derived)
			library.Type_free(&members[i]);
	}
	return dense;
}

static int forget(MPI_Datatype handle, int key, void *attribute, void *state)
{
	struct type *type = attribute;
	bool unused;

	(void)key, (void)state;
	layer_lock();
	handles_remove(&types, (uintptr_t)handle);
	type->handle = MPI_DATATYPE_NULL;
	unused = !type->holds;
	layer_unlock();
	if (unused)
		free(type);
	return MPI_SUCCESS;
}

LAYER_COLD struct type *type_learn(MPI_Datatype handle, int *err)
{
	struct type *type, *known;

	/* A send to nobody has the library judge the handle, and raises nothing on the user. */
	if (handle == MPI_DATATYPE_NULL ||
	    PMPI_Send(&(char){ 0 }, 1, handle, MPI_PROC_NULL, 0, layer.self)) {
		*err = error_set(MPI_ERR_TYPE, "a datatype is null, invalid or not committed");
		return NULL;
	}
	type = malloc(sizeof(*type));
	if (!type) {
		*err = error_no_memory();
		return NULL;
	}
	measure(type, handle);
	type->dense = !type->size || is_dense(type, 0);
	reduction_classify(type, envelope_of(handle).combiner);

	/* Another thread may have been quicker. */
	layer_lock();
	known = handles_find(&types, (uintptr_t)handle);
	if (!known && handles_add(&types, (uintptr_t)handle, type))
		known = type;
	layer_unlock();
	if (known != type)
		free(type);
	else if (type->derived)
		PMPI_Type_set_attr(handle, keyval, type);
	if (!known)
		*err = error_no_memory();
	return known;
}

void type_hold(struct type *type)
{
	layer_lock();
	type->holds++;
	layer_unlock();
}

void type_release(struct type *type)
{
	unsigned int frees = 0;
	MPI_Datatype handle;
	bool unused;

	layer_lock();
	handle = type->handle;
	unused = !--type->holds;
	if (unused) {
		frees = type->frees;
		type->frees = 0;
	}
	layer_unlock();
	if (unused && handle == MPI_DATATYPE_NULL)
		free(type);
	while (frees-- && handle != MPI_DATATYPE_NULL)
		library.Type_free(&(MPI_Datatype){ handle });
}

bool type_put_off_free(MPI_Datatype handle)
{
	struct type *type;
	bool held;

	layer_lock();
	type = handles_find(&types, (uintptr_t)handle);
	held = type && type->derived && type->holds;
	if (held)
		type->frees++;
	layer_unlock();
	return held;
}

void types_open(void)
{
	PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget, &keyval, NULL);
}

void types_close(void)
{
	/* A derived one goes with its attribute. */
	for (size_t i = 0; types.slots && i <= types.mask; i++) {
		struct type *type = types.slots[i].object;

		if (type && !type->derived && !type->holds)
			free(type);
	}
	handles_clear(&types);
	PMPI_Type_free_keyval(&keyval);
}
