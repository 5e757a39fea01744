/*
 * A nonblocking reduction whose op calls MPI, below MPI_THREAD_MULTIPLE.
 *
 * Only the application's thread may apply the op, and it may be blocked in any
 * MPI call, waiting for a rank that waits for this reduction.  So no message may
 * depend on the op: the schedule gathers the operands, and Wait or Test reduces them.
 * That takes memory for each rank, so a large one goes to the library.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/translate/translation.h"

#define MOST_GATHERED ((uint64_t)256 * 1024)

struct deferred {
	void *out;
	uint64_t len;
	uint32_t count; /* of the operands that this rank's result has */
	char *operands;
	struct fisched_block blocks[]; /* of the operands, for alltoallv */
};

static uint32_t count_operands(const struct fisched_coll *coll, const struct comm *comm)
{
	switch (coll->kind) {
	case FISCHED_REDUCE_TO_ROOT:
		return coll->root == comm->group.rank ? comm->group.size : 0;
	case FISCHED_SCAN:
		return comm->group.rank + 1;
	case FISCHED_EXSCAN:
		return comm->group.rank;
	default:
		return comm->group.size;
	}
}

static enum fisched_coll_kind gathering_for(enum fisched_coll_kind kind)
{
	switch (kind) {
	case FISCHED_REDUCE_TO_ROOT:
		return FISCHED_GATHER;
	case FISCHED_REDUCE_SCATTER_BLOCK:
		return FISCHED_ALLTOALL;
	case FISCHED_REDUCE_SCATTER:
		return FISCHED_ALLTOALLV;
	default:
		return FISCHED_ALLGATHER;
	}
}

/* The same on every rank. */
static bool is_too_large(const struct fisched_coll *coll, const struct comm *comm)
{
	uint64_t longest = coll->len;

	for (uint32_t i = 0; coll->out_blocks && i < comm->group.size; i++)
		longest = MAX(longest, coll->out_blocks[i].len);
	return longest > MOST_GATHERED || longest * comm->group.size > MOST_GATHERED;
}

LAYER_NOINLINE int deferred_create(struct translation *tr, const struct comm *comm,
				   struct deferred **out)
{
	struct fisched_coll *coll = &tr->coll;
	enum fisched_coll_kind kind = gathering_for(coll->kind);
	uint32_t gathered =
		kind == FISCHED_GATHER && coll->root != comm->group.rank ? 0 : comm->group.size;
	size_t head = sizeof(struct deferred) + gathered * sizeof(struct fisched_block) + 64;
	struct deferred *deferred = NULL;
	size_t size;

	if (!comm->procs->strict && is_too_large(coll, comm))
		return LAYER_DECLINED;
	if (!__builtin_mul_overflow(coll->len, gathered, &size) && size < SIZE_MAX - head)
		deferred = malloc(head + size);
	if (!deferred)
		return error_set(MPI_ERR_NO_MEM, "no memory for the operands of %u ranks",
				 gathered);
	*deferred = (struct deferred){ tr->out.base, coll->len, count_operands(coll, comm),
				       (char *)((uintptr_t)((char *)deferred + head) &
						~(uintptr_t)63) };
	for (uint32_t i = 0; i < gathered; i++)
		deferred->blocks[i] = (struct fisched_block){ (int64_t)(i * coll->len), coll->len };

	if (coll->flags & FISCHED_COLL_IN_PLACE)
		tr->in.base = tr->out.base;
	tr->out.base = deferred->operands;
	*coll = (struct fisched_coll){
		.kind = kind,
		.root = coll->root,
		.len = coll->len,
		.in_blocks = coll->out_blocks,
		.out_blocks = coll->out_blocks ? deferred->blocks : NULL,
	};
	*out = deferred;
	return MPI_SUCCESS;
}

LAYER_NOINLINE int deferred_reduce(const struct deferred *deferred, struct reduction *reduction)
{
	uint32_t left = deferred->len ? deferred->count : 0;
	int ret = 0;

	/* From the right, because MPI's functions leave their result in the right operand. */
	if (left)
		memcpy(deferred->out, deferred->operands + --left * deferred->len, deferred->len);
	while (left && !ret)
		ret = reduction_apply(reduction, deferred->out,
				      deferred->operands + --left * deferred->len, deferred->out,
				      deferred->len);
	return ret ? error_from_fabric("applying the op", ret) : MPI_SUCCESS;
}
