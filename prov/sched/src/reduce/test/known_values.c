/* Results that are known without the reference, among them those that other libraries missed. */
#include <complex.h>
#include <math.h>
#include <string.h>

#include <criterion/criterion.h>

#include "reduce/isa.h"

TestSuite(reduce_values, .timeout = 60);

#define MAX_COUNT 1000

static void check_repeated(sched_reduce_fn kernel, const char *isa, const void *a, const void *b,
			   const void *result, size_t size, size_t count)
{
	/* The data starts at byte 1 of each row, an odd address. */
	static _Alignas(2) unsigned char rows[4][MAX_COUNT * SCHED_MAX_ELEMENT + 2];
	unsigned char *left = rows[0] + 1, *right = rows[1] + 1;
	unsigned char *out = rows[2] + 1, *expected = rows[3] + 1;

	for (size_t at = 0; at < count * size; at += size) {
		memcpy(left + at, a, size);
		memcpy(right + at, b, size);
		memcpy(expected + at, result, size);
	}
	memset(out, 0xa5, count * size);
	kernel(out, left, right, count * size);
	cr_assert_arr_eq(out, expected, count * size, "%s, %zu elements of %zu bytes", isa, count,
			 size);
}

/* Bit for bit, in both orders, through scalar and vector code, with each instruction set. */
static void check(unsigned int datatype, unsigned int op, const void *a, const void *b,
		  const void *result)
{
	static const size_t counts[] = { 1, 8, MAX_COUNT };
	const struct sched_reduce_table *tables[SCHED_REDUCE_MAX_ISAS];
	size_t num_tables = sched_reduce_usable(tables);
	size_t size = sched_reduce_element_size(datatype);

	for (size_t t = 0; t < num_tables; t++) {
		sched_reduce_fn kernel = tables[t]->kernel[datatype][op];

		for (size_t i = 0; i < sizeof(counts) / sizeof(*counts); i++) {
			check_repeated(kernel, tables[t]->name, a, b, result, size, counts[i]);
			check_repeated(kernel, tables[t]->name, b, a, result, size, counts[i]);
		}
	}
}

#define CHECK(type, datatype, op, a, b, result) \
	check(datatype, op, &(type){ a }, &(type){ b }, &(type){ result })

Test(reduce_values, unsigned_min_of_zero_and_the_largest_is_zero)
{
	static const unsigned int datatypes[] = { FI_UINT8, FI_UINT16, FI_UINT32, FI_UINT64,
						  FI_UINT128 };
	const __uint128_t zero = 0, largest = ~zero;

	for (size_t i = 0; i < sizeof(datatypes) / sizeof(*datatypes); i++) {
		check(datatypes[i], FI_MIN, &zero, &largest, &zero);
		check(datatypes[i], FI_MAX, &zero, &largest, &largest);
	}
}

Test(reduce_values, signed_min_of_zero_and_minus_one_is_minus_one)
{
	static const unsigned int datatypes[] = { FI_INT8, FI_INT16, FI_INT32, FI_INT64,
						  FI_INT128 };
	const __int128_t zero = 0, minus_one = -1;

	for (size_t i = 0; i < sizeof(datatypes) / sizeof(*datatypes); i++) {
		check(datatypes[i], FI_MIN, &zero, &minus_one, &minus_one);
		check(datatypes[i], FI_MAX, &zero, &minus_one, &zero);
	}
}

Test(reduce_values, integers_wrap)
{
	CHECK(int16_t, FI_INT16, FI_SUM, 16384, 16384, -32768);
	CHECK(int8_t, FI_INT8, FI_SUM, 127, 1, -128);
	CHECK(int32_t, FI_INT32, FI_PROD, INT32_MIN, -1, INT32_MIN);
	CHECK(int64_t, FI_INT64, FI_SUM, INT64_MAX, INT64_MAX, -2);
	CHECK(uint16_t, FI_UINT16, FI_PROD, 65535, 65535, 1);
	CHECK(__uint128_t, FI_UINT128, FI_SUM, UINT64_MAX, 1, (__uint128_t)1 << 64);
}

