#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fi_sched.h>

#include "reference.h"

enum kind {
	SIGNED,
	UNSIGNED,
	REAL,
	COMPLEX,
};

static const struct type {
	size_t size; /* of one part, for a complex type */
	enum kind kind;
	int digits, max_exp; /* as in <float.h> */
} types[] = {
	[FI_INT8] = { 1, SIGNED, 0, 0 },
	[FI_UINT8] = { 1, UNSIGNED, 0, 0 },
	[FI_INT16] = { 2, SIGNED, 0, 0 },
	[FI_UINT16] = { 2, UNSIGNED, 0, 0 },
	[FI_INT32] = { 4, SIGNED, 0, 0 },
	[FI_UINT32] = { 4, UNSIGNED, 0, 0 },
	[FI_INT64] = { 8, SIGNED, 0, 0 },
	[FI_UINT64] = { 8, UNSIGNED, 0, 0 },
	[FI_INT128] = { 16, SIGNED, 0, 0 },
	[FI_UINT128] = { 16, UNSIGNED, 0, 0 },
	[FI_SCHED_FLOAT16] = { 2, REAL, 11, 16 },
	[FI_SCHED_BFLOAT16] = { 2, REAL, 8, 128 },
	[FI_FLOAT] = { 4, REAL, FLT_MANT_DIG, FLT_MAX_EXP },
	[FI_DOUBLE] = { 8, REAL, DBL_MANT_DIG, DBL_MAX_EXP },
	[FI_LONG_DOUBLE] = { 16, REAL, LDBL_MANT_DIG, LDBL_MAX_EXP },
	[FI_FLOAT_COMPLEX] = { 4, COMPLEX, FLT_MANT_DIG, FLT_MAX_EXP },
	[FI_DOUBLE_COMPLEX] = { 8, COMPLEX, DBL_MANT_DIG, DBL_MAX_EXP },
	[FI_LONG_DOUBLE_COMPLEX] = { 16, COMPLEX, LDBL_MANT_DIG, LDBL_MAX_EXP },
};

/* The bytes of a long double that hold its value. */
#define LDBL_BYTES (LDBL_MANT_DIG == 64 ? 10 : sizeof(long double))

/* An element, or one part of a complex one, in any type. */
union cell {
	uint16_t half;
	float f;
	double d;
	long double ld;
	float complex fc;
	double complex dc;
	long double complex ldc;
	unsigned char bytes[32];
};

size_t reference_size(unsigned int datatype)
{
	return types[datatype].size * (types[datatype].kind == COMPLEX ? 2 : 1);
}

bool reference_defines(unsigned int datatype, unsigned int op)
{
	if (datatype >= sizeof(types) / sizeof(*types))
		return false;
	if (op == FI_MIN || op == FI_MAX)
		return types[datatype].kind != COMPLEX;
	if (op == FI_BOR || op == FI_BAND || op == FI_BXOR)
		return types[datatype].kind == SIGNED || types[datatype].kind == UNSIGNED;
	return op == FI_SUM || op == FI_PROD || op == FI_LOR || op == FI_LAND || op == FI_LXOR;
}

static bool is_logical(unsigned int op)
{
	return op == FI_LOR || op == FI_LAND || op == FI_LXOR;
}

static bool logic(unsigned int op, bool a, bool b)
{
	if (op == FI_LXOR)
		return a != b;
	return op == FI_LOR ? a || b : a && b;
}

/* Where an integer of this type lies in a __uint128_t. */
static size_t low_end(const struct type *type)
{
	return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(__uint128_t) - type->size : 0;
}

static __uint128_t load_integer(const struct type *type, const void *from)
{
	__uint128_t value = 0;

	memcpy((char *)&value + low_end(type), from, type->size);
	return value;
}

static void store_integer(const struct type *type, void *to, __uint128_t value)
{
	memcpy(to, (char *)&value + low_end(type), type->size);
}

static __uint128_t top_bit(const struct type *type)
{
	return (__uint128_t)1 << (8 * type->size - 1);
}

static __uint128_t reduce_integer(const struct type *type, unsigned int op, __uint128_t a,
				  __uint128_t b)
{
	__uint128_t bias = type->kind == SIGNED ? top_bit(type) : 0;

	switch (op) {
	case FI_MIN:
		return (a ^ bias) < (b ^ bias) ? a : b;
	case FI_MAX:
		return (a ^ bias) < (b ^ bias) ? b : a;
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
		return logic(op, a, b);
	}
}

static double decode_half(const struct type *type, uint16_t bits)
{
	int unit = 1 << (type->digits - 1);
	int exponent = (bits & 0x7fff) / unit, fraction = bits % unit;
	double size;

	if (exponent == 2 * type->max_exp - 1)
		size = fraction ? NAN : INFINITY;
	else if (exponent)
		size = ldexp(unit + fraction, exponent - type->max_exp - type->digits + 2);
	else
		size = ldexp(fraction, 3 - type->max_exp - type->digits);
	return bits >> 15 ? -size : size;
}

/* Counts the steps from zero to value, which is what the encoding is. */
static uint16_t encode_half(const struct type *type, double value)
{
	int unit = 1 << (type->digits - 1), infinity = (2 * type->max_exp - 1) * unit;
	int min_exponent = 2 - type->max_exp, exponent, steps;

	if (isnan(value))
		return (uint16_t)(infinity + unit / 2);
	if (fabs(value) >= ldexp(1, type->max_exp)) {
		steps = infinity;
	} else {
		exponent = ilogb(fmax(fabs(value), ldexp(1, min_exponent)));
		steps = (exponent - min_exponent) * unit +
			(int)rint(ldexp(fabs(value), type->digits - 1 - exponent));
	}
	return (uint16_t)(signbit(value) ? steps + 0x8000 : steps);
}

