/*
 * About a centre c, a multipole is a[0] log(z - c) + sum of a[k] / (z - c)^k, and a local
 * expansion is the sum of b[k] (z - c)^k.  Each item adds up its inputs in a fixed order, so its
 * bits do not depend on ranks, threads or timing.
 */
#include <math.h>
#include <string.h>

#include "fmm.h"

static void *data_of(const struct tree *tree, struct item item)
{
	return value_of(tree, item)->bytes;
}

static const struct particle *particles_of(const struct tree *tree, enum kind kind,
					   unsigned int leaf, size_t *count)
{
	const struct value *value = value_of(tree, (struct item){ kind, tree->depth, leaf });

	*count = value->len / sizeof(struct particle);
	return (const void *)value->bytes;
}

int place_particle(const struct tree *tree, unsigned int leaf, struct particle particle)
{
	struct value *value = value_of(tree, (struct item){ PARTICLES, tree->depth, leaf });

	if (value->len == tree->leaf_capacity * sizeof(particle)) {
		launch_warn(tree->job, "leaf %u has more than %zu particles", leaf,
			    tree->leaf_capacity);
		return -FI_ENOSPC;
	}
	memcpy(value->bytes + value->len, &particle, sizeof(particle));
	value->len += sizeof(particle);
	return 0;
}

static bool is_inside(double complex z)
{
	return creal(z) >= 0 && creal(z) < 1 && cimag(z) >= 0 && cimag(z) < 1;
}

/*
 * The stream function is the potential times a factor that is 0 on the walls, so the flow neither
 * crosses them nor packs particles together.  Close pairs are slowed, so as not to skip a leaf.
 */
static double complex displacement(const struct tree *tree, double complex z, struct field field)
{
	double x = creal(z), y = cimag(z), across = x * (1 - x), up = y * (1 - y);
	double complex slope = across * up * conj(field.gradient) +
			       field.potential * ((1 - 2 * x) * up + (1 - 2 * y) * across * I);
	double complex step = I * slope * tree->time_step;

	return step / fmax(1, cabs(step) * (2 << tree->depth));
}

static void move(const struct tree *tree, struct item leaf, struct value *out)
{
	const struct field *fields = data_of(tree, (struct item){ FIELD, leaf.level, leaf.box });
	struct particle *moved = (void *)out->bytes;
	size_t count;
	const struct particle *particles = particles_of(tree, PARTICLES, leaf.box, &count);

	for (size_t i = 0; i < count; i++) {
		double complex to = particles[i].z + displacement(tree, particles[i].z, fields[i]);

		moved[i] = particles[i];
		if (is_inside(to))
			moved[i].z = to;
	}
	out->len = count * sizeof(*moved);
}

static int take_arrivals(const struct tree *tree, struct item leaf, struct item from)
{
	size_t count;
	const struct particle *particles = particles_of(tree, MOVED, from.box, &count);
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++)
		if (leaf_at(tree, particles[i].z) == leaf.box)
			ret = place_particle(tree, leaf.box, particles[i]);
	return ret;
}

static void particles_to_multipole(const struct tree *tree, struct item leaf, double complex *a)
{
	double complex centre = centre_of(leaf);
	size_t count;
	const struct particle *particles = particles_of(tree, PARTICLES, leaf.box, &count);

	for (size_t i = 0; i < count; i++) {
		double complex power = particles[i].charge;

		a[0] += power;
		for (unsigned int k = 1; k <= tree->terms; k++) {
			power *= particles[i].z - centre;
			a[k] -= power / k;
		}
	}
}

/* In each of the three translations, d leads from the new centre to the old one. */
static void multipole_to_multipole(const struct tree *tree, const double complex *a,
				   double complex d, double complex *b)
{
	double complex power[MAX_TERMS + 1] = { 1 };

	b[0] += a[0];
	for (unsigned int l = 1; l <= tree->terms; l++) {
		power[l] = power[l - 1] * d;
		b[l] -= a[0] * power[l] / l;
		for (unsigned int k = 1; k <= l; k++)
			b[l] += a[k] * power[l - k] * tree->binomial[l - 1][k - 1];
	}
}

