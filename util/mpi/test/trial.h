/* One collective with random arguments, whose result is compared with the MPI library's. */
#ifndef MPI_TEST_TRIAL_H
#define MPI_TEST_TRIAL_H

#include "invoke.h"
#include "types.h"

/* A buffer and the margins around it. */
struct arena {
	char *memory;
	char *expected;
	size_t bytes;
	/* The part whose contents MPI leaves undefined. */
	size_t open_from;
	size_t open_bytes;
};

/* What is NULL or 0 here is chosen at random. */
struct wishes {
	const struct collective *collective;
	const struct predefined_type *type;
	const struct predefined_op *op;
	unsigned int most_units; /* in a block */
};

struct trial {
	uint64_t seed;
	uint64_t shared; /* random state that every rank draws from alike */
	uint64_t own;
	int rank;
	int size;
	struct wishes chosen;
	bool layouts; /* blocks are in fours, each rank with its own layout of chosen.type */
	bool commutes;
	unsigned int layout; /* of a reduction */
	bool in_place;
	struct arena send;
	struct arena recv;
	struct call reference;
	struct call tested; /* the same, with handles of its own and nonsense where MPI allows it */
};

/* Local.  Every rank of the communicator gives the same seed and wishes. */
struct trial *trial_create(MPI_Comm comm, uint64_t seed, struct wishes wishes);
void trial_free(struct trial *trial);

/* Collective: puts new data in the buffers, and has the library work out the result. */
void trial_refill(struct trial *trial);

/* Starts the call, or makes a persistent request.  Then it may free the call's types and op. */
void trial_begin(struct trial *trial, enum form form, MPI_Request *request);

void trial_check(struct trial *trial);

/* All of the above, repeated if it is small or persistent.  It frees the trial. */
void trial_run(struct trial *trial, enum form form);

/* These two are in arguments.c. */
void trial_choose_arguments(struct trial *trial, MPI_Comm comm);
void call_free_handles(struct call *call);

#define MARGIN LAYOUT_REACH

#endif
