/*
 * The floating-point formats, held as unsigned integers.  Each format F has:
 *
 *   F_value(bits)   the number, in a type that C can compute with
 *   F_bits(value)   the nearest encoding, ties to even; any NaN becomes the default one
 *   F_is_nan(bits)
 *   F_rank(bits)    something cheap that compares, with others and with 0, as the number does
 *
 * They select rather than branch, so that loops over them vectorise.
 */
#ifndef SCHED_REDUCE_FORMATS_H
#define SCHED_REDUCE_FORMATS_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define BIT_CAST(to, from, x) \
	(((union {            \
		 from in;     \
		 to out;      \
	 }){ .in = (x) })     \
		 .out)

_Static_assert(sizeof(long double) == sizeof(__uint128_t), "long double must fill 16 bytes");

/* The bits of a long double that are not padding: x87's format has 80. */
#define LDBL_USED (~(__uint128_t)0 >> (LDBL_MANT_DIG == 64 ? 48 : 0))

#define NATIVE_FORMAT(fmt, real, word, used)                                            \
	ALWAYS_INLINE real fmt##_value(word bits)                                       \
	{                                                                               \
		return BIT_CAST(real, word, bits);                                      \
	}                                                                               \
	ALWAYS_INLINE word fmt##_bits(real value)                                       \
	{                                                                               \
		return BIT_CAST(word, real, isnan(value) ? (real)NAN : value) & (used); \
	}                                                                               \
	ALWAYS_INLINE bool fmt##_is_nan(word bits)                                      \
	{                                                                               \
		return isnan(fmt##_value(bits));                                        \
	}                                                                               \
	ALWAYS_INLINE real fmt##_rank(word bits)                                        \
	{                                                                               \
		return fmt##_value(bits);                                               \
	}

NATIVE_FORMAT(f32, float, uint32_t, UINT32_MAX)
NATIVE_FORMAT(f64, double, uint64_t, UINT64_MAX)
NATIVE_FORMAT(ldbl, long double, __uint128_t, LDBL_USED)

/*
 * The 16-bit formats compute in float.  It has over twice their precision, so rounding a sum or
 * a product to float and then again gives the same as rounding once.
 */
#define HALF_SIGN 0x8000U
#define HALF_MAGNITUDE 0x7fffU

#define HALF_FORMAT(fmt, infinity)                                             \
	ALWAYS_INLINE bool fmt##_is_nan(uint16_t bits)                         \
	{                                                                      \
		return (int16_t)(bits & HALF_MAGNITUDE) > (int16_t)(infinity); \
	}                                                                      \
	ALWAYS_INLINE int16_t fmt##_rank(uint16_t bits)                        \
	{                                                                      \
		int16_t magnitude = (int16_t)(bits & HALF_MAGNITUDE);          \
		return (int16_t)bits < 0 ? (int16_t)-magnitude : magnitude;    \
	}

#define BF16_INFINITY 0x7f80U
#define F16_INFINITY 0x7c00U
#define F16_NAN 0x7e00U
#define F16_MIN_NORMAL 0x0400U

/* A float has this many more bits of fraction than a float16, and this much more bias. */
#define F16_SHIFT 13
#define F16_REBIAS ((127U - 15U) << 23)

HALF_FORMAT(bf16, BF16_INFINITY)
HALF_FORMAT(f16, F16_INFINITY)

ALWAYS_INLINE uint32_t shift_to_nearest_even(uint32_t bits, unsigned int shift)
{
	return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

ALWAYS_INLINE float bf16_value(uint16_t bits)
{
	return f32_value((uint32_t)bits << 16);
}

ALWAYS_INLINE uint16_t bf16_bits(float value)
{
	return (uint16_t)shift_to_nearest_even(f32_bits(value), 16);
}

ALWAYS_INLINE float f16_value(uint16_t bits)
{
	uint32_t magnitude = bits & HALF_MAGNITUDE;
	uint32_t subnormal = BIT_CAST(uint32_t, float, (float)(int32_t)magnitude * 0x1p-24F);
	uint32_t wide = (magnitude << F16_SHIFT) + F16_REBIAS;

	/* A second rebias takes the largest exponent of one format to that of the other. */
	wide = magnitude >= F16_INFINITY ? wide + F16_REBIAS : wide;
	wide = magnitude < F16_MIN_NORMAL ? subnormal : wide;
	return f32_value(wide | (bits & HALF_SIGN) << 16);
}

ALWAYS_INLINE uint16_t f16_bits(float value)
{
	float size = fabsf(value);
	/* Floats just above 0.5 are 2^-24 apart, like subnormal float16s, so adding rounds. */
	uint32_t subnormal = BIT_CAST(uint32_t, float, size + 0.5F) - f32_bits(0.5F);
	uint32_t bits = BIT_CAST(uint32_t, float, size) - F16_REBIAS;

	bits = shift_to_nearest_even(bits, F16_SHIFT);
	bits = size >= 0x1p16F ? F16_INFINITY : bits;
	bits = size < 0x1p-14F ? subnormal : bits;
	bits |= (BIT_CAST(uint32_t, float, value) >> 16) & HALF_SIGN;
	return (uint16_t)(isnan(value) ? F16_NAN : bits);
}

#endif
