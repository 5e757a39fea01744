/* It shares no code with the provider's kernels, so that it can check them. */
#include <float.h>
#include <math.h>

#include "util/analysis/job/arithmetic.h"
#include "util/lib/base/array.h"

enum form {
	SIGNED,
	UNSIGNED,
	HALF,
	BRAIN,
	SINGLE,
	DOUBLE,
	EXTENDED
};

static const struct datatype {
	const char *name;
	enum form form;
	uint8_t size; /* of a part */
	bool complex;
} datatypes[] = {
	[FI_INT8] = { "int8", SIGNED, 1, false },
	[FI_UINT8] = { "uint8", UNSIGNED, 1, false },
	[FI_INT16] = { "int16", SIGNED, 2, false },
	[FI_UINT16] = { "uint16", UNSIGNED, 2, false },
	[FI_INT32] = { "int32", SIGNED, 4, false },
	[FI_UINT32] = { "uint32", UNSIGNED, 4, false },
	[FI_INT64] = { "int64", SIGNED, 8, false },
	[FI_UINT64] = { "uint64", UNSIGNED, 8, false },
	[FI_INT128] = { "int128", SIGNED, 16, false },
	[FI_UINT128] = { "uint128", UNSIGNED, 16, false },
	[FI_SCHED_FLOAT16] = { "float16", HALF, 2, false },
	[FI_SCHED_BFLOAT16] = { "bfloat16", BRAIN, 2, false },
	[FI_FLOAT] = { "float", SINGLE, sizeof(float), false },
	[FI_DOUBLE] = { "double", DOUBLE, sizeof(double), false },
	[FI_LONG_DOUBLE] = { "long_double", EXTENDED, sizeof(long double), false },
	[FI_FLOAT_COMPLEX] = { "float_complex", SINGLE, sizeof(float), true },
	[FI_DOUBLE_COMPLEX] = { "double_complex", DOUBLE, sizeof(double), true },
	[FI_LONG_DOUBLE_COMPLEX] = { "long_double_complex", EXTENDED, sizeof(long double), true },
};

static const char *const op_names[] = {
	[FI_MIN] = "min",   [FI_MAX] = "max",	[FI_SUM] = "sum", [FI_PROD] = "prod",
	[FI_LOR] = "lor",   [FI_LAND] = "land", [FI_BOR] = "bor", [FI_BAND] = "band",
	[FI_LXOR] = "lxor", [FI_BXOR] = "bxor",
};

union element {
	uint8_t u8;
	uint16_t u16;
	uint32_t u32;
	uint64_t u64;
	__uint128_t u128;
	float f;
	double d;
	long double ld;
};

const char *datatype_name(unsigned int datatype)
{
	return datatype < countof(datatypes) ? datatypes[datatype].name : NULL;
}

const char *reduce_op_name(unsigned int op)
{
	return op < countof(op_names) ? op_names[op] : NULL;
}

size_t datatype_size(enum fi_datatype datatype)
{
	return (size_t)datatypes[datatype].size << datatypes[datatype].complex;
}

bool datatype_is_floating(enum fi_datatype datatype)
{
	return datatypes[datatype].form > UNSIGNED;
}

const char *reduction_fault(const struct fisched_op *op)
{
	bool bits = op->op == FI_BOR || op->op == FI_BAND || op->op == FI_BXOR;
	bool order = op->op == FI_MIN || op->op == FI_MAX;

	if (!has_reduction(op))
		return NULL;
	if ((bits && datatype_is_floating(op->datatype)) ||
	    (order && datatypes[op->datatype].complex))
		return "the op is not defined on this type";
	if (op->len % datatype_size(op->datatype))
		return "the size is not a whole number of elements";
	return NULL;
}

static bool by_logic(enum fi_op op, bool a, bool b)
{
	return op == FI_LOR ? a || b : op == FI_LAND ? a && b : a != b;
}

static __uint128_t load_integer(size_t size, const unsigned char *from)
{
	union element e;

	memcpy(&e, from, size);
	return size == 1 ? e.u8 :
	       size == 2 ? e.u16 :
	       size == 4 ? e.u32 :
	       size == 8 ? e.u64 :
			   e.u128;
}

static void store_integer(size_t size, unsigned char *to, __uint128_t value)
{
	memcpy(to,
	       (unsigned char *)&value +
		       (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(value) - size : 0),
	       size);
}

static __uint128_t reduce_integers(const struct datatype *type, enum fi_op op, __uint128_t a,
				   __uint128_t b)
{
	__uint128_t sign = (__uint128_t)(type->form == SIGNED) << (type->size * 8 - 1);

	switch (op) {
	case FI_MIN:
	case FI_MAX:
		return ((a ^ sign) < (b ^ sign)) == (op == FI_MIN) ? a : b;
	case FI_SUM:
		return a + b;
	case FI_PROD:
		return a * b;
	case FI_BOR:
		return a | b;
	case FI_BAND:
		return a & b;
	case FI_BXOR:
		return a ^ b;
	default:
		return by_logic(op, a, b);
	}
}

