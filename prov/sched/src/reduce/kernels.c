/*
 * Every kernel, as a plain loop for the compiler to vectorise.  This file is compiled once for
 * each instruction set, which REDUCE_ISA names.
 */
#include <complex.h>
#include <string.h>

#ifdef __F16C__
#include <immintrin.h>
#endif

#include "reduce/formats.h"
#include "reduce/isa.h"

#ifndef REDUCE_ISA
#define REDUCE_ISA portable
#endif

/* A type cannot stand in parentheses.  NOLINTBEGIN(bugprone-macro-parentheses) */

/* No iteration reads what another writes, which "restrict" cannot say when out is an operand. */
#define VECTORISE _Pragma("omp simd")

/* Opens a kernel's body: its buffers become o, l and r, of count words at any address. */
#define AS_ARRAYS_OF(word)                                             \
	typedef word __attribute__((aligned(1), may_alias)) unaligned; \
	const unaligned *l = left, *r = right;                         \
	unaligned *o = out;                                            \
	size_t count = len / sizeof(word)

/* result is an expression in the elements a and b. */
#define KERNEL(name, word, result)                                                   \
	static void name(void *out, const void *left, const void *right, size_t len) \
	{                                                                            \
		AS_ARRAYS_OF(word);                                                  \
		VECTORISE                                                            \
		for (size_t i = 0; i < count; i++) {                                 \
			word a = l[i], b = r[i];                                     \
			o[i] = (word)(result);                                       \
		}                                                                    \
	}

