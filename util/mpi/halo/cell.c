/* Cells, and their binding to an exchange. */
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "halo.h"

static int check_name(const char *name)
{
	if (!name || !*name)
		return halo_refuse("a cell's name is null or empty");
	if (strnlen(name, MPIX_HALO_MAX_NAME) == MPIX_HALO_MAX_NAME)
		return halo_refuse("the name \"%.*s...\" is longer than %d bytes",
				   MPIX_HALO_MAX_NAME / 2, name, MPIX_HALO_MAX_NAME - 1);
	return MPI_SUCCESS;
}

static int create(MPI_Halo *out, const char *name, MPI_Datatype handle, MPI_Count count)
{
	int err = check_name(name);
	struct type *type;
	MPI_Count len;
	MPI_Halo cell;

	if (err)
		return err;
	if (!out)
		return halo_refuse("the place for the handle of cell \"%s\" is null", name);
	type = type_get(handle, &err);
	if (!type)
		return err == MPI_ERR_TYPE ?
			       halo_refuse("cell \"%s\" has no committed datatype", name) :
			       err;
	if (count < 0 || __builtin_mul_overflow(count, type->size, &len))
		return halo_refuse("cell \"%s\" cannot have a count of %lld", name,
				   (long long)count);
	cell = malloc(sizeof(*cell));
	if (!cell)
		return error_no_memory();
	*cell = (struct MPIX_Halo_cell){ .type = type, .count = count, .len = len };
	memcpy(cell->name, name, strlen(name) + 1);
	type_hold(type);
	*out = cell;
	return MPI_SUCCESS;
}

int MPIX_Halo_cell_init(MPI_Halo *cell, const char *name, MPI_Datatype type, MPI_Count count)
{
	int err = halo_check_layer(__func__);

	return err ? err : halo_return(NULL, __func__, create(cell, name, type, count));
}

void halo_unbind(MPI_Halo cell)
{
	if (cell->ex)
		DL_DELETE(cell->ex->cells, cell);
	cell->ex = NULL;
	if (cell->is_remote)
		cell->data = NULL;
	cell->is_remote = false;
	if (cell->freed) {
		type_release(cell->type);
		free(cell);
	}
}

static LAYER_COLD int refuse_null(const char *function)
{
	return halo_return(NULL, function, halo_refuse("the cell is null"));
}

int MPIX_Halo_cell_free(MPI_Halo *cell)
{
	if (!cell || !*cell)
		return refuse_null(__func__);
	(*cell)->freed = true;
	if (!(*cell)->ex)
		halo_unbind(*cell);
	*cell = MPI_HALO_NULL;
	return MPI_SUCCESS;
}

int MPIX_Halo_cell_force_copy(MPI_Halo cell)
{
	if (!cell)
		return refuse_null(__func__);
	if (cell->ex && cell->ex->state != HALO_OPEN)
		return halo_return(cell->ex, __func__,
				   halo_refuse("cell \"%s\" is committed already", cell->name));
	cell->force_copy = true;
	return MPI_SUCCESS;
}

MPI_Halo halo_find_local(MPI_Halo_ex ex, const char *name)
{
	MPI_Halo cell;

	HASH_FIND_STR(ex->by_name, name, cell);
	return cell;
}

static int check_binding(MPI_Halo_ex ex, MPI_Halo cell)
{
	if (!ex || !cell)
		return halo_refuse("the %s is null", ex ? "cell" : "exchange");
	if (cell->ex)
		return halo_refuse("cell \"%s\" is bound twice", cell->name);
	if (ex->state != HALO_OPEN)
		return halo_refuse("cell \"%s\" cannot be bound after commit", cell->name);
	return MPI_SUCCESS;
}

static int bind_local(MPI_Halo_ex ex, MPI_Halo cell)
{
	int err = check_binding(ex, cell);

	if (err)
		return err;
	if (halo_find_local(ex, cell->name))
		return halo_refuse("the name \"%s\" is bound twice", cell->name);
	HASH_ADD_STR(ex->by_name, name, cell);
	if (!cell->hh.tbl)
		return error_no_memory();
	cell->ex = ex;
	DL_APPEND(ex->cells, cell);
	return MPI_SUCCESS;
}

int MPIX_Halo_cell_bind_local(MPI_Halo_ex ex, MPI_Halo cell)
{
	return halo_return(ex, __func__, bind_local(ex, cell));
}

static int bind_remote(MPI_Halo_ex ex, MPI_Halo cell, int rank, const char *name)
{
	int err = check_binding(ex, cell);

	if (err || (err = check_name(name)))
		return err;
	if (rank != MPI_PROC_NULL && (uint32_t)rank >= ex->comm->group.size)
		return halo_refuse("cell \"%s\": rank %d is out of range for a communicator of %u",
				   cell->name, rank, ex->comm->group.size);
	if (cell->is_set)
		return halo_refuse("cell \"%s\" has been set, so it cannot be remote", cell->name);
	cell->ex = ex;
	cell->is_remote = true;
	cell->owner = rank;
	memcpy(cell->source, name, strlen(name) + 1);
	DL_APPEND(ex->cells, cell);
	return MPI_SUCCESS;
}

int MPIX_Halo_cell_bind_remote(MPI_Halo_ex ex, MPI_Halo cell, int rank, const char *name)
{
	return halo_return(ex, __func__, bind_remote(ex, cell, rank, name));
}

static LAYER_COLD int refuse_cell(MPI_Halo cell, const char *function, const char *why)
{
	return halo_return(cell->ex, function, halo_refuse("cell \"%s\" %s", cell->name, why));
}

int MPIX_Halo_cell_set(MPI_Halo cell, const void *data)
{
	if (unlikely(!cell))
		return refuse_null(__func__);
	if (unlikely(cell->is_remote))
		return refuse_cell(cell, __func__, "is remote, and cannot be set");
	if (unlikely(!data && cell->len && cell->type->dense))
		return refuse_cell(cell, __func__, "cannot be set to NULL");
	if (cell->ex && cell->data != data)
		cell->ex->moved = true;
	cell->data = (void *)data;
	cell->is_set = true;
	return MPI_SUCCESS;
}

int MPIX_Halo_cell_get(MPI_Halo cell, void **data)
{
	if (unlikely(!cell))
		return refuse_null(__func__);
	if (unlikely(!data))
		return refuse_cell(cell, __func__, "cannot be got into NULL");
	if (unlikely(cell->is_remote ? cell->ex->state != HALO_READABLE : !cell->is_set))
		return refuse_cell(cell, __func__,
				   cell->is_remote ? "has no data until an exchange is waited for" :
						     "has not been set");
	*data = cell->data;
	return MPI_SUCCESS;
}