static long double load_real(const struct type *type, const void *from)
{
	union cell cell;

	memcpy(&cell, from, type->size);
	if (type->size == sizeof(long double))
		return cell.ld;
	if (type->size == sizeof(double))
		return cell.d;
	return type->size == sizeof(float) ? cell.f : decode_half(type, cell.half);
}

static void store_real(const struct type *type, void *to, long double value)
{
	union cell cell;

	if (isnan(value))
		value = NAN;
	if (type->size == sizeof(long double))
		cell.ld = value;
	else if (type->size == sizeof(double))
		cell.d = (double)value;
	else if (type->size == sizeof(float))
		cell.f = (float)value;
	else
		cell.half = encode_half(type, (double)value);
	memset(to, 0, type->size);
	memcpy(to, &cell, type->size < LDBL_BYTES ? type->size : LDBL_BYTES);
}

static long double reduce_real(const struct type *type, unsigned int op, long double a,
			       long double b)
{
	bool a_is_less = a < b || (a == b && signbit(a));

	if (is_logical(op))
		return logic(op, a != 0, b != 0);
	if (isnan(a) || isnan(b))
		return NAN;
	if (op == FI_MIN || op == FI_MAX)
		return a_is_less == (op == FI_MIN) ? a : b;
	if (type->size == sizeof(long double))
		return op == FI_SUM ? a + b : a * b;
	/* A double is wide enough that rounding again to a narrower type does no harm. */
	return op == FI_SUM ? (double)a + (double)b : (double)a * (double)b;
}

static void reduce_complex(const struct type *type, unsigned int op, char *out, const char *left,
			   const char *right)
{
	long double a = load_real(type, left), ai = load_real(type, left + type->size);
	long double b = load_real(type, right), bi = load_real(type, right + type->size);
	long double real, imaginary = 0;
	union cell x, y;

	if (is_logical(op)) {
		real = logic(op, a != 0 || ai != 0, b != 0 || bi != 0);
	} else if (op == FI_SUM) {
		real = reduce_real(type, op, a, b);
		imaginary = reduce_real(type, op, ai, bi);
	} else {
		memcpy(&x, left, 2 * type->size);
		memcpy(&y, right, 2 * type->size);
		if (type->size == sizeof(float))
			x.fc *= y.fc;
		else if (type->size == sizeof(double))
			x.dc *= y.dc;
		else
			x.ldc *= y.ldc;
		real = load_real(type, x.bytes);
		imaginary = load_real(type, x.bytes + type->size);
	}
	store_real(type, out, real);
	store_real(type, out + type->size, imaginary);
}

void reference_reduce(unsigned int datatype, unsigned int op, void *out, const void *left,
		      const void *right)
{
	const struct type *type = &types[datatype];

	if (type->kind == COMPLEX)
		reduce_complex(type, op, out, left, right);
	else if (type->kind == REAL)
		store_real(type, out,
			   reduce_real(type, op, load_real(type, left), load_real(type, right)));
	else
		store_integer(type, out,
			      reduce_integer(type, op, load_integer(type, left),
					     load_integer(type, right)));
}

static size_t pick(unsigned short seed[3], size_t choices)
{
	return (size_t)nrand48(seed) / 256 % choices;
}

static void random_bytes(unsigned char *to, size_t len, unsigned short seed[3])
{
	for (size_t i = 0; i < len; i++)
		to[i] = (unsigned char)pick(seed, 256);
}

static void sample_integer(const struct type *type, void *to, unsigned short seed[3])
{
	__uint128_t edges[] = {
		0, 0, 1, 2, -1, top_bit(type), top_bit(type) - 1, top_bit(type) / 2
	};

	if (pick(seed, 2))
		store_integer(type, to, edges[pick(seed, sizeof(edges) / sizeof(*edges))]);
	else
		random_bytes(to, type->size, seed);
}

static void sample_real(const struct type *type, unsigned char *to, unsigned short seed[3])
{
	long double smallest_normal = ldexpl(1, 2 - type->max_exp);
	long double epsilon = ldexpl(1, 1 - type->digits);
	long double largest = ldexpl(2 - epsilon, type->max_exp - 1);
	long double edges[] = {
		0,	 0,	   1,	epsilon / 2, smallest_normal * epsilon, smallest_normal,
		largest, INFINITY, NAN,
	};
	long double value = pick(seed, 2) ? edges[pick(seed, sizeof(edges) / sizeof(*edges))] :
					    ldexpl(erand48(seed), (int)pick(seed, 12) - 6) / 3;

	store_real(type, to, pick(seed, 2) ? value : -value);
	if (type->size == sizeof(long double)) {
		random_bytes(to + LDBL_BYTES, type->size - LDBL_BYTES, seed);
		if (isnan(value))
			random_bytes(to + 4, 2, seed);
	} else if (isnan(value)) {
		/* Any sign and payload, signalling ones too.  The lowest bit keeps it a NaN. */
		__uint128_t fraction = ((__uint128_t)1 << (type->digits - 1)) - 1;

		random_bytes(to, type->size, seed);
		store_integer(type, to,
			      load_integer(type, to) | (top_bit(type) - 1 - fraction) | 1);
	} else if (!pick(seed, 4)) {
		random_bytes(to, type->size, seed);
	}
}

void reference_sample(unsigned int datatype, void *element, unsigned short seed[3])
{
	const struct type *type = &types[datatype];

	if (type->kind == SIGNED || type->kind == UNSIGNED) {
		sample_integer(type, element, seed);
		return;
	}
	for (size_t at = 0; at < reference_size(datatype); at += type->size)
		sample_real(type, (unsigned char *)element + at, seed);
}
