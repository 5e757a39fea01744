/* The sum over all pairs, which shares no arithmetic with the solver. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fmm.h"

struct totals {
	struct errors worst;
	struct errors size;
};

/* Copies the values of this rank's leaves side by side, if there is room, and returns the bytes. */
static size_t join_leaves(const struct tree *tree, enum kind kind, void *to)
{
	size_t len = 0;

	for (unsigned int box = 0; box < boxes_at(tree->depth); box++) {
		struct item leaf = { kind, tree->depth, box };
		const struct value *value = value_of(tree, leaf);

		if (owner_of(tree, leaf) != launch_rank(tree->job))
			continue;
		if (to)
			memcpy((char *)to + len, value->bytes, value->len);
		len += value->len;
	}
	return len;
}

/* Returns the particles of all ranks, of which ours start at *first. */
static struct particle *gather_particles(const struct tree *tree, size_t expected, size_t *first)
{
	struct launch_job *job = tree->job;
	size_t ranks = launch_size(job), most = 1, total = 0;
	size_t count = join_leaves(tree, PARTICLES, NULL) / sizeof(struct particle);
	size_t *counts = launch_calloc(job, ranks, sizeof(*counts));
	struct particle *ours, *all;

	launch_allgather(job, &count, counts, sizeof(count));
	for (size_t i = 0; i < ranks; i++)
		most = counts[i] > most ? counts[i] : most;
	ours = launch_calloc(job, most, sizeof(*ours));
	all = launch_calloc(job, ranks * most, sizeof(*all));
	join_leaves(tree, PARTICLES, ours);
	launch_allgather(job, ours, all, most * sizeof(*ours));

	for (size_t i = 0; i < ranks; total += counts[i++]) {
		if (i == (size_t)launch_rank(job))
			*first = total;
		memmove(all + total, all + i * most, counts[i] * sizeof(*all));
	}
	if (total != expected) {
		launch_warn(job, "%zu particles have become %zu", expected, total);
		launch_abort(job);
	}
	free(ours);
	free(counts);
	return all;
}

static struct field direct_sum(const struct particle *all, size_t count, size_t target)
{
	double potential = 0, x = 0, y = 0;

	for (size_t i = 0; i < count; i++) {
		double dx = creal(all[target].z) - creal(all[i].z);
		double dy = cimag(all[target].z) - cimag(all[i].z);
		double square = dx * dx + dy * dy;

		if (i != target) {
			double strength = all[i].charge / square;

			potential += all[i].charge * log(square);
			x += strength * dx;
			y += strength * dy;
		}
	}
	return (struct field){ .gradient = x - y * I, .potential = potential / 2 };
}

/* Unlike fmax, this keeps a NaN. */
static double worse(double a, double b)
{
	return isnan(a) || a > b ? a : b;
}

static void add_totals(struct totals *sum, const struct totals *part)
{
	sum->worst.potential = worse(sum->worst.potential, part->worst.potential);
	sum->worst.gradient = worse(sum->worst.gradient, part->worst.gradient);
	sum->size.potential += part->size.potential;
	sum->size.gradient += part->size.gradient;
}

struct errors compare_with_direct_sum(const struct tree *tree, size_t particles)
{
	struct launch_job *job = tree->job;
	size_t first = 0, count = join_leaves(tree, PARTICLES, NULL) / sizeof(struct particle);
	struct particle *all = gather_particles(tree, particles, &first);
	struct field *fields = launch_calloc(job, count + 1, sizeof(*fields));
	struct totals *each = launch_calloc(job, launch_size(job), sizeof(*each));
	struct totals ours = { 0 }, sum = { 0 };

	join_leaves(tree, FIELD, fields);
	for (size_t i = 0; i < count; i++) {
		struct field want = direct_sum(all, particles, first + i);
		struct totals one = { .worst = { fabs(fields[i].potential - want.potential),
						 cabs(fields[i].gradient - want.gradient) },
				      .size = { fabs(want.potential), cabs(want.gradient) } };

		add_totals(&ours, &one);
	}
	launch_allgather(job, &ours, each, sizeof(ours));
	for (int i = 0; i < launch_size(job); i++)
		add_totals(&sum, &each[i]);

	free(each);
	free(fields);
	free(all);
	return (struct errors){ sum.worst.potential * particles / sum.size.potential,
				sum.worst.gradient * particles / sum.size.gradient };
}
