/*
 * A fast multipole solver for point vortices in the unit square: see fisched_tasks(3).
 * The method is from Greengard and Rokhlin, "A Fast Algorithm for Particle Simulations"; its
 * dataflow from Innerberger, Morgenstern, Beckmann and Kabadshow, "Adding Inter-node Communication
 * to a C++ Tasking Framework".
 *
 * Level l of the tree has 4^l boxes, in Morton order.  Expansions start at level 2.
 */
#ifndef FMM_H
#define FMM_H

#include <complex.h>

#include "util/tools/launch/launch_fabric.h"

#define TOP_LEVEL 2
#define MAX_LEVEL 8
#define MAX_TERMS 40
#define MAX_INPUTS 27

/* A task does a batch of boxes, and a message carries some of one batch. */
#define BATCH 16

/* What a time step computes for a box, in an order that puts each after its inputs. */
enum kind {
	MOVED,	   /* a leaf's particles, carried along by the field of the step before */
	PARTICLES, /* those that are in the leaf now */
	MULTIPOLE, /* up: the field of the box, far away */
	FAR,	   /* across: the field in the box of those that its parent was too near to */
	LOCAL,	   /* down: the field in the box of all but its neighbours */
	NEAR,	   /* the field of a leaf and its neighbours, at its particles */
	FIELD,	   /* the whole field, at a leaf's particles */
	KINDS,
};

struct item {
	enum kind kind;
	unsigned int level;
	unsigned int box;
};

/* The value of an item: len bytes of particles, fields or coefficients. */
struct value {
	size_t len;
	_Alignas(double complex) char bytes[];
};

struct particle {
	double complex z;
	double charge;
};

struct field {
	double complex gradient; /* the derivative of the sum of charge * log(z - source) */
	double potential;	 /* the real part of that sum */
};

struct tree {
	struct launch_job *job;
	unsigned int depth; /* the level of the leaves */
	unsigned int terms;
	double time_step;
	size_t leaf_capacity;
	size_t value_size[KINDS]; /* at most, with its length */
	char *values[KINDS][MAX_LEVEL + 1];
	double binomial[2 * MAX_TERMS][MAX_TERMS + 1];
};

/* tree.c: boxes, their owners, and what each item is computed from */

void tree_init(struct tree *tree, struct launch_job *job, unsigned int depth, unsigned int terms,
	       size_t particles);
void tree_free(struct tree *tree);

static inline unsigned int boxes_at(unsigned int level)
{
	return 1U << 2 * level;
}

static inline struct value *value_of(const struct tree *tree, struct item item)
{
	return (void *)(tree->values[item.kind][item.level] +
			item.box * tree->value_size[item.kind]);
}

unsigned int first_level(const struct tree *tree, enum kind kind);
int owner_of(const struct tree *tree, struct item item);
double complex centre_of(struct item item);
unsigned int leaf_at(const struct tree *tree, double complex z);

/* Returns how many items of this time step the item is computed from. */
int inputs_of(const struct tree *tree, struct item item, struct item inputs[MAX_INPUTS]);

/* kernels.c: the mathematics.  These return 0, or -FI_ENOSPC if a leaf overflows. */

int place_particle(const struct tree *tree, unsigned int leaf, struct particle particle);
int compute(const struct tree *tree, struct item item);

/* flow.c: the items of some kinds, as a schedule of tasks and messages */

struct flow_counts {
	size_t tasks;
	size_t messages; /* sent */
	size_t boxes;	 /* in them */
};

struct flow *flow_open(struct launch_fabric *fab, const struct tree *tree, enum kind first,
		       enum kind last);
void flow_run(struct flow *flow, unsigned int step, int threads);
struct flow_counts flow_counts(const struct flow *flow);
void flow_close(struct flow *flow);

/* direct.c: the check */

/* Collective: the largest error of any particle, over the mean size of what is computed. */
struct errors {
	double potential;
	double gradient;
};

struct errors compare_with_direct_sum(const struct tree *tree, size_t particles);

#endif /* FMM_H */
