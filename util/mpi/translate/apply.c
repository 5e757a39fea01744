/* The reductions that the provider cannot do, over packed bytes. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/translate/reduction.h"

/* The library's operands are laid out for it in pieces that stay in the cache. */
#define PIECE (64 * 1024)
/* Enough for any member that a user's function may load. */
#define ALIGNMENT 64

#define LOCATION_KERNEL(name, value_type, index_type)                                          \
	static void name(char *out, const char *left, const char *right, size_t len, bool max) \
	{                                                                                      \
		struct __attribute__((packed, may_alias)) pair {                               \
			value_type value;                                                      \
			index_type index;                                                      \
		};                                                                             \
                                                                                               \
		for (size_t at = 0; at < len; at += sizeof(struct pair)) {                     \
			struct pair a = *(const struct pair *)(left + at);                     \
			struct pair b = *(const struct pair *)(right + at);                    \
			bool better = max ? b.value > a.value : b.value < a.value;             \
			bool earlier = b.value == a.value && b.index < a.index;                \
                                                                                               \
			*(struct pair *)(out + at) = better || earlier ? b : a;                \
		}                                                                              \
	}

LOCATION_KERNEL(locate_short, short, int)
LOCATION_KERNEL(locate_int, int, int)
LOCATION_KERNEL(locate_long, long, int)
LOCATION_KERNEL(locate_float, float, int)
LOCATION_KERNEL(locate_double, double, int)
LOCATION_KERNEL(locate_long_double, long double, int)
LOCATION_KERNEL(locate_two_floats, float, float)
LOCATION_KERNEL(locate_two_doubles, double, double)

location_fn reduction_location_kernel(const struct type *type)
{
	MPI_Datatype handle = type->handle;

	if (handle == MPI_2INTEGER)
		return type->size == 2 * sizeof(int) ? locate_int : NULL;
	if (handle == MPI_2REAL || handle == MPI_2DOUBLE_PRECISION)
		return type->size == 2 * sizeof(float)	? locate_two_floats :
		       type->size == 2 * sizeof(double) ? locate_two_doubles :
							  NULL;
	return handle == MPI_DOUBLE_INT	     ? locate_double :
	       handle == MPI_FLOAT_INT	     ? locate_float :
	       handle == MPI_2INT	     ? locate_int :
	       handle == MPI_LONG_INT	     ? locate_long :
	       handle == MPI_SHORT_INT	     ? locate_short :
	       handle == MPI_LONG_DOUBLE_INT ? locate_long_double :
					       NULL;
}

/* Room for `count` elements as the user would lay them out.  *buf is their buffer address. */
static void *allocate_typed(const struct type *type, MPI_Count count, void **buf)
{
	MPI_Count stride = (count - 1) * type->extent;
	MPI_Count lowest = type->true_lb + MIN(stride, 0);
	/* A function that assigns whole structs touches the padding after the last. */
	MPI_Count span = llabs(stride) + type->true_extent + llabs(type->extent);
	char *memory = malloc(span + ALIGNMENT);

	*buf = (void *)(((uintptr_t)memory - lowest + ALIGNMENT - 1) & -(uintptr_t)ALIGNMENT);
	return memory;
}

static int reduce_piece(const struct reduction *reduction, void *const typed[2], char *out,
			const char *left, const char *right, int count)
{
	const struct type *type = reduction->type;

	if (type->dense && out != left) {
		if (out != right)
			memcpy(out, right, count * type->size);
		return PMPI_Reduce_local(left, out, count, type->handle, reduction->op);
	}
	return type_unpack(type, typed[0], count, left) ||
	       type_unpack(type, typed[1], count, right) ||
	       PMPI_Reduce_local(typed[0], typed[1], count, type->handle, reduction->op) ||
	       type_pack(type, typed[1], count, out);
}

static int reduce_by_library(const struct reduction *reduction, char *out, const char *left,
			     const char *right, size_t len)
{
	const struct type *type = reduction->type;
	MPI_Count count = (MPI_Count)len / type->size;
	MPI_Count most = MIN(count, PIECE / MAX(type->size, llabs(type->extent)) + 1);
	void *memory[2] = { NULL }, *typed[2] = { NULL };
	int ret = 0;

	for (int i = 0; i < 2 && (!type->dense || out == left); i++) {
		memory[i] = allocate_typed(type, most, &typed[i]);
		if (!memory[i])
			ret = -FI_ENOMEM;
	}
	for (MPI_Count done = 0; done < count && !ret; done += most) {
		MPI_Count at = done * type->size;

		if (reduce_piece(reduction, typed, out + at, left + at, right + at,
				 (int)MIN(most, count - done)))
			ret = -FI_EOTHER;
	}
	free(memory[0]);
	free(memory[1]);
	return ret;
}

int reduction_apply(void *arg, void *out, const void *left, const void *right, size_t len)
{
	const struct reduction *reduction = arg;
	location_fn kernel = reduction_location_kernel(reduction->type);

	if (reduction->by_library)
		return len ? reduce_by_library(reduction, out, left, right, len) : 0;
	kernel(out, left, right, len, reduction->op == MPI_MAXLOC);
	return 0;
}
