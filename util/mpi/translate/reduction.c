#include "util/mpi/translate/reduction.h"

#include <limits.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/library.h"

#define BIT(op) (1U << (op))

#define ORDER (BIT(FI_MIN) | BIT(FI_MAX))
#define SUMS (BIT(FI_SUM) | BIT(FI_PROD))
#define LOGIC (BIT(FI_LOR) | BIT(FI_LAND) | BIT(FI_LXOR))
#define BITS (BIT(FI_BOR) | BIT(FI_BAND) | BIT(FI_BXOR))

/* Beyond the provider's ops. */
#define MINLOC 30
#define MAXLOC 31
#define USER_OP (-1)

/* A family of types: the ops that MPI defines on it, and the provider's type for each size. */
struct arithmetic {
	unsigned int ops;
	struct {
		MPI_Count size;
		enum fi_datatype datatype;
	} sizes[4];
};

/* clang-format off */
#define SIGNED_SIZES { { 1, FI_INT8 }, { 2, FI_INT16 }, { 4, FI_INT32 }, { 8, FI_INT64 } }
#define UNSIGNED_SIZES { { 1, FI_UINT8 }, { 2, FI_UINT16 }, { 4, FI_UINT32 }, { 8, FI_UINT64 } }
/* clang-format on */

static const struct arithmetic c_signed = { ORDER | SUMS | LOGIC | BITS, SIGNED_SIZES };
static const struct arithmetic c_unsigned = { ORDER | SUMS | LOGIC | BITS, UNSIGNED_SIZES };
static const struct arithmetic integer = { ORDER | SUMS | BITS, SIGNED_SIZES };
static const struct arithmetic boolean = { LOGIC, UNSIGNED_SIZES };
static const struct arithmetic logical = { LOGIC, UNSIGNED_SIZES };
static const struct arithmetic byte = { BITS, UNSIGNED_SIZES };
static const struct arithmetic real = { ORDER | SUMS, { { 4, FI_FLOAT }, { 8, FI_DOUBLE } } };
static const struct arithmetic pair = { SUMS,
					{ { 8, FI_FLOAT_COMPLEX }, { 16, FI_DOUBLE_COMPLEX } } };
/* Apart, because Fortran's types of the same size have another format. */
static const struct arithmetic long_real = { ORDER | SUMS,
					     { { sizeof(long double), FI_LONG_DOUBLE } } };
static const struct arithmetic long_pair = {
	SUMS, { { 2 * sizeof(long double), FI_LONG_DOUBLE_COMPLEX } }
};

static const struct {
	MPI_Datatype handle;
	const struct arithmetic *arithmetic;
} families[] = {
	{ MPI_CHAR, CHAR_MIN ? &c_signed : &c_unsigned },
	{ MPI_SIGNED_CHAR, &c_signed },
	{ MPI_SHORT, &c_signed },
	{ MPI_INT, &c_signed },
	{ MPI_LONG, &c_signed },
	{ MPI_LONG_LONG, &c_signed },
	{ MPI_INT8_T, &c_signed },
	{ MPI_INT16_T, &c_signed },
	{ MPI_INT32_T, &c_signed },
	{ MPI_INT64_T, &c_signed },
	{ MPI_UNSIGNED_CHAR, &c_unsigned },
	{ MPI_UNSIGNED_SHORT, &c_unsigned },
	{ MPI_UNSIGNED, &c_unsigned },
	{ MPI_UNSIGNED_LONG, &c_unsigned },
	{ MPI_UNSIGNED_LONG_LONG, &c_unsigned },
	{ MPI_UINT8_T, &c_unsigned },
	{ MPI_UINT16_T, &c_unsigned },
	{ MPI_UINT32_T, &c_unsigned },
	{ MPI_UINT64_T, &c_unsigned },
	{ MPI_AINT, &integer },
	{ MPI_OFFSET, &integer },
	{ MPI_COUNT, &integer },
	{ MPI_INTEGER, &integer },
	{ MPI_C_BOOL, &boolean },
	{ MPI_CXX_BOOL, &boolean },
	{ MPI_BYTE, &byte },
	{ MPI_FLOAT, &real },
	{ MPI_DOUBLE, &real },
	{ MPI_REAL, &real },
	{ MPI_DOUBLE_PRECISION, &real },
	{ MPI_LONG_DOUBLE, &long_real },
	{ MPI_C_FLOAT_COMPLEX, &pair },
	{ MPI_C_DOUBLE_COMPLEX, &pair },
	{ MPI_CXX_FLOAT_COMPLEX, &pair },
	{ MPI_CXX_DOUBLE_COMPLEX, &pair },
	{ MPI_COMPLEX, &pair },
	{ MPI_DOUBLE_COMPLEX, &pair },
	{ MPI_C_LONG_DOUBLE_COMPLEX, &long_pair },
	{ MPI_CXX_LONG_DOUBLE_COMPLEX, &long_pair },
	{ MPI_LOGICAL, &logical },
/* A library has Fortran's sized types as far as its compiler had them. */
#ifdef MPI_INTEGER8
	{ MPI_INTEGER1, &integer },
	{ MPI_INTEGER2, &integer },
	{ MPI_INTEGER4, &integer },
	{ MPI_INTEGER8, &integer },
#endif
#ifdef MPI_REAL8
	{ MPI_REAL4, &real },
	{ MPI_REAL8, &real },
	{ MPI_COMPLEX8, &pair },
	{ MPI_COMPLEX16, &pair },
#endif
#ifdef MPI_LOGICAL8
	{ MPI_LOGICAL1, &logical },
	{ MPI_LOGICAL2, &logical },
	{ MPI_LOGICAL4, &logical },
	{ MPI_LOGICAL8, &logical },
#endif
};

