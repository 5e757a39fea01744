/*
 * A checked allreduce in which each member depends directly on every other.
 * All send to all, and then each passes its sum on to the next.  Between runs
 * its buffers are behind a fence.
 */
#ifndef TEST_MESH_H
#define TEST_MESH_H

#include "fence.h"

#define MESH_EVERYONE (~0U)

struct mesh {
	struct test_sched *sched;
	struct fence *fence;
	unsigned int members; /* a bit for each rank */
	size_t count;
	uint64_t round;
};

/* For count 64-bit elements, with those set-up flags.  Only members call it. */
struct mesh *mesh_open(struct test *t, unsigned int members, size_t count, uint64_t flags);

/* The round decides the data and the tags. */
void mesh_start(struct mesh *mesh, uint64_t round);

/* Returns the run's positive error, or checks its result and returns 0. */
int mesh_wait(struct mesh *mesh);

/* A new mesh, and one run of it that must succeed. */
void mesh_check(struct test *t, unsigned int members, size_t count, uint64_t round);

#endif /* TEST_MESH_H */
