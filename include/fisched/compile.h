/*
 * Finds and replaces the collectives of a schedule at run time: see fisched_compile(3).
 */
#ifndef FISCHED_COMPILE_H
#define FISCHED_COMPILE_H

#include <fisched/goal.h>
#include <fisched/plan.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Flag: floating-point reductions may be done in another order, if every rank says so. */
#define FISCHED_COMPILE_REORDER (1U << 0)

/* The matching space in which the ranks talk while they compile. */
#define FISCHED_COMPILE_SPACE 0xc0de0000U

struct fisched_compile_attr {
	struct fid_domain *domain; /* of the endpoint */
	uint32_t rank;
	uint32_t space; /* for the new schedule alone; not 0, and the same on every rank */
	uint32_t flags;
	uint32_t timeout; /* milliseconds to wait for each message; 0 for no limit */
	/* These two are read on rank 0 alone, and may be NULL. */
	const struct fisched_loggops *model;
	FILE *notes; /* gets a line for each collective, or for each fault */
};

/* It is the same on every rank, unless rank 0 is out of reach. */
struct fisched_compile_result {
	uint32_t replaced;    /* how many collectives */
	uint32_t failed_rank; /* where a failure arose */
	char cause[248];      /* of a failure; otherwise empty */
};

/* As fisched_plan_create, but every rank calls it.  result may be NULL. */
int fisched_compile(const struct fisched_graph *graph, const struct fisched_plan_attr *plan_attr,
		    const struct fisched_compile_attr *attr, void *const *buffers,
		    uint32_t num_buffers, struct fisched_plan **plan,
		    struct fisched_compile_result *result);

#ifdef __cplusplus
}
#endif

#endif /* FISCHED_COMPILE_H */
