/* The instruction sets that kernels.c is compiled for. */
#ifndef SCHED_REDUCE_ISA_H
#define SCHED_REDUCE_ISA_H

#include "reduce/reduce.h"

#define SCHED_REDUCE_MAX_ISAS 3

extern const struct sched_reduce_table sched_reduce_portable;
extern const struct sched_reduce_table sched_reduce_avx2;
extern const struct sched_reduce_table sched_reduce_avx2_128; /* on half of each register */

/* Lists the tables that this processor can run, the best last, and returns how many. */
size_t sched_reduce_usable(const struct sched_reduce_table *tables[SCHED_REDUCE_MAX_ISAS]);

#endif
