#include "types.h"

#include <complex.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>

const struct predefined_op predefined_ops[] = {
	{ "MIN", MPI_MIN },   { "MAX", MPI_MAX },	{ "SUM", MPI_SUM },
	{ "PROD", MPI_PROD }, { "LAND", MPI_LAND },	{ "LOR", MPI_LOR },
	{ "LXOR", MPI_LXOR }, { "BAND", MPI_BAND },	{ "BOR", MPI_BOR },
	{ "BXOR", MPI_BXOR }, { "MINLOC", MPI_MINLOC }, { "MAXLOC", MPI_MAXLOC },
};

enum {
	ORDER = 0x3,
	SUMS = 0xc,
	LOGIC = 0x70,
	BITS = 0x380,
	LOCATIONS = 0xc00,
	REAL = ORDER | SUMS,
	INTEGER = REAL | LOGIC | BITS,
};

/* From 0 to 3, or from -1 to 2. */
#define NATURAL test_draw(random, 4)
#define SIGNED ((int)NATURAL - 1)

#define SCALAR(name, type, value)                               \
	static void set_##name(void *element, uint64_t *random) \
	{                                                       \
		*(type *)element = (type)(value);               \
	}                                                       \
                                                                \
	static bool same_##name(const void *a, const void *b)   \
	{                                                       \
		return *(const type *)a == *(const type *)b;    \
	}

/* Few values, so that ties are common. */
#define PAIR(name, value_type, index_type)                             \
	struct name {                                                  \
		value_type value;                                      \
		index_type index;                                      \
	};                                                             \
                                                                       \
	static void set_##name(void *element, uint64_t *random)        \
	{                                                              \
		((struct name *)element)->value = (value_type)SIGNED;  \
		((struct name *)element)->index = (index_type)NATURAL; \
	}                                                              \
                                                                       \
	static bool same_##name(const void *a, const void *b)          \
	{                                                              \
		const struct name *x = a, *y = b;                      \
                                                                       \
		return x->value == y->value && x->index == y->index;   \
	}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
SCALAR(int8, int8_t, SIGNED)
SCALAR(int16, int16_t, SIGNED)
SCALAR(int32, int32_t, SIGNED)
SCALAR(int64, int64_t, SIGNED)
SCALAR(uint8, uint8_t, NATURAL)
SCALAR(uint16, uint16_t, NATURAL)
SCALAR(uint32, uint32_t, NATURAL)
SCALAR(uint64, uint64_t, NATURAL)
SCALAR(boolean, bool, NATURAL)
SCALAR(logical, int, !!NATURAL)
SCALAR(float, float, SIGNED)
SCALAR(double, double, SIGNED)
SCALAR(long_double, long double, SIGNED)
SCALAR(float_complex, float complex, SIGNED + I)
SCALAR(double_complex, double complex, SIGNED + I)
SCALAR(long_double_complex, long double complex, SIGNED + I)
PAIR(short_int, short, int)
PAIR(two_ints, int, int)
PAIR(long_int, long, int)
PAIR(float_int, float, int)
PAIR(double_int, double, int)
PAIR(long_double_int, long double, int)
PAIR(two_floats, float, float)
PAIR(two_doubles, double, double)
/* NOLINTEND(bugprone-macro-parentheses) */

#define TYPE(name, kind, ops)                                   \
	{                                                       \
#name, MPI_##name, ops, set_##kind, same_##kind \
	}