Test(reduce_values, min_and_max_of_nan_are_nan)
{
	/* Static, so that their padding is zero. */
	static const long double nan = NAN, two = 2;

	for (unsigned int op = FI_MIN; op <= FI_MAX; op++) {
		CHECK(float, FI_FLOAT, op, NAN, 2, NAN);
		CHECK(double, FI_DOUBLE, op, NAN, 2, NAN);
		CHECK(uint16_t, FI_SCHED_FLOAT16, op, 0x7e00, 0x4000, 0x7e00);
		CHECK(uint16_t, FI_SCHED_BFLOAT16, op, 0x7fc0, 0x4000, 0x7fc0);
		check(FI_LONG_DOUBLE, op, &nan, &two, &nan);
	}
}

Test(reduce_values, every_nan_comes_out_the_same)
{
	for (unsigned int op = FI_MIN; op <= FI_PROD; op++)
		CHECK(uint64_t, FI_DOUBLE, op, 0xfff8000000000123, 0x7ff0000000000456,
		      0x7ff8000000000000);
	CHECK(float, FI_FLOAT, FI_SUM, INFINITY, -INFINITY, NAN);
	CHECK(double, FI_DOUBLE, FI_PROD, INFINITY, 0, NAN);
}

Test(reduce_values, minus_zero_is_less_than_zero)
{
	CHECK(double, FI_DOUBLE, FI_MIN, 0.0, -0.0, -0.0);
	CHECK(double, FI_DOUBLE, FI_MAX, 0.0, -0.0, 0.0);
	CHECK(uint16_t, FI_SCHED_FLOAT16, FI_MIN, 0, 0x8000, 0x8000);
	CHECK(uint16_t, FI_SCHED_BFLOAT16, FI_MAX, 0, 0x8000, 0);
}

Test(reduce_values, halves_round_to_even)
{
	/* 2048 + 1 = 2048, 2050 + 1 = 2052, 65504 + 16 overflows, 1.5 * 2^-24 = 2^-23 */
	CHECK(uint16_t, FI_SCHED_FLOAT16, FI_SUM, 0x6800, 0x3c00, 0x6800);
	CHECK(uint16_t, FI_SCHED_FLOAT16, FI_SUM, 0x6801, 0x3c00, 0x6802);
	CHECK(uint16_t, FI_SCHED_FLOAT16, FI_SUM, 0x7bff, 0x4c00, 0x7c00);
	CHECK(uint16_t, FI_SCHED_FLOAT16, FI_PROD, 0x3e00, 0x0001, 0x0002);
	/* 256 + 1 = 256, 258 + 1 = 260 */
	CHECK(uint16_t, FI_SCHED_BFLOAT16, FI_SUM, 0x4380, 0x3f80, 0x4380);
	CHECK(uint16_t, FI_SCHED_BFLOAT16, FI_SUM, 0x4381, 0x3f80, 0x4382);
}

Test(reduce_values, logical_ops_give_one_or_zero)
{
	CHECK(int32_t, FI_INT32, FI_LAND, 2, 4, 1);
	CHECK(int32_t, FI_INT32, FI_LXOR, 2, 4, 0);
	CHECK(double, FI_DOUBLE, FI_LOR, -0.0, 0.0, 0.0);
	CHECK(double, FI_DOUBLE, FI_LAND, NAN, 0.25, 1.0);
	CHECK(float complex, FI_FLOAT_COMPLEX, FI_LXOR, 3 * I, 0, 1);
}

Test(reduce_values, complex_product_is_that_of_c)
{
	const double tilted[] = { 1 + 0x1p-30, 1 + 0x1p-30 }, squared[] = { 0, 2 + 0x1p-28 };
	const double infinite[] = { INFINITY, INFINITY }, one[] = { 1, 0 };

	CHECK(double complex, FI_DOUBLE_COMPLEX, FI_PROD, 1 + 2 * I, 3 + 4 * I, -5 + 10 * I);
	/* A fused multiply and add would leave 2^-60 in the real part. */
	check(FI_DOUBLE_COMPLEX, FI_PROD, tilted, tilted, squared);
	/* The textbook formula would give NaN in both parts. */
	check(FI_DOUBLE_COMPLEX, FI_PROD, infinite, one, infinite);
}
