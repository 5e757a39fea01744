#include "sample.h"

#define ROUND_SPACING 1000003.0

void sample_fill(const struct launch_job *job, double *in, double *out, size_t count,
		 unsigned int round)
{
	double first = launch_rank(job) + round * ROUND_SPACING;

	for (size_t i = 0; i < count; i++) {
		in[i] = first + (double)i;
		out[i] = -1;
	}
}

double sample_sum(const struct launch_job *job, double mine)
{
	double size = launch_size(job);

	return size * (mine - launch_rank(job)) + size * (size - 1) / 2;
}

void sample_check(const struct launch_job *job, const double *in, const double *out, size_t count)
{
	double size = launch_size(job);
	double offset = sample_sum(job, 0);

	for (size_t i = 0; i < count; i++) {
		if (out[i] != size * in[i] + offset) {
			launch_warn(job, "wrong result: element %zu of %zu is %.17g, not %.17g", i,
				    count, out[i], sample_sum(job, in[i]));
			launch_abort(job);
		}
	}
}