const struct predefined_type predefined_types[] = {
	TYPE(CHAR, int8, 0),
	TYPE(WCHAR, int32, 0),
	TYPE(PACKED, uint8, 0),
	TYPE(BYTE, uint8, BITS),
	TYPE(SIGNED_CHAR, int8, INTEGER),
	TYPE(SHORT, int16, INTEGER),
	TYPE(INT, int32, INTEGER),
	TYPE(LONG, int64, INTEGER),
	TYPE(LONG_LONG, int64, INTEGER),
	TYPE(INT8_T, int8, INTEGER),
	TYPE(INT16_T, int16, INTEGER),
	TYPE(INT32_T, int32, INTEGER),
	TYPE(INT64_T, int64, INTEGER),
	TYPE(UNSIGNED_CHAR, uint8, INTEGER),
	TYPE(UNSIGNED_SHORT, uint16, INTEGER),
	TYPE(UNSIGNED, uint32, INTEGER),
	TYPE(UNSIGNED_LONG, uint64, INTEGER),
	TYPE(UNSIGNED_LONG_LONG, uint64, INTEGER),
	TYPE(UINT8_T, uint8, INTEGER),
	TYPE(UINT16_T, uint16, INTEGER),
	TYPE(UINT32_T, uint32, INTEGER),
	TYPE(UINT64_T, uint64, INTEGER),
	TYPE(AINT, int64, REAL | BITS),
	TYPE(OFFSET, uint64, REAL | BITS), /* Open MPI 4 compares it as unsigned */
	TYPE(COUNT, int64, REAL | BITS),
	TYPE(C_BOOL, boolean, LOGIC),
	TYPE(CXX_BOOL, boolean, LOGIC),
	TYPE(FLOAT, float, REAL),
	TYPE(DOUBLE, double, REAL),
	TYPE(LONG_DOUBLE, long_double, REAL),
	TYPE(C_FLOAT_COMPLEX, float_complex, SUMS),
	TYPE(C_DOUBLE_COMPLEX, double_complex, SUMS),
	TYPE(C_LONG_DOUBLE_COMPLEX, long_double_complex, SUMS),
	TYPE(CXX_FLOAT_COMPLEX, float_complex, SUMS),
	TYPE(CXX_DOUBLE_COMPLEX, double_complex, SUMS),
	TYPE(CXX_LONG_DOUBLE_COMPLEX, long_double_complex, SUMS),
	TYPE(SHORT_INT, short_int, LOCATIONS),
	TYPE(2INT, two_ints, LOCATIONS),
	TYPE(LONG_INT, long_int, LOCATIONS),
	TYPE(FLOAT_INT, float_int, LOCATIONS),
	TYPE(DOUBLE_INT, double_int, LOCATIONS),
	TYPE(LONG_DOUBLE_INT, long_double_int, LOCATIONS),
	TYPE(INTEGER, int32, REAL | BITS),
	TYPE(INTEGER1, int8, REAL | BITS),
	TYPE(INTEGER2, int16, REAL | BITS),
	TYPE(INTEGER4, int32, REAL | BITS),
	TYPE(INTEGER8, int64, REAL | BITS),
	TYPE(LOGICAL, logical, LOGIC),
	TYPE(REAL, float, REAL),
	TYPE(REAL4, float, REAL),
	TYPE(REAL8, double, REAL),
	TYPE(DOUBLE_PRECISION, double, REAL),
	TYPE(COMPLEX, float_complex, SUMS),
	TYPE(DOUBLE_COMPLEX, double_complex, SUMS),
	TYPE(2INTEGER, two_ints, LOCATIONS),
	TYPE(2REAL, two_floats, LOCATIONS),
	TYPE(2DOUBLE_PRECISION, two_doubles, LOCATIONS),
};

const unsigned int num_predefined_types = ARRAY_SIZE(predefined_types);

enum {
	CONTIGUOUS,
	SHUFFLED,
	FULL_STRUCT,
	VECTOR,
	HOLED_STRUCT,
	PADDED,
	BELOW_ZERO,
	BACKWARDS
};

/* Where the values of a layout are, which an op finds from its extent.  Both count values. */
static const int places_by_extent[][LAYOUT_VALUES] = {
	[4] = { 0, 1, 2, 3 }, [5] = { 0, 1, 3, 4 },   [6] = { 1, 4, 5, 6 },
	[7] = { 0, 1, 2, 3 }, [8] = { -3, -2, 1, 2 }, [10] = { 0, -3, -6, -9 },
};