static void multipole_to_local(const struct tree *tree, const double complex *a, double complex d,
			       double complex *b)
{
	double complex scaled[MAX_TERMS + 1], inverse = 1 / d, power = 1;

	b[0] += a[0] * log(cabs(d));
	for (unsigned int k = 1; k <= tree->terms; k++) {
		power *= -inverse;
		scaled[k] = a[k] * power;
		b[0] += scaled[k];
	}
	power = 1;
	for (unsigned int l = 1; l <= tree->terms; l++) {
		double complex sum = -a[0] / l;

		for (unsigned int k = 1; k <= tree->terms; k++)
			sum += scaled[k] * tree->binomial[l + k - 1][l];
		power *= inverse;
		b[l] += sum * power;
	}
}

static void local_to_local(const struct tree *tree, const double complex *a, double complex d,
			   double complex *b)
{
	double complex shifted[MAX_TERMS + 1];

	memcpy(shifted, a, (tree->terms + 1) * sizeof(*a));
	for (unsigned int l = 0; l <= tree->terms; l++) {
		for (unsigned int k = tree->terms; k > l; k--)
			shifted[k - 1] -= d * shifted[k];
		b[l] += shifted[l];
	}
}

static void add_expansion(const struct tree *tree, struct item to, struct item from)
{
	double complex d = centre_of(from) - centre_of(to);

	if (from.kind == PARTICLES)
		particles_to_multipole(tree, to, data_of(tree, to));
	else if (to.kind == MULTIPOLE)
		multipole_to_multipole(tree, data_of(tree, from), d, data_of(tree, to));
	else if (to.kind == FAR)
		multipole_to_local(tree, data_of(tree, from), d, data_of(tree, to));
	else
		local_to_local(tree, data_of(tree, from), d, data_of(tree, to));
}

static void add_particles(const struct tree *tree, unsigned int leaf, const struct particle *target,
			  struct field *field)
{
	size_t count;
	const struct particle *sources = particles_of(tree, PARTICLES, leaf, &count);

	for (size_t i = 0; i < count; i++) {
		double complex d = target->z - sources[i].z;
		double square = creal(d) * creal(d) + cimag(d) * cimag(d);

		if (&sources[i] == target)
			continue;
		field->potential += sources[i].charge * log(square) / 2;
		field->gradient += sources[i].charge / square * conj(d);
	}
}

static void add_local(const struct tree *tree, const double complex *b, double complex d,
		      struct field *field)
{
	double complex sum = 0, derivative = 0;

	for (int k = tree->terms; k >= 0; k--) {
		derivative = derivative * d + sum;
		sum = sum * d + b[k];
	}
	field->potential += creal(sum);
	field->gradient += derivative;
}

static void add_field(const struct tree *tree, struct item leaf, struct item from)
{
	struct field *fields = data_of(tree, leaf);
	double complex centre = centre_of(leaf);
	size_t count;
	const struct particle *targets = particles_of(tree, PARTICLES, leaf.box, &count);

	for (size_t i = 0; i < count; i++) {
		if (from.kind == PARTICLES)
			add_particles(tree, from.box, &targets[i], &fields[i]);
		else if (from.kind == LOCAL)
			add_local(tree, data_of(tree, from), targets[i].z - centre, &fields[i]);
		else
			fields[i] = ((const struct field *)data_of(tree, from))[i];
	}
	value_of(tree, leaf)->len = count * sizeof(*fields);
}

int compute(const struct tree *tree, struct item item)
{
	struct value *out = value_of(tree, item);
	struct item inputs[MAX_INPUTS];
	int count = inputs_of(tree, item, inputs), ret = 0;

	memset(out, 0, sizeof(*out) + out->len);
	if (item.kind == MOVED)
		move(tree, item, out);
	for (int i = 0; !ret && i < count; i++) {
		if (item.kind == PARTICLES) {
			ret = take_arrivals(tree, item, inputs[i]);
		} else if (item.kind == NEAR || item.kind == FIELD) {
			add_field(tree, item, inputs[i]);
		} else {
			add_expansion(tree, item, inputs[i]);
			out->len = (tree->terms + 1) * sizeof(double complex);
		}
	}
	return ret;
}
