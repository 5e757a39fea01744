/* Timing collectives.  Every rank gets the same times, and so takes the same decisions. */
#ifndef TUNE_TRIAL_H
#define TUNE_TRIAL_H

#include <stdio.h>

#include <mpi.h>

#include "util/lib/coll/rules.h"
#include "util/mpi/runtime/layer.h"
#include "util/tools/tune/tune.h"

#define MOST_CONTESTANTS 16

extern struct world {
	int rank, size;
	int hosts, per_host; /* at most */
	void *library;
	char *in, *out;
	size_t room; /* of each */
} world;

/* A way to run one collective. */
struct contestant {
	const char *name;
	void *function;
	MPI_Comm comm;
	bool is_out;	/* of the race */
	double seconds; /* of a call, in the last race */
};

void trial_open(void *library);
_Noreturn void trial_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));
double slowest(double seconds);
double median(double *values, int count);

/* The most bytes of a vector or a block that the kind is timed with. */
size_t largest_size(enum fisched_coll_kind kind);

struct contestant contestant_library(enum fisched_coll_kind kind);
/* The layer, with the variable set if it is not NULL. */
struct contestant contestant_layer(enum fisched_coll_kind kind, const char *name,
				   const char *variable, const char *value);

/* Times each in turn, over several rounds, and each for about so many seconds in all. */
void race(enum fisched_coll_kind kind, size_t size, struct contestant *contestants, int count,
	  double seconds);

/* machine.c: prints, on rank 0, the options of fi_sched_goal for the MPI library here. */
void machine_describe(char *text, size_t room);

#endif