MPI_Aint extent_of(MPI_Datatype type)
{
	MPI_Aint lb, extent;

	MPI_Type_get_extent(type, &lb, &extent);
	return extent;
}

static MPI_Datatype resized(MPI_Datatype type, MPI_Aint lb, MPI_Aint extent)
{
	MPI_Datatype result;

	MPI_Type_create_resized(type, lb, extent, &result);
	MPI_Type_free(&type);
	return result;
}

MPI_Datatype layout_create(unsigned int layout, MPI_Datatype base)
{
	const MPI_Datatype members[] = { base, base };
	const int lengths[] = { 1, 3 };
	MPI_Aint unit = extent_of(base);
	MPI_Datatype type;

	if (layout == SHUFFLED)
		MPI_Type_create_indexed_block(2, 2, (int[]){ 2, 0 }, base, &type);
	else if (layout == FULL_STRUCT)
		MPI_Type_create_struct(2, lengths, (MPI_Aint[]){ 0, unit }, members, &type);
	else if (layout == VECTOR)
		MPI_Type_vector(2, 2, 3, base, &type);
	else if (layout == HOLED_STRUCT)
		MPI_Type_create_struct(2, lengths, (MPI_Aint[]){ unit, 4 * unit }, members, &type);
	else if (layout == BELOW_ZERO)
		MPI_Type_create_indexed_block(2, 2, (int[]){ -3, 1 }, base, &type);
	else if (layout == BACKWARDS)
		MPI_Type_vector(4, 1, -3, base, &type);
	else
		MPI_Type_contiguous(4, base, &type);

	if (layout == PADDED)
		type = resized(type, 0, 7 * unit);
	if (layout == BELOW_ZERO)
		type = resized(type, -4 * unit, 8 * unit);
	MPI_Type_commit(&type);
	return type;
}

MPI_Datatype from_bottom(MPI_Datatype type, const void *buf)
{
	MPI_Aint address, lb, extent;
	MPI_Datatype result;

	MPI_Get_address(buf, &address);
	MPI_Type_get_extent(type, &lb, &extent);
	MPI_Type_create_hindexed_block(1, 1, &address, type, &result);
	result = resized(result, address + lb, extent);
	MPI_Type_commit(&result);
	return result;
}

static pthread_t only_thread;
static bool one_thread;

static void combine(const unsigned int *left, unsigned int *right, int count, MPI_Datatype type,
		    bool add)
{
	MPI_Aint stride = extent_of(type) / (MPI_Aint)sizeof(*left);
	const int *at = places_by_extent[stride];

	CHECK(!one_thread || pthread_equal(pthread_self(), only_thread));
	for (; count--; left += stride, right += stride) {
		unsigned int result[LAYOUT_VALUES];

		for (int i = 0; i < LAYOUT_VALUES; i++)
			result[i] = add ? left[at[i]] + right[at[i]] :
					  left[at[i & 2]] * right[at[i & 1]] +
						    left[at[i | 1]] * right[at[i | 2]];
		for (int i = 0; i < LAYOUT_VALUES; i++)
			right[at[i]] = result[i];
	}
}

static void add(void *left, void *right, int *count, MPI_Datatype *type)
{
	combine(left, right, *count, *type, true);
}

static void multiply(void *left, void *right, int *count, MPI_Datatype *type)
{
	combine(left, right, *count, *type, false);
}

MPI_Op matrix_op_create(bool commutes)
{
	MPI_Op op;
	int level;

	MPI_Query_thread(&level);
	if (level != MPI_THREAD_MULTIPLE) {
		one_thread = true;
		only_thread = pthread_self();
	}
	MPI_Op_create(commutes ? add : multiply, commutes, &op);
	return op;
}