#define SHORT_SIGN 0x8000U

static unsigned int short_infinity(enum form form)
{
	return form == HALF ? 0x7c00 : 0x7f80;
}

/* The value of a 16-bit magnitude, reading that of infinity as the next power of two. */
static double short_value(enum form form, unsigned int bits)
{
	unsigned int width = form == HALF ? 10 : 7, bias = form == HALF ? 15 : 127;
	unsigned int exponent = bits >> width, fraction = bits & ((1U << width) - 1);
	union element unit = { .u64 = (uint64_t)(1023 + exponent + !exponent - bias - width)
				      << 52 };

	return unit.d * (exponent ? fraction + (1U << width) : fraction);
}

/* Magnitudes rise with their bits, so a search finds the nearest. */
static uint16_t short_bits(enum form form, double value)
{
	unsigned int bits = 0, infinity = short_infinity(form);
	double size = signbit(value) ? -value : value, middle;

	if (isnan(value))
		return (uint16_t)(infinity | infinity >> 1);
	for (unsigned int bit = SHORT_SIGN / 2; bit; bit /= 2) {
		if ((bits | bit) < infinity && short_value(form, bits | bit) <= size)
			bits |= bit;
	}
	middle = (short_value(form, bits) + short_value(form, bits + 1)) / 2;
	bits += size > middle || (size == middle && (bits & 1));
	return (uint16_t)(signbit(value) ? bits | SHORT_SIGN : bits);
}

static long double load_real(const struct datatype *type, const unsigned char *from)
{
	unsigned int bits, infinity = short_infinity(type->form);
	union element e = { 0 };
	double size;

	memcpy(&e, from, type->size);
	if (type->form >= SINGLE)
		return type->form == SINGLE ? e.f : type->form == DOUBLE ? e.d : e.ld;
	bits = e.u16 & ~SHORT_SIGN;
	size = bits < infinity ? short_value(type->form, bits) : bits == infinity ? INFINITY : NAN;
	return e.u16 & SHORT_SIGN ? -size : size;
}

static void store_real(const struct datatype *type, unsigned char *to, long double value)
{
	union element e;

	if (isnan(value))
		value = NAN;
	if (type->form == EXTENDED)
		e.ld = value;
	else if (type->form == DOUBLE)
		e.d = (double)value;
	else if (type->form == SINGLE)
		e.f = (float)value;
	else
		e.u16 = short_bits(type->form, (double)value);
	/* The padding of x87's format is zero. */
	memset(to, 0, type->size);
	memcpy(to, &e, type->form == EXTENDED && LDBL_MANT_DIG == 64 ? 10 : type->size);
}

/* Each rounds once, in the type's own precision or, for 16 bits, in that of a float. */
static long double add(enum form form, long double a, long double b)
{
	return form == EXTENDED ? a + b :
	       form == DOUBLE	? (double)a + (double)b :
				  (float)a + (float)b;
}

static long double multiply(enum form form, long double a, long double b)
{
	return form == EXTENDED ? a * b :
	       form == DOUBLE	? (double)a * (double)b :
				  (float)a * (float)b;
}

static void reduce_floating(const struct datatype *type, enum fi_op op, unsigned char *out,
			    const unsigned char *left, const unsigned char *right)
{
	long double a = load_real(type, left), b = load_real(type, right), real, imaginary = 0;
	long double ai = type->complex ? load_real(type, left + type->size) : 0;
	long double bi = type->complex ? load_real(type, right + type->size) : 0;
	enum form form = type->form;

	if (op == FI_SUM) {
		real = add(form, a, b);
		imaginary = add(form, ai, bi);
	} else if (op == FI_PROD) {
		real = add(form, multiply(form, a, b), -multiply(form, ai, bi));
		imaginary = add(form, multiply(form, a, bi), multiply(form, ai, b));
	} else if (op == FI_MIN || op == FI_MAX) {
		bool less = a < b || (a == b && signbit(a));

		real = isunordered(a, b) ? NAN : less == (op == FI_MIN) ? a : b;
	} else {
		real = by_logic(op, a != 0 || ai != 0, b != 0 || bi != 0);
	}
	store_real(type, out, real);
	if (type->complex)
		store_real(type, out + type->size, imaginary);
}

void reduce_elements(const struct fisched_op *how, unsigned char *out, const unsigned char *left,
		     const unsigned char *right)
{
	const struct datatype *type = &datatypes[how->datatype];
	size_t size = datatype_size(how->datatype);

	for (size_t i = 0; i < how->len; i += size) {
		if (datatype_is_floating(how->datatype))
			reduce_floating(type, how->op, out + i, left + i, right + i);
		else
			store_integer(size, out + i,
				      reduce_integers(type, how->op, load_integer(size, left + i),
						      load_integer(size, right + i)));
	}
}

void store_number(enum fi_datatype datatype, unsigned char *element, int number)
{
	memset(element, 0, datatype_size(datatype));
	if (datatype_is_floating(datatype))
		store_real(&datatypes[datatype], element, number);
	else
		store_integer(datatype_size(datatype), element, (__uint128_t)number);
}
