/* Inputs for an allreduce whose sums are exact, so that a result can be checked with ==. */
#ifndef SAMPLE_H
#define SAMPLE_H

#include "util/tools/launch/launch.h"

/*
 * Each element is the rank plus a number that all ranks share, and that differs
 * between elements and between rounds.  out is wiped, so that no old result stays.
 */
void sample_fill(const struct launch_job *job, double *in, double *out, size_t count,
		 unsigned int round);

/* The sum over all ranks of the element that is `mine` on this one. */
double sample_sum(const struct launch_job *job, double mine);

/* Aborts the job at the first wrong element. */
void sample_check(const struct launch_job *job, const double *in, const double *out, size_t count);

#endif /* SAMPLE_H */
