/* The reductions that the provider cannot do. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/translate/reduction.h"

/* The library's operands are laid out for it in pieces that stay in the cache. */
#define PIECE ((MPI_Count)8 * 1024)
/* Enough for any member that a user's function may load. */
#define ALIGNMENT 64

#define LOCATION_KERNEL(name, value_type, index_type)                                    \
	static void name(const struct pairs operands[3], size_t count, bool max)         \
	{                                                                                \
		struct pairs out = operands[0], left = operands[1], right = operands[2]; \
                                                                                         \
		for (size_t i = 0; i < count; i++) {                                     \
			char *to = out.first + i * out.stride;                           \
			const char *from_left = left.first + i * left.stride;            \
			const char *from_right = right.first + i * right.stride;         \
			value_type a, b;                                                 \
			index_type at_a, at_b;                                           \
                                                                                         \
			memcpy(&a, from_left, sizeof(a));                                \
			memcpy(&b, from_right, sizeof(b));                               \
			memcpy(&at_a, from_left + left.index_at, sizeof(at_a));          \
			memcpy(&at_b, from_right + right.index_at, sizeof(at_b));        \
			if ((max ? b > a : b < a) || (b == a && at_b < at_a)) {          \
				from_left = from_right;                                  \
				at_a = at_b;                                             \
			}                                                                \
			memmove(to, from_left, sizeof(a));                               \
			memcpy(to + out.index_at, &at_a, sizeof(at_a));                  \
		}                                                                        \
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

/* The address of the region's first element. */
static inline char *first_element(const struct type *type, const struct fi_sched_region *region)
{
	ptrdiff_t offset = region->offset;

	if (region->layout && offset)
		offset = offset / type->size * type->extent;
	return (char *)((uintptr_t)region->buf + (uintptr_t)offset);
}

/* Only C's pairs are not dense, and their index is an int. */
static inline struct pairs pairs_of(const struct type *type, const struct fi_sched_region *region)
{
	size_t index = type->dense ? (size_t)type->size / 2 : sizeof(int);

	if (region->layout)
		return (struct pairs){ first_element(type, region), type->extent,
				       type->true_extent - index };
	return (struct pairs){ first_element(type, region), type->size, type->size - index };
}

/* The region as the library takes it, or NULL if it is packed. */
static inline void *as_typed(const struct type *type, const struct fi_sched_region *region)
{
	return type->dense || region->layout ? first_element(type, region) : NULL;
}

/* Memory for some elements as the user would lay them out. */
struct room {
	size_t size;
	MPI_Count lowest;
};

static struct room room_for(const struct type *type, MPI_Count count)
{
	MPI_Count stride = (count - 1) * type->extent;
	/* A function that assigns whole structs touches the padding after the last. */
	size_t span = llabs(stride) + type->true_extent + llabs(type->extent);

	return (struct room){ span + ALIGNMENT, type->true_lb + MIN(stride, 0) };
}

static struct fi_sched_region region_in(const struct type *type, char *memory, struct room room,
					size_t len)
{
	uintptr_t buf = ((uintptr_t)memory - room.lowest + ALIGNMENT - 1) & -(uintptr_t)ALIGNMENT;

	return type_region(type, (void *)buf, len);
}

/* MPI's functions leave their result in the right operand.  `spare` has memory for two rooms. */
static inline int reduce_piece(const struct reduction *reduction,
			       const struct fi_sched_region operands[3], int count, char *spare,
			       struct room room)
{
	const struct type *type = reduction->type;
	const struct fi_sched_region *out = &operands[0], *right = &operands[2];
	struct fi_sched_region left = operands[1], result = *out;

	if (!as_typed(type, &left)) {
		left = region_in(type, spare, room, out->len);
		if (fi_sched_copy_now(&left, &operands[1]))
			return -FI_EOTHER;
	}
	if (!as_typed(type, out) || as_typed(type, out) == as_typed(type, &left))
		result = region_in(type, spare + room.size, room, out->len);
	if ((!region_equals(&result, right) && fi_sched_copy_now(&result, right)) ||
	    PMPI_Reduce_local(as_typed(type, &left), as_typed(type, &result), count, type->handle,
			      reduction->op))
		return -FI_EOTHER;
	return result.buf == out->buf ? 0 : fi_sched_copy_now(out, &result);
}

static int reduce_by_library(const struct reduction *reduction, struct fi_sched_region operands[3],
			     MPI_Count count)
{
	const struct type *type = reduction->type;
	MPI_Count most =
		count == 1 ? 1 : MIN(count, PIECE / MAX(type->size, llabs(type->extent)) + 1);
	struct room room = room_for(type, most);
	char stack[3 * PIECE];
	char *spare = 2 * room.size > sizeof(stack) ? malloc(2 * room.size) : stack;
	int ret = spare ? 0 : -FI_ENOMEM;

	for (MPI_Count step; count && !ret; count -= step) {
		step = MIN(most, count);
		for (int i = 0; i < 3; i++)
			operands[i].len = step * type->size;
		ret = reduce_piece(reduction, operands, (int)step, spare, room);
		for (int i = 0; i < 3; i++)
			operands[i].offset += step * type->size;
	}
	if (spare != stack)
		free(spare);
	return ret;
}

int reduction_apply(void *arg, const struct fi_sched_region *out,
		    const struct fi_sched_region *left, const struct fi_sched_region *right)
{
	const struct reduction *reduction = arg;
	const struct type *type = reduction->type;
	size_t count = out->len / type->size;

	if (!reduction->locate)
		return reduce_by_library(reduction,
					 (struct fi_sched_region[]){ *out, *left, *right },
					 (MPI_Count)count);
	reduction->locate((struct pairs[]){ pairs_of(type, out), pairs_of(type, left),
					    pairs_of(type, right) },
			  count, reduction->op == MPI_MAXLOC);
	return 0;
}
