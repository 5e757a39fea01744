/* Any collective call as data, to be made in any of its forms. */
#ifndef MPI_TEST_INVOKE_H
#define MPI_TEST_INVOKE_H

#include "test.h"

/* The most blocks in a buffer. */
#define MAX_PEERS (2 * MAX_RANKS)

enum form {
	BLOCKING,
	NONBLOCKING,
	PERSISTENT,
	NUM_FORMS,
	REFERENCE = NUM_FORMS, /* the MPI library's blocking call */
};

enum blocks {
	NO_BLOCK,
	ONE_BLOCK,
	ADJOINING, /* one for each peer */
	PLACED,	   /* with displacements */
	TYPED,	   /* and types */
};

enum traits {
	ROOT_SENDS = 1 << 0,
	ROOT_RECEIVES = 1 << 1,
	REDUCES = 1 << 2,
	NEIGHBORS = 1 << 3,
	/* What the length of a block depends on. */
	BY_SENDER = 1 << 4,
	BY_RECEIVER = 1 << 5,
	BY_PAIR = BY_SENDER | BY_RECEIVER,
	EXCLUSIVE = 1 << 6, /* rank 0 gets no result */
};

struct side {
	void *buf;
	int count;
	MPI_Datatype type;
	int counts[MAX_PEERS];
	int displs[MAX_PEERS];
	MPI_Datatype types[MAX_PEERS];
	/* The same numbers, which invoke fills in for the calls that take wider ones. */
	MPI_Count counts_c[MAX_PEERS];
	MPI_Aint displs_c[MAX_PEERS];
};

/* A broadcast uses `recv` alone.  A reduction takes its count and type from there. */
struct call {
	const struct collective *collective;
	struct side send;
	struct side recv;
	MPI_Op op;
	int root;
	MPI_Comm comm;
	bool large; /* by the large-count function, if this MPI has those */
};

struct collective {
	const char *name;
	int (*invoke)(const struct call *call, enum form form, MPI_Request *request);
	enum blocks send;
	enum blocks recv;
	unsigned int traits;
};

#define NUM_COLLECTIVES 22
/* The last five are the neighbourhood collectives. */
#define NUM_DENSE_COLLECTIVES 17
extern const struct collective collectives[NUM_COLLECTIVES];

extern const char *const form_names[NUM_FORMS];

const struct collective *collective_named(const char *name);

/* On the world, with root 0 and MPI_SUM.  Each block is `count` ints, right after the last. */
struct call call_of_ints(const struct collective *collective, int *send, int *recv, int count);

int invoke(struct call *call, enum form form, MPI_Request *request);

/* From start to end, in any form.  Returns the first error. */
int invoke_and_wait(struct call *call, enum form form);

#endif
