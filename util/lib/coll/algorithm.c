/* Every collective's algorithms, by name. */
#include "util/lib/coll/algorithm.h"

#include <string.h>

#define RADIX 4

/* A row with neither flags nor a radix. */
#define ROW(name, build)          \
	{                         \
		name, build, 0, 0 \
	}

#define TREES(build, flags)                                                       \
	{ "linear", build, flags, COLL_LINEAR }, { "binomial", build, flags, 2 }, \
	{                                                                         \
		"knomial", build, flags, RADIX                                    \
	}

static const struct coll_algorithm barrier[] = {
	{ "dissemination", coll_barrier_dissemination, 0, 2 },
	{ "direct", coll_barrier_dissemination, 0, COLL_LINEAR },
	TREES(coll_barrier_knomial, 0),
	{ "two_level", coll_barrier_two_level, COLL_TWO_LEVEL, RADIX },
};

static const struct coll_algorithm bcast[] = {
	TREES(coll_bcast_knomial, 0),
	ROW("pipeline", coll_bcast_pipeline),
	ROW("scatter_allgather", coll_bcast_scatter_allgather),
	{ "two_level", coll_bcast_two_level, COLL_TWO_LEVEL, 0 },
};

static const struct coll_algorithm reduce[] = {
	TREES(coll_reduce_knomial, 0),
	{ "pipeline", coll_reduce_pipeline, COLL_COMMUTES, 0 },
	ROW("rabenseifner", coll_reduce_rabenseifner),
	{ "two_level", coll_reduce_two_level, COLL_TWO_LEVEL | COLL_BY_HOST, 0 },
};

static const struct coll_algorithm allreduce[] = {
	ROW("recursive_doubling", coll_allreduce_recursive_doubling),
	ROW("rabenseifner", coll_allreduce_rabenseifner),
	{ "ring", coll_allreduce_ring, COLL_COMMUTES, 0 },
	ROW("direct", coll_allreduce_direct),
	ROW("flat", coll_allreduce_flat),
	TREES(coll_allreduce_knomial, 0),
	{ "two_level", coll_allreduce_two_level, COLL_TWO_LEVEL | COLL_BY_HOST, 0 },
	{ "two_level_sliced", coll_allreduce_two_level_sliced, COLL_TWO_LEVEL | COLL_BY_HOST, 0 },
};

static const struct coll_algorithm gather[] = {
	TREES(coll_gather_knomial, 0),
	{ "two_level", coll_gather_two_level, COLL_TWO_LEVEL, 0 },
};

static const struct coll_algorithm scatter[] = {
	TREES(coll_scatter_knomial, 0),
	{ "two_level", coll_scatter_two_level, COLL_TWO_LEVEL, 0 },
};

static const struct coll_algorithm gatherv[] = {
	{ "linear", coll_gather_knomial, COLL_BY_BLOCK, COLL_LINEAR },
	{ "two_level", coll_gatherv_two_level, COLL_TWO_LEVEL | COLL_PADDED, 0 },
};

static const struct coll_algorithm scatterv[] = {
	{ "linear", coll_scatter_knomial, COLL_BY_BLOCK, COLL_LINEAR },
	{ "two_level", coll_scatterv_two_level, COLL_TWO_LEVEL | COLL_PADDED, 0 },
};

static const struct coll_algorithm allgather[] = {
	{ "recursive_doubling", coll_allgather_recursive_doubling, COLL_NEEDS_PACKED, 0 },
	{ "bruck", coll_allgather_bruck, COLL_NEEDS_PACKED, 0 },
	{ "ring", coll_allgather_ring, COLL_BY_BLOCK, 0 },
	{ "direct", coll_allgather_direct, COLL_BY_BLOCK, 0 },
	{ "linear", coll_allgather_knomial, COLL_NEEDS_PACKED, COLL_LINEAR },
	{ "two_level", coll_allgather_two_level, COLL_TWO_LEVEL, 0 },
};

static const struct coll_algorithm alltoall[] = {
	ROW("direct", coll_alltoall_direct),
	ROW("pairwise", coll_alltoall_pairwise),
	ROW("bruck", coll_alltoall_bruck),
	{ "two_level", coll_alltoall_two_level, COLL_TWO_LEVEL, 0 },
};

