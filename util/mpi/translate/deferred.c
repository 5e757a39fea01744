/*
 * A nonblocking reduction whose op calls MPI, below MPI_THREAD_MULTIPLE.
 *
 * Only the application's thread may apply the op, and it may be blocked in any
 * MPI call, waiting for a rank that waits for this reduction.  So no message may
 * depend on the op: the schedule gathers the operands, and Wait or Test reduces them.
 * That takes memory and time for each rank, so a large one goes to the library.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/translate/translation.h"

/* By all ranks together. */
#define MOST_GATHERED ((uint64_t)256 * 1024)

struct deferred {
	struct fi_sched_region out;
	uint32_t count; /* of the operands that this rank's result has */
	char *operands;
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
static bool is_too_large(const struct plan_side *in, const struct comm *comm)
{
	uint64_t longest = in->whole.len;

	for (uint32_t i = 0; i < in->num_blocks; i++)
		longest = MAX(longest, in->blocks[i].len);
	return longest > MOST_GATHERED / comm->group.size / comm->group.size;
}

static int place_operands(struct translation *tr, char *operands, uint64_t len)
{
	struct plan_side *out = &tr->out.side;

	*out = (struct plan_side){ { .buf = operands, .len = len },
				   .num_blocks = tr->in.side.num_blocks };
	if (!out->num_blocks)
		return MPI_SUCCESS;
	if (!array_new(out->blocks, out->num_blocks))
		return error_no_memory();
	for (uint32_t i = 0; i < out->num_blocks; i++)
		out->blocks[i] = (struct fi_sched_region){ .buf = operands + i * len, .len = len };
	return MPI_SUCCESS;
}

LAYER_NOINLINE int deferred_create(struct translation *tr, const struct comm *comm,
				   struct deferred **out)
{
	struct fisched_coll *coll = &tr->coll;
	enum fisched_coll_kind kind = gathering_for(coll->kind);
	uint32_t gathered =
		kind == FISCHED_GATHER && coll->root != comm->group.rank ? 0 : comm->group.size;
	struct fi_sched_region result = tr->out.side.whole;
	size_t head = sizeof(struct deferred) + 64;
	struct deferred *deferred = NULL;
	size_t size;

	if (coll->flags & FISCHED_COLL_IN_PLACE) {
		tr->in = tr->out;
		tr->out.side.blocks = NULL;
		if (tr->in.side.blocks == tr->room[1])
			tr->in.side.blocks = memcpy(tr->room[0], tr->room[1], sizeof(tr->room[0]));
	}
	if (!comm->procs->strict && is_too_large(&tr->in.side, comm))
		return LAYER_DECLINED;
	result.len = tr->in.side.blocks ? tr->in.side.blocks[comm->group.rank].len : coll->len;
	if (!__builtin_mul_overflow(result.len, gathered, &size) && size < SIZE_MAX - head)
		deferred = malloc(head + size);
	if (!deferred)
		return error_set(MPI_ERR_NO_MEM, "no memory for the operands of %u ranks",
				 gathered);
	*deferred = (struct deferred){ result, count_operands(coll, comm),
				       (char *)((uintptr_t)((char *)deferred + head) &
						~(uintptr_t)63) };
	*out = deferred;
	*coll = (struct fisched_coll){ .kind = kind, .root = coll->root, .len = coll->len };
	return place_operands(tr, deferred->operands, result.len);
}

LAYER_NOINLINE int deferred_reduce(const struct deferred *deferred, struct reduction *reduction)
{
	const struct fi_sched_region *out = &deferred->out;
	uint32_t left = out->len ? deferred->count : 0;
	int ret = 0;

	/* From the right, because MPI's functions leave their result in the right operand. */
	for (bool is_first = true; left-- && !ret; is_first = false) {
		struct fi_sched_region operand = { .buf = deferred->operands + left * out->len,
						   .len = out->len };

		ret = is_first ? fi_sched_copy_now(out, &operand) :
				 reduction_apply(reduction, out, &operand, out);
	}
	return ret ? error_from_fabric("applying the op", ret) : MPI_SUCCESS;
}