/* Only MIN and MAX see the sign.  1U keeps a narrow product from overflowing as an int. */
#define INTEGER_KERNELS(bits, sword, word)          \
	KERNEL(s##bits##_min, sword, a < b ? a : b) \
	KERNEL(s##bits##_max, sword, a > b ? a : b) \
	KERNEL(u##bits##_min, word, a < b ? a : b)  \
	KERNEL(u##bits##_max, word, a > b ? a : b)  \
	KERNEL(u##bits##_sum, word, a + b)          \
	KERNEL(u##bits##_prod, word, 1U * a * b)    \
	KERNEL(u##bits##_lor, word, a || b)         \
	KERNEL(u##bits##_land, word, (a && b))      \
	KERNEL(u##bits##_lxor, word, !a != !b)      \
	KERNEL(u##bits##_bor, word, a | b)          \
	KERNEL(u##bits##_band, word, (a & b))       \
	KERNEL(u##bits##_bxor, word, a ^ b)

#define IS_TRUE(fmt, x) (fmt##_rank(x) != 0)
#define FROM_BOOL(fmt, truth) ((truth) ? fmt##_bits(1) : 0)

#define LESS(fmt, x, y) (fmt##_rank(x) < fmt##_rank(y))
#define UNLESS_NAN(fmt, bits) (fmt##_is_nan(a) || fmt##_is_nan(b) ? fmt##_bits(NAN) : (bits))

/* A tie merges both operands.  Only zeros can then differ: | prefers -0, and & prefers +0. */
#define LEAST(fmt) ((LESS(fmt, a, b) ? a : b) | (LESS(fmt, b, a) ? b : a))
#define GREATEST(fmt) ((LESS(fmt, b, a) ? a : b) & (LESS(fmt, a, b) ? b : a))

#define REAL_KERNELS(fmt, word, used)                                                \
	KERNEL(fmt##_min, word, UNLESS_NAN(fmt, LEAST(fmt) & (used)))                \
	KERNEL(fmt##_max, word, UNLESS_NAN(fmt, GREATEST(fmt) & (used)))             \
	KERNEL(fmt##_sum, word, fmt##_bits(fmt##_value(a) + fmt##_value(b)))         \
	KERNEL(fmt##_prod, word, fmt##_bits(fmt##_value(a) * fmt##_value(b)))        \
	KERNEL(fmt##_lor, word, FROM_BOOL(fmt, IS_TRUE(fmt, a) || IS_TRUE(fmt, b)))  \
	KERNEL(fmt##_land, word, FROM_BOOL(fmt, IS_TRUE(fmt, a) && IS_TRUE(fmt, b))) \
	KERNEL(fmt##_lxor, word, FROM_BOOL(fmt, IS_TRUE(fmt, a) != IS_TRUE(fmt, b)))

#define COMPLEX_LOGIC(name, fmt, word, op)                                             \
	static void name(void *out, const void *left, const void *right, size_t len)   \
	{                                                                              \
		AS_ARRAYS_OF(word);                                                    \
		VECTORISE                                                              \
		for (size_t i = 0; i < count / 2; i++) {                               \
			word a = l[2 * i] | l[2 * i + 1], b = r[2 * i] | r[2 * i + 1]; \
			o[2 * i] = FROM_BOOL(fmt, IS_TRUE(fmt, a) op IS_TRUE(fmt, b)); \
			o[2 * i + 1] = 0;                                              \
		}                                                                      \
	}

/* Complex products are made in blocks of this many words, which stay in the nearest cache. */
#define BLOCK 128

/*
 * C's product is the textbook one unless that gives NaN, when it looks for lost infinities.  The
 * search does not vectorise, so it is a later pass, over a block that needs it, and out is written
 * last.  Multiplying and adding are separate loops because GCC 12 fuses them in one, whatever
 * -ffp-contract says, and a fused result has other bits.
 */
#define COMPLEX_PROD(name, fmt, real, word)                                             \
	static void name##_careful(real *product, const void *left, const void *right)  \
	{                                                                               \
		real complex x, y;                                                      \
		memcpy(&x, left, sizeof(x));                                            \
		memcpy(&y, right, sizeof(y));                                           \
		x *= y;                                                                 \
		memcpy(product, &x, sizeof(x));                                         \
	}                                                                               \
	static void name(void *out, const void *left, const void *right, size_t len)    \
	{                                                                               \
		AS_ARRAYS_OF(word);                                                     \
		real p[BLOCK], q[BLOCK];                                                \
		for (size_t n; count; count -= n, o += n, l += n, r += n) {             \
			int nans = 0;                                                   \
			n = count < BLOCK ? count : BLOCK;                              \
			for (size_t i = 0; i < n; i += 2) {                             \
				real a = fmt##_value(l[i]), ai = fmt##_value(l[i + 1]); \
				real b = fmt##_value(r[i]), bi = fmt##_value(r[i + 1]); \
				p[i] = a * b;                                           \
				p[i + 1] = a * bi;                                      \
				q[i] = -ai * bi;                                        \
				q[i + 1] = ai * b;                                      \
			}                                                               \
			for (size_t i = 0; i < n; i++) {                                \
				p[i] += q[i];                                           \
				nans += isnan(p[i]) != 0;                               \
			}                                                               \
			for (size_t i = 0; nans && i < n; i += 2)                       \
				if (isnan(p[i]))                                        \
					name##_careful(p + i, l + i, r + i);            \
			for (size_t i = 0; i < n; i++)                                  \
				o[i] = fmt##_bits(p[i]);                                \
		}                                                                       \
	}

#define COMPLEX_KERNELS(fmt, real, word)             \
	COMPLEX_PROD(c##fmt##_prod, fmt, real, word) \
	COMPLEX_LOGIC(c##fmt##_lor, fmt, word, ||)   \
	COMPLEX_LOGIC(c##fmt##_land, fmt, word, &&)  \
	COMPLEX_LOGIC(c##fmt##_lxor, fmt, word, !=)

INTEGER_KERNELS(8, int8_t, uint8_t)
INTEGER_KERNELS(16, int16_t, uint16_t)
INTEGER_KERNELS(32, int32_t, uint32_t)
INTEGER_KERNELS(64, int64_t, uint64_t)
INTEGER_KERNELS(128, __int128_t, __uint128_t)

REAL_KERNELS(f16, uint16_t, UINT16_MAX)
REAL_KERNELS(bf16, uint16_t, UINT16_MAX)
REAL_KERNELS(f32, uint32_t, UINT32_MAX)
REAL_KERNELS(f64, uint64_t, UINT64_MAX)
REAL_KERNELS(ldbl, __uint128_t, LDBL_USED)

COMPLEX_KERNELS(f32, float, uint32_t)
COMPLEX_KERNELS(f64, double, uint64_t)
COMPLEX_KERNELS(ldbl, long double, __uint128_t)

#ifdef __F16C__
/* Compilers do not find the float16 conversion instructions by themselves. */
#define F16C_KERNEL(name, op)                                                               \
	static void name##_f16c(void *out, const void *left, const void *right, size_t len) \
	{                                                                                   \
		AS_ARRAYS_OF(__m128i);                                                      \
		for (size_t i = 0; i < count; i++) {                                        \
			__m256 v = _mm256_cvtph_ps(l[i]) op _mm256_cvtph_ps(r[i]);          \
			__m256 is_nan = _mm256_cmp_ps(v, v, _CMP_UNORD_Q);                  \
			v = _mm256_blendv_ps(v, _mm256_set1_ps(NAN), is_nan);               \
			o[i] = _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT);               \
		}                                                                           \
		name(o + count, l + count, r + count, len % sizeof(*o));                    \
	}

F16C_KERNEL(f16_sum, +)
F16C_KERNEL(f16_prod, *)
#define F16_FASTEST(name) name##_f16c
#else
#define F16_FASTEST(name) name
#endif

/* NOLINTEND(bugprone-macro-parentheses) */

#define ORDER(t) [FI_MIN] = t##_min, [FI_MAX] = t##_max
#define ARITHMETIC(sum, prod) [FI_SUM] = (sum), [FI_PROD] = (prod)
#define LOGIC(t) [FI_LOR] = t##_lor, [FI_LAND] = t##_land, [FI_LXOR] = t##_lxor
#define BITWISE(t) [FI_BOR] = t##_bor, [FI_BAND] = t##_band, [FI_BXOR] = t##_bxor

#define INTEGER_OPS(order, t) ORDER(order), ARITHMETIC(t##_sum, t##_prod), LOGIC(t), BITWISE(t)
#define REAL_OPS(t) ORDER(t), ARITHMETIC(t##_sum, t##_prod), LOGIC(t)
#define COMPLEX_OPS(t) ARITHMETIC(t##_sum, c##t##_prod), LOGIC(c##t)

/* A second step, so that the argument is expanded first. */
#define PASTE(a, b) a##b
#define QUOTE(a) #a
#define TABLE_OF(isa) PASTE(sched_reduce_, isa)
#define NAME_OF(isa) QUOTE(isa)

const struct sched_reduce_table TABLE_OF(REDUCE_ISA) = {
	.name = NAME_OF(REDUCE_ISA),
	.kernel = {
		[FI_INT8] = { INTEGER_OPS(s8, u8) },
		[FI_UINT8] = { INTEGER_OPS(u8, u8) },
		[FI_INT16] = { INTEGER_OPS(s16, u16) },
		[FI_UINT16] = { INTEGER_OPS(u16, u16) },
		[FI_INT32] = { INTEGER_OPS(s32, u32) },
		[FI_UINT32] = { INTEGER_OPS(u32, u32) },
		[FI_INT64] = { INTEGER_OPS(s64, u64) },
		[FI_UINT64] = { INTEGER_OPS(u64, u64) },
		[FI_INT128] = { INTEGER_OPS(s128, u128) },
		[FI_UINT128] = { INTEGER_OPS(u128, u128) },
		[FI_SCHED_FLOAT16] = { ORDER(f16), LOGIC(f16),
				       ARITHMETIC(F16_FASTEST(f16_sum), F16_FASTEST(f16_prod)) },
		[FI_SCHED_BFLOAT16] = { REAL_OPS(bf16) },
		[FI_FLOAT] = { REAL_OPS(f32) },
		[FI_DOUBLE] = { REAL_OPS(f64) },
		[FI_LONG_DOUBLE] = { REAL_OPS(ldbl) },
		[FI_FLOAT_COMPLEX] = { COMPLEX_OPS(f32) },
		[FI_DOUBLE_COMPLEX] = { COMPLEX_OPS(f64) },
		[FI_LONG_DOUBLE_COMPLEX] = { COMPLEX_OPS(ldbl) },
	},
};
