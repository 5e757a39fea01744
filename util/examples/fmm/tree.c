#include <math.h>
#include <stdlib.h>

#include "fmm.h"

struct position {
	int x, y;
};

static struct position position_of(unsigned int box)
{
	struct position at = { 0, 0 };

	for (int bit = 0; bit < MAX_LEVEL; bit++) {
		at.x |= (box >> 2 * bit & 1) << bit;
		at.y |= (box >> (2 * bit + 1) & 1) << bit;
	}
	return at;
}

static unsigned int box_at(int x, int y)
{
	unsigned int box = 0;

	for (int bit = 0; bit < MAX_LEVEL; bit++)
		box |= (x >> bit & 1) << 2 * bit | (y >> bit & 1) << (2 * bit + 1);
	return box;
}

static bool is_expansion(enum kind kind)
{
	return kind == MULTIPOLE || kind == FAR || kind == LOCAL;
}

unsigned int first_level(const struct tree *tree, enum kind kind)
{
	return is_expansion(kind) ? TOP_LEVEL : tree->depth;
}

/* Each rank has a run of whole batches at each level, or none where there are too few. */
int owner_of(const struct tree *tree, struct item item)
{
	return item.box / BATCH * launch_size(tree->job) / (boxes_at(item.level) / BATCH);
}

double complex centre_of(struct item item)
{
	struct position at = position_of(item.box);

	return (at.x + 0.5 + (at.y + 0.5) * I) / (1 << item.level);
}

unsigned int leaf_at(const struct tree *tree, double complex z)
{
	return box_at(creal(z) * (1 << tree->depth), cimag(z) * (1 << tree->depth));
}

/* The children of the parent's neighbours that touch the box (itself too), or those that do not. */
static int boxes_around(struct item item, enum kind kind, bool touching, struct item *found)
{
	struct position at = position_of(item.box);
	int side = 1 << item.level, count = 0;

	for (int y = (at.y & ~1) - 2; y < (at.y & ~1) + 4; y++) {
		for (int x = (at.x & ~1) - 2; x < (at.x & ~1) + 4; x++) {
			if (x >= 0 && y >= 0 && x < side && y < side &&
			    touching == (abs(x - at.x) <= 1 && abs(y - at.y) <= 1))
				found[count++] = (struct item){ kind, item.level, box_at(x, y) };
		}
	}
	return count;
}

int inputs_of(const struct tree *tree, struct item item, struct item inputs[MAX_INPUTS])
{
	switch (item.kind) {
	case PARTICLES:
		return boxes_around(item, MOVED, true, inputs);
	case MULTIPOLE:
		if (item.level == tree->depth) {
			inputs[0] = (struct item){ PARTICLES, item.level, item.box };
			return 1;
		}
		for (unsigned int i = 0; i < 4; i++)
			inputs[i] = (struct item){ MULTIPOLE, item.level + 1, 4 * item.box + i };
		return 4;
	case FAR:
		return boxes_around(item, MULTIPOLE, false, inputs);
	case LOCAL:
		inputs[0] = (struct item){ FAR, item.level, item.box };
		inputs[1] = (struct item){ LOCAL, item.level - 1, item.box / 4 };
		return item.level == TOP_LEVEL ? 1 : 2;
	case NEAR:
		return boxes_around(item, PARTICLES, true, inputs);
	case FIELD:
		inputs[0] = (struct item){ NEAR, item.level, item.box };
		inputs[1] = (struct item){ LOCAL, item.level, item.box };
		return 2;
	default:
		return 0;
	}
}

void tree_init(struct tree *tree, struct launch_job *job, unsigned int depth, unsigned int terms,
	       size_t particles)
{
	*tree = (struct tree){ .job = job, .depth = depth, .terms = terms };
	/* Speeds grow with the root of the count.  A typical step is a tenth of a leaf. */
	tree->time_step = 1 / sqrt(particles) / (1 << depth);
	/* The flow of vortices keeps an even spread even. */
	tree->leaf_capacity = 2 * particles / boxes_at(depth) + 32;

	for (enum kind kind = 0; kind < KINDS; kind++) {
		size_t element = kind < NEAR ? sizeof(struct particle) : sizeof(struct field);
		size_t len = is_expansion(kind) ? (terms + 1) * sizeof(double complex) :
						  tree->leaf_capacity * element;

		/* Every box has an address, but only those that this rank touches take memory. */
		tree->value_size[kind] = sizeof(struct value) + len;
		for (unsigned int level = first_level(tree, kind); level <= depth; level++)
			tree->values[kind][level] =
				launch_calloc(job, boxes_at(level), tree->value_size[kind]);
	}

	for (int n = 0; n < 2 * MAX_TERMS; n++) {
		tree->binomial[n][0] = 1;
		for (int k = 1; n && k <= MAX_TERMS; k++)
			tree->binomial[n][k] =
				tree->binomial[n - 1][k - 1] + tree->binomial[n - 1][k];
	}
}

void tree_free(struct tree *tree)
{
	for (enum kind kind = 0; kind < KINDS; kind++)
		for (unsigned int level = 0; level <= MAX_LEVEL; level++)
			free(tree->values[kind][level]);
}
