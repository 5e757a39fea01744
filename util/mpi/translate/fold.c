/*
 * A nonblocking reduction whose op calls MPI, below MPI_THREAD_MULTIPLE.
 *
 * Only the application's thread may apply the op, and it may be blocked in any
 * MPI call, waiting for a rank that waits for this reduction.  So no message may
 * depend on the op: the schedule gathers the operands, and Wait or Test folds them.
 * That takes memory for each rank, so a large one goes to the library.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/translate/task.h"

#define MOST_GATHERED ((uint64_t)256 * 1024)

struct fold {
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
		return coll->root == comm->rank ? comm->size : 0;
	case FISCHED_SCAN:
		return comm->rank + 1;
	case FISCHED_EXSCAN:
		return comm->rank;
	default:
		return comm->size;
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

	for (uint32_t i = 0; coll->out_blocks && i < comm->size; i++)
		longest = MAX(longest, coll->out_blocks[i].len);
	return longest > MOST_GATHERED || longest * comm->size > MOST_GATHERED;
}

LAYER_NOINLINE int fold_create(struct task *task, const struct comm *comm, struct fold **out)
{
	struct fisched_coll *coll = &task->coll;
	enum fisched_coll_kind kind = gathering_for(coll->kind);
	uint32_t gathered = kind == FISCHED_GATHER && coll->root != comm->rank ? 0 : comm->size;
	size_t head = sizeof(struct fold) + gathered * sizeof(struct fisched_block) + 64;
	struct fold *fold = NULL;
	size_t size;

	if (!comm->roster->strict && is_too_large(coll, comm))
		return LAYER_DECLINED;
	if (!__builtin_mul_overflow(coll->len, gathered, &size) && size < SIZE_MAX - head)
		fold = malloc(head + size);
	if (!fold)
		return error_set(MPI_ERR_NO_MEM, "no memory for the operands of %u ranks",
				 gathered);
	*fold = (struct fold){ task->out.base, coll->len, count_operands(coll, comm),
			       (char *)((uintptr_t)((char *)fold + head) & ~(uintptr_t)63) };
	for (uint32_t i = 0; i < gathered; i++)
		fold->blocks[i] = (struct fisched_block){ (int64_t)(i * coll->len), coll->len };

	if (coll->flags & FISCHED_COLL_IN_PLACE)
		task->in.base = task->out.base;
	task->out.base = fold->operands;
	*coll = (struct fisched_coll){
		.kind = kind,
		.root = coll->root,
		.len = coll->len,
		.in_blocks = coll->out_blocks,
		.out_blocks = coll->out_blocks ? fold->blocks : NULL,
	};
	*out = fold;
	return MPI_SUCCESS;
}

LAYER_NOINLINE int fold_finish(const struct fold *fold, struct reduction *reduction)
{
	uint32_t left = fold->len ? fold->count : 0;
	int ret = 0;

	/* From the right, because MPI's functions leave their result in the right operand. */
	if (left)
		memcpy(fold->out, fold->operands + --left * fold->len, fold->len);
	while (left && !ret)
		ret = reduction_apply(reduction, fold->out, fold->operands + --left * fold->len,
				      fold->out, fold->len);
	return ret ? error_from_fabric("applying the op", ret) : MPI_SUCCESS;
}
