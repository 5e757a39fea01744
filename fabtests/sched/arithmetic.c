#include "arithmetic.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TYPE(datatype, c_type, kind)                      \
	{                                                 \
#datatype, sizeof(c_type), datatype, kind \
	}

const struct number_type number_types[NUMBER_TYPES] = {
	TYPE(FI_INT8, int8_t, SIGNED),
	TYPE(FI_UINT8, uint8_t, UNSIGNED),
	TYPE(FI_INT16, int16_t, SIGNED),
	TYPE(FI_UINT16, uint16_t, UNSIGNED),
	TYPE(FI_INT32, int32_t, SIGNED),
	TYPE(FI_UINT32, uint32_t, UNSIGNED),
	TYPE(FI_INT64, int64_t, SIGNED),
	TYPE(FI_UINT64, uint64_t, UNSIGNED),
	TYPE(FI_INT128, __int128_t, SIGNED),
	TYPE(FI_UINT128, __uint128_t, UNSIGNED),
	TYPE(FI_SCHED_FLOAT16, uint16_t, REAL),
	TYPE(FI_SCHED_BFLOAT16, uint16_t, REAL),
	TYPE(FI_FLOAT, float, REAL),
	TYPE(FI_DOUBLE, double, REAL),
	TYPE(FI_LONG_DOUBLE, long double, REAL),
	TYPE(FI_FLOAT_COMPLEX, float complex, COMPLEX),
	TYPE(FI_DOUBLE_COMPLEX, double complex, COMPLEX),
	TYPE(FI_LONG_DOUBLE_COMPLEX, long double complex, COMPLEX),
};

static bool is_integer(const struct number_type *type)
{
	return type->kind == SIGNED || type->kind == UNSIGNED;
}

bool reduction_is_defined(const struct number_type *type, enum fi_op op)
{
	if (op == FI_MIN || op == FI_MAX)
		return type->kind != COMPLEX;
	if (op == FI_BOR || op == FI_BAND || op == FI_BXOR)
		return is_integer(type);
	return op == FI_SUM || op == FI_PROD || op == FI_LOR || op == FI_LAND || op == FI_LXOR;
}

bool reduction_next(struct reduction *reduction)
{
	do {
		if (reduction->type && reduction->op < FI_BXOR) {
			reduction->op++;
			continue;
		}
		reduction->type = reduction->type ? reduction->type + 1 : number_types;
		reduction->op = FI_MIN;
		if (reduction->type == number_types + NUMBER_TYPES)
			return false;
	} while (!reduction_is_defined(reduction->type, reduction->op));
	return true;
}

/* One real number, or one part of a complex one. */
union part {
	uint16_t half;
	uint32_t bits;
	float f;
	double d;
	long double ld;
};

static size_t part_size(const struct number_type *type)
{
	return type->kind == COMPLEX ? type->size / 2 : type->size;
}

/* A bfloat16 is the top of a float.  A float16 has 3 fewer bits of exponent, and its own bias. */
#define FLOAT16_REBIAS ((127U - 15U) << 10)
#define FLOAT16_SIGN 0x8000U
#define FLOAT16_INFINITY 0x7c00U
#define FLOAT16_NAN 0x7e00U

static uint16_t to_half(const struct number_type *type, float value)
{
	union part wide = { .f = value };

	if (type->datatype == FI_SCHED_BFLOAT16)
		return (uint16_t)(wide.bits >> 16);
	if (isnan(value) || value == 0)
		return isnan(value) ? FLOAT16_NAN : 0;
	wide.f = fabsf(value);
	return (uint16_t)(((wide.bits >> 13) - FLOAT16_REBIAS) | (value < 0 ? FLOAT16_SIGN : 0));
}

static float from_half(const struct number_type *type, uint16_t half)
{
	uint32_t magnitude = half & ~FLOAT16_SIGN;
	union part wide = { .bits = (uint32_t)half << 16 };

	if (type->datatype == FI_SCHED_BFLOAT16)
		return wide.f;
	if (magnitude > FLOAT16_INFINITY || !magnitude)
		return magnitude ? NAN : 0;
	wide.bits = (magnitude + FLOAT16_REBIAS) << 13;
	return half & FLOAT16_SIGN ? -wide.f : wide.f;
}

