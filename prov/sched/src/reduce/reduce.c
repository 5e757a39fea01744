/* Chooses among the compiled kernels at run time. */
#include <pthread.h>
#include <stdbool.h>

#ifdef HAVE_X86_KERNELS
#include <cpuid.h>
#endif

#include "reduce/isa.h"

const struct sched_reduce_table *sched_reduce_chosen = &sched_reduce_portable;

const uint8_t sched_reduce_sizes[SCHED_REDUCE_DATATYPES] = {
	[FI_INT8] = 1,
	[FI_UINT8] = 1,
	[FI_INT16] = 2,
	[FI_UINT16] = 2,
	[FI_INT32] = 4,
	[FI_UINT32] = 4,
	[FI_INT64] = 8,
	[FI_UINT64] = 8,
	[FI_INT128] = 16,
	[FI_UINT128] = 16,
	[FI_SCHED_FLOAT16] = 2,
	[FI_SCHED_BFLOAT16] = 2,
	[FI_FLOAT] = sizeof(float),
	[FI_DOUBLE] = sizeof(double),
	[FI_LONG_DOUBLE] = sizeof(long double),
	[FI_FLOAT_COMPLEX] = 2 * sizeof(float),
	[FI_DOUBLE_COMPLEX] = 2 * sizeof(double),
	[FI_LONG_DOUBLE_COMPLEX] = 2 * sizeof(long double),
};

#ifdef HAVE_X86_KERNELS
/* This mirrors AVX2_CFLAGS.  Not every compiler's builtin knows F16C. */
static bool has_avx2(void)
{
	unsigned int eax, ebx, ecx, edx;

	return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
	       (ecx & bit_F16C);
}

/*
 * These lower their clock for a millisecond or so after wide arithmetic.  That costs the program
 * around a reduction far more than the reduction gains: 15% with 256 bits, and 33% with 512.
 */
static bool slows_after_wide_vectors(void)
{
	return __builtin_cpu_is("skylake-avx512") || __builtin_cpu_is("cascadelake") ||
	       __builtin_cpu_is("cooperlake");
}
#endif

size_t sched_reduce_usable(const struct sched_reduce_table *tables[SCHED_REDUCE_MAX_ISAS])
{
	size_t count = 0;

	tables[count++] = &sched_reduce_portable;
#ifdef HAVE_X86_KERNELS
	if (has_avx2()) {
		bool slows = slows_after_wide_vectors();

		tables[count++] = slows ? &sched_reduce_avx2 : &sched_reduce_avx2_128;
		tables[count++] = slows ? &sched_reduce_avx2_128 : &sched_reduce_avx2;
	}
#endif
	return count;
}

static void choose_best(void)
{
	const struct sched_reduce_table *tables[SCHED_REDUCE_MAX_ISAS];

	sched_reduce_chosen = tables[sched_reduce_usable(tables) - 1];
}

const char *sched_reduce_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose_best);
	return sched_reduce_chosen->name;
}
