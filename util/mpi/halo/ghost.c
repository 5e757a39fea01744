/*
 * Where copies go.  Whether a cell is copied is known only as each exchange starts, so every remote
 * cell has addresses reserved, whose pages the kernel supplies if a copy ever lands there.
 */
#include <sys/mman.h>
#include <sys/param.h>
#include <utlist.h>

#include "halo.h"

#define ALIGNMENT 64
/* No host has as much, and sums of such sizes do not overflow. */
#define TOO_LARGE ((MPI_Count)1 << 56)

/* The bytes that the elements touch, from `begin` bytes after the cell's address. */
struct span {
	MPI_Count begin;
	MPI_Count len;
};

static struct span ghost_span(MPI_Halo cell)
{
	const struct type *type = cell->type;
	MPI_Count last;

	if (!halo_is_received(cell) || !cell->len)
		return (struct span){ 0, 0 };
	if (__builtin_mul_overflow(cell->count - 1, type->extent, &last) || last > TOO_LARGE ||
	    last < -TOO_LARGE)
		return (struct span){ 0, TOO_LARGE };
	return (struct span){ type->true_lb + MIN(last, 0), type->true_extent + MAX(last, -last) };
}

/* Moves *used past len bytes, which keep the alignment that `begin` has. */
static char *carve(MPI_Halo_ex ex, size_t *used, struct span span)
{
	size_t at = roundup(*used, ALIGNMENT) + ((size_t)span.begin % ALIGNMENT);

	*used = MIN(at + span.len, TOO_LARGE);
	return (char *)((uintptr_t)ex->area + at - span.begin);
}

/* Returns the size of the area.  The cells' pointers are right if it is mapped. */
static size_t lay_out(MPI_Halo_ex ex)
{
	size_t used = 0;
	MPI_Halo cell;

	DL_FOREACH (ex->cells, cell)
		cell->ghost = carve(ex, &used, ghost_span(cell));
	return used;
}

/*
 * If two bytes of a message share a place, they come back from it alike.  The passes number the
 * bytes, one digit of base 256 at a time, so any two differ in some pass.
 */
static bool has_overlap(MPI_Halo cell, unsigned char *bytes)
{
	struct fi_sched_region ghost = type_region(cell->type, cell->ghost, cell->len);
	struct fi_sched_region packed = { .buf = bytes, .len = cell->len };

	for (unsigned int shift = 0; (cell->len - 1) >> shift; shift += 8) {
		for (size_t i = 0; i < cell->len; i++)
			bytes[i] = i >> shift;
		fi_sched_copy_now(&ghost, &packed);
		fi_sched_copy_now(&packed, &ghost);
		for (size_t i = 0; i < cell->len; i++)
			if (bytes[i] != (unsigned char)(i >> shift))
				return true;
	}
	return false;
}

static int check_overlap(MPI_Halo cell)
{
	unsigned char *bytes = malloc(cell->len);
	bool overlaps;

	if (!bytes)
		return error_no_memory();
	overlaps = has_overlap(cell, bytes);
	free(bytes);
	cell->has_ghost = true;
	return overlaps ? halo_refuse("the datatype of cell \"%s\" has overlapping destinations",
				      cell->name) :
			  MPI_SUCCESS;
}

int halo_ghosts_open(MPI_Halo_ex ex)
{
	size_t size = lay_out(ex) + 1;
	void *area = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int err = MPI_SUCCESS;
	MPI_Halo cell;

	if (area == MAP_FAILED)
		return halo_refuse("there is no room for %zu bytes of ghost cells", size - 1);
	ex->area = area;
	ex->area_size = size;
	lay_out(ex);
	DL_FOREACH (ex->cells, cell)
		if (!err && halo_is_received(cell) && cell->len && !cell->type->dense)
			err = check_overlap(cell);
	return err;
}

void halo_ghosts_close(MPI_Halo_ex ex)
{
	MPI_Halo cell;

	if (ex->area)
		munmap(ex->area, ex->area_size);
	ex->area = NULL;
	DL_FOREACH (ex->cells, cell)
		cell->has_ghost = false;
}

int MPIX_Halo_exchange_ghost_size(MPI_Halo_ex ex, MPI_Aint *size)
{
	MPI_Halo cell;

	if (!ex || !size)
		return halo_return(ex, __func__,
				   halo_refuse("the exchange or the place for the size is null"));
	*size = 0;
	DL_FOREACH (ex->cells, cell)
		if (cell->has_ghost)
			*size += ghost_span(cell).len;
	return MPI_SUCCESS;
}
