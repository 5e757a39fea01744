/* The floating-point mode of a caller, for work that another thread may do in its place. */
#ifndef SCHED_FP_MODE_H
#define SCHED_FP_MODE_H

#include <fenv.h>
#include <stdbool.h>
#include <string.h>

#include "base/compiler.h"

#ifdef __x86_64__
/* The low bits of MXCSR are the exceptions that have happened, which are no part of the mode. */
#define SCHED_MXCSR_FLAGS 0x3fU

/* fegetmode, without the call. */
static inline void sched_femode_get(femode_t *mode)
{
	__asm__ volatile("fnstcw %0\n\tstmxcsr %1"
			 : "=m"(mode->__control_word), "=m"(mode->__mxcsr));
}

static inline bool sched_femodes_differ(const femode_t *a, const femode_t *b)
{
	return a->__control_word != b->__control_word ||
	       (a->__mxcsr ^ b->__mxcsr) & ~SCHED_MXCSR_FLAGS;
}
#else
static inline void sched_femode_get(femode_t *mode)
{
	memset(mode, 0, sizeof(*mode));
	fegetmode(mode);
}

static inline bool sched_femodes_differ(const femode_t *a, const femode_t *b)
{
	return memcmp(a, b, sizeof(*a)) != 0;
}
#endif

struct sched_fp_mode {
	femode_t bits;
	bool is_saved; /* until then, its thread holds the lock and does all the work itself */
};

static inline void sched_fp_mode_save(struct sched_fp_mode *mode)
{
	sched_femode_get(&mode->bits);
	mode->is_saved = true;
}

static inline bool sched_fp_mode_is_foreign(const struct sched_fp_mode *mode)
{
	femode_t own;

	if (!mode->is_saved)
		return false;
	sched_femode_get(&own);
	return sched_unlikely(sched_femodes_differ(&mode->bits, &own));
}

/* Switches this thread to the mode, until fesetenv(own). */
static inline void sched_fp_mode_enter(const struct sched_fp_mode *mode, fenv_t *own)
{
	/* This clears the exceptions too: on x87, an old one would trap once it is unmasked. */
	feholdexcept(own);
	fesetmode(&mode->bits);
}

#endif