static const struct coll_algorithm alltoallv[] = {
	{ "direct", coll_alltoall_direct, COLL_BY_BLOCK, 0 },
	{ "pairwise", coll_alltoall_pairwise, COLL_BY_BLOCK, 0 },
	{ "two_level", coll_alltoallv_two_level, COLL_TWO_LEVEL | COLL_PADDED, 0 },
};

static const struct coll_algorithm reduce_scatter[] = {
	ROW("direct", coll_reduce_scatter_direct),
	{ "ring", coll_reduce_scatter_ring, COLL_COMMUTES, 0 },
	{ "recursive_halving", coll_reduce_scatter_recursive_halving, COLL_COMMUTES, 0 },
	TREES(coll_reduce_scatter_knomial, 0),
	{ "two_level", coll_reduce_scatter_two_level, COLL_TWO_LEVEL | COLL_BY_HOST, 0 },
};

static const struct coll_algorithm scan[] = {
	ROW("recursive_doubling", coll_scan_recursive_doubling),
	ROW("pipeline", coll_scan_pipeline),
};

static const struct coll_algorithm exscan[] = {
	ROW("recursive_doubling", coll_exscan_recursive_doubling),
	ROW("pipeline", coll_exscan_pipeline),
};

static const struct coll_algorithm neighbor[] = { { "direct", coll_neighbor_direct, COLL_BY_BLOCK,
						    0 } };

#define KIND(name, rows)                  \
	{                                 \
		name, rows, countof(rows) \
	}

static const struct {
	const char *name;
	const struct coll_algorithm *algorithms;
	uint32_t count;
} kinds[COLL_KINDS] = {
	[FISCHED_BARRIER] = KIND("barrier", barrier),
	[FISCHED_BCAST] = KIND("bcast", bcast),
	[FISCHED_REDUCE_TO_ROOT] = KIND("reduce", reduce),
	[FISCHED_ALLREDUCE] = KIND("allreduce", allreduce),
	[FISCHED_GATHER] = KIND("gather", gather),
	[FISCHED_GATHERV] = KIND("gatherv", gatherv),
	[FISCHED_SCATTER] = KIND("scatter", scatter),
	[FISCHED_SCATTERV] = KIND("scatterv", scatterv),
	[FISCHED_ALLGATHER] = KIND("allgather", allgather),
	[FISCHED_ALLGATHERV] = KIND("allgatherv", allgather),
	[FISCHED_ALLTOALL] = KIND("alltoall", alltoall),
	[FISCHED_ALLTOALLV] = KIND("alltoallv", alltoallv),
	[FISCHED_REDUCE_SCATTER_BLOCK] = KIND("reduce_scatter_block", reduce_scatter),
	[FISCHED_REDUCE_SCATTER] = KIND("reduce_scatter", reduce_scatter),
	[FISCHED_SCAN] = KIND("scan", scan),
	[FISCHED_EXSCAN] = KIND("exscan", exscan),
	[FISCHED_NEIGHBOR] = KIND("neighbor", neighbor),
};

const char *fisched_coll_name(enum fisched_coll_kind kind)
{
	return (unsigned int)kind < COLL_KINDS ? kinds[kind].name : NULL;
}

const char *fisched_coll_algorithm(enum fisched_coll_kind kind, uint32_t index)
{
	if ((unsigned int)kind >= COLL_KINDS || index >= kinds[kind].count)
		return NULL;
	return kinds[kind].algorithms[index].name;
}

const struct coll_algorithm *coll_find(enum fisched_coll_kind kind, const char *name)
{
	for (uint32_t i = 0; i < kinds[kind].count; i++)
		if (!strcmp(kinds[kind].algorithms[i].name, name))
			return &kinds[kind].algorithms[i];
	return NULL;
}

bool coll_keeps_order(const struct coll_algorithm *algorithm, const struct coll_call *call)
{
	if (!(call->b->coll->flags & FISCHED_COLL_ORDERED))
		return true;
	if (algorithm->flags & COLL_BY_HOST)
		return call->group.shape.traits & COLL_HOST_BLOCKS;
	return !(algorithm->flags & COLL_COMMUTES);
}

void coll_run(const struct coll_algorithm *algorithm, const struct coll_call *call)
{
	struct coll_call own = *call;

	own.radix = algorithm->radix;
	if ((algorithm->flags & COLL_NEEDS_PACKED) && call->split.table)
		coll_allgather_packed(&own, NULL, algorithm->build);
	else
		algorithm->build(&own);
}
