#include "util/mpi/translate/datatype.h"

#include <stdlib.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/translate/reduction.h"

struct handles types;

/* Tells us of a type's end however it is freed, so that a reused handle is not mistaken for it. */
static int keyval;

static void type_free(struct type *type)
{
	/* Idle plans may hold the layout. */
	if (type->is_intricate)
		layer_drop_plans(NULL);
	if (type->layout)
		fi_close(&type->layout->fid);
	free(type);
}

static int forget(MPI_Datatype handle, int key, void *attribute, void *state)
{
	struct type *type = attribute;
	bool unused;

	(void)key, (void)state;
	layer_lock();
	handles_remove(&types, (uintptr_t)handle);
	layer.era++;
	type->handle = MPI_DATATYPE_NULL;
	unused = !type->holds;
	layer_unlock();
	if (unused)
		type_free(type);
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
	reduction_classify(type, type_measure(type, handle));
	*err = type_flatten(type);
	if (*err) {
		type_free(type);
		return NULL;
	}

	/* Another thread may have been quicker. */
	layer_lock();
	known = handles_find(&types, (uintptr_t)handle);
	if (!known && handles_add(&types, (uintptr_t)handle, type))
		known = type;
	layer_unlock();
	if (known != type)
		type_free(type);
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
		type_free(type);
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
			type_free(type);
	}
	handles_clear(&types);
	PMPI_Type_free_keyval(&keyval);
}