void real_store(const struct number_type *type, void *to, long double value)
{
	size_t size = part_size(type);
	union part part;

	memset(&part, 0, sizeof(part));
	if (size == sizeof(part.half))
		part.half = to_half(type, (float)value);
	else if (size == sizeof(part.f))
		part.f = (float)value;
	else if (size == sizeof(part.d))
		part.d = (double)value;
	else
		part.ld = value;
	memcpy(to, &part, size);
}

long double real_load(const struct number_type *type, const void *from)
{
	size_t size = part_size(type);
	union part part;

	memcpy(&part, from, size);
	if (size == sizeof(part.half))
		return from_half(type, part.half);
	if (size == sizeof(part.f))
		return part.f;
	return size == sizeof(part.d) ? part.d : part.ld;
}

void numbers_fill(const struct number_type *type, void *buf, size_t count, uint64_t key)
{
	size_t size = part_size(type);

	for (char *at = buf; at < (char *)buf + count * type->size; at += size) {
		if (test_random(&key) % 3 == 0)
			memset(at, 0, size);
		else if (is_integer(type))
			test_fill(at, size, test_random(&key));
		else
			real_store(type, at, (int)(test_random(&key) % 15) - 7);
	}
}

/* The element in the top bits, where it wraps and compares just as it does by itself. */
static __uint128_t integer_load(const struct number_type *type, const char *from)
{
	__uint128_t value = 0;

	for (size_t i = 0; i < type->size; i++) {
		size_t byte = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? i : type->size - 1 - i;

		value = value >> 8 | (__uint128_t)(unsigned char)from[byte] << 120;
	}
	return value;
}

static bool logic(enum fi_op op, bool a, bool b)
{
	if (op == FI_LXOR)
		return a != b;
	return op == FI_LOR ? a || b : a && b;
}

static __uint128_t integer_result(const struct number_type *type, enum fi_op op, __uint128_t a,
				  __uint128_t b)
{
	bool less = type->kind == SIGNED ? (__int128_t)a < (__int128_t)b : a < b;
	size_t shift = 128 - 8 * type->size;

	switch (op) {
	case FI_MIN:
		return less ? a : b;
	case FI_MAX:
		return less ? b : a;
	case FI_SUM:
		return a + b;
	case FI_PROD:
		return a * (b >> shift);
	case FI_BOR:
		return a | b;
	case FI_BAND:
		return a & b;
	case FI_BXOR:
		return a ^ b;
	default:
		return (__uint128_t)logic(op, a != 0, b != 0) << shift;
	}
}

static long double complex floating_load(const struct number_type *type, const char *from)
{
	return real_load(type, from) +
	       I * (type->kind == COMPLEX ? real_load(type, from + part_size(type)) : 0);
}

static long double complex floating_result(enum fi_op op, long double complex a,
					   long double complex b)
{
	switch (op) {
	case FI_MIN:
		return creall(a) < creall(b) ? a : b;
	case FI_MAX:
		return creall(a) < creall(b) ? b : a;
	case FI_SUM:
		return a + b;
	case FI_PROD:
		return a * b;
	default:
		return logic(op, a != 0, b != 0);
	}
}

static bool is_result(const struct reduction *reduction, const char *got, const char *left,
		      const char *right)
{
	const struct number_type *type = reduction->type;

	if (is_integer(type))
		return integer_load(type, got) == integer_result(type, reduction->op,
								 integer_load(type, left),
								 integer_load(type, right));
	return floating_load(type, got) == floating_result(reduction->op, floating_load(type, left),
							   floating_load(type, right));
}

void check_reduction(const struct reduction *reduction, const void *got, size_t count,
		     uint64_t left_key, uint64_t right_key)
{
	const struct number_type *type = reduction->type;
	size_t len = count * type->size;
	char *left = malloc(2 * len + 1);
	char *right;

	CHECK(left);
	right = left + len;
	numbers_fill(type, left, count, left_key);
	numbers_fill(type, right, count, right_key);
	for (size_t at = 0; at < len; at += type->size) {
		if (!is_result(reduction, (const char *)got + at, left + at, right + at))
			FAIL("%s of %s: element %zu of %zu is wrong",
			     fi_tostr(&reduction->op, FI_TYPE_ATOMIC_OP), type->name,
			     at / type->size, count);
	}
	free(left);
}