static const struct arithmetic *family_of(MPI_Datatype handle, int combiner)
{
	if (combiner == MPI_COMBINER_F90_INTEGER)
		return &integer;
	if (combiner == MPI_COMBINER_F90_REAL)
		return &real;
	if (combiner == MPI_COMBINER_F90_COMPLEX)
		return &pair;
	for (size_t i = 0; i < countof(families); i++)
		if (families[i].handle == handle)
			return families[i].arithmetic;
	return NULL;
}

void reduction_classify(struct type *type, int combiner)
{
	const struct arithmetic *arithmetic = family_of(type->handle, combiner);

	for (size_t i = 0; arithmetic && i < countof(arithmetic->sizes); i++) {
		if (type->size && arithmetic->sizes[i].size == type->size) {
			type->arithmetic = arithmetic;
			type->datatype = arithmetic->sizes[i].datatype;
		}
	}
}

/* Fortran's .true. is 1 or -1, by the compiler.  The ops on bits keep either. */
static int on_bits(int number)
{
	return number == FI_LOR ? FI_BOR : number == FI_LAND ? FI_BAND : FI_BXOR;
}

static inline int number_of(MPI_Op op)
{
	/* The commonest first. */
	static const struct {
		MPI_Op handle;
		int number;
	} ops[] = {
		{ MPI_SUM, FI_SUM },   { MPI_MAX, FI_MAX },    { MPI_MIN, FI_MIN },
		{ MPI_LOR, FI_LOR },   { MPI_LAND, FI_LAND },  { MPI_BOR, FI_BOR },
		{ MPI_BAND, FI_BAND }, { MPI_PROD, FI_PROD },  { MPI_LXOR, FI_LXOR },
		{ MPI_BXOR, FI_BXOR }, { MPI_MINLOC, MINLOC }, { MPI_MAXLOC, MAXLOC },
	};

	for (size_t i = 0; i < countof(ops); i++)
		if (ops[i].handle == op)
			return ops[i].number;
	return USER_OP;
}

/* Libraries differ in what they allow beyond the standard, so ours is asked. */
static bool library_allows(struct type *type, MPI_Op op, int number)
{
	/* Collectives on one communicator must not overlap.  No callback takes this lock. */
	static pthread_mutex_t asking = PTHREAD_MUTEX_INITIALIZER;
	long double in[4] = { 0 }, out[4];
	int err;

	if (atomic_load(&type->library_ops) & BIT(number))
		return true;
	pthread_mutex_lock(&asking);
	err = library.Allreduce(in, out, !type->derived, type->handle, op, layer.self);
	pthread_mutex_unlock(&asking);
	if (!err)
		atomic_fetch_or(&type->library_ops, BIT(number));
	return !err;
}

static LAYER_NOINLINE int choose_function(struct type *type, MPI_Op op, int number,
					  struct reduction *reduction, struct fisched_coll *coll)
{
	location_fn locate = number >= MINLOC ? reduction_location_kernel(type) : NULL;
	int commutes = true;

	if (op == MPI_OP_NULL || op == MPI_REPLACE || op == MPI_NO_OP ||
	    (number == USER_OP && PMPI_Op_commutative(op, &commutes)))
		return error_set(MPI_ERR_OP, "the op is null or not a reduction");
	if (number != USER_OP && !locate && !library_allows(type, op, number))
		return error_set(MPI_ERR_OP, "the op is not defined on the datatype");
	*reduction = (struct reduction){ type, op, locate };
	coll->flags |= FISCHED_COLL_USER_OP | (commutes ? 0 : FISCHED_COLL_ORDERED);
	coll->element = type->size ? type->size : 1;
	return MPI_SUCCESS;
}

int reduction_choose(struct type *type, MPI_Op op, struct reduction *reduction,
		     struct fisched_coll *coll)
{
	int number = number_of(op);

	if (unlikely(number == USER_OP || !type->arithmetic ||
		     !(type->arithmetic->ops & BIT(number))))
		return choose_function(type, op, number, reduction, coll);
	coll->datatype = type->datatype;
	coll->op = type->arithmetic == &logical ? on_bits(number) : number;
	return MPI_SUCCESS;
}
