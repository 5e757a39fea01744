/*
 * Lets an allgather send several blocks as one message, wherever each rank wants
 * them.  A rank whose output is not laid out that way collects them in scratch.
 */
#include "util/lib/coll/algorithm.h"

/* True if the blocks lie as packed says, from *start on. */
static bool lies_packed(const struct coll_call *call, const uint32_t *order,
			const struct fisched_block *packed, int64_t *start)
{
	for (uint32_t i = 0; i < call->group.size; i++) {
		struct fisched_block block = coll_block(&call->split, order ? order[i] : i);

		if (block.len && !packed[i].offset)
			*start = block.offset;
		if (block.len && block.offset != *start + packed[i].offset)
			return false;
	}
	return true;
}

void coll_allgather_packed(const struct coll_call *call, const uint32_t *order,
			   coll_algorithm_fn *build)
{
	struct fisched_block *packed = coll_pack(call, order);
	struct coll_call inner = *call;
	int64_t start = 0;

	if (!packed)
		return;
	inner.split.table = packed;
	if (lies_packed(call, order, packed, &start))
		inner.out = coll_at(call->out, start);
	else
		inner.out = coll_scratch(call->b);
	build(&inner);

	for (uint32_t i = 0; i < call->group.size; i++) {
		uint32_t member = order ? order[i] : i;
		struct fisched_block block = coll_block(&call->split, member);
		struct fisched_place place = coll_at(call->out, block.offset);

		if (member != call->group.me || !coll_same(place, call->in))
			coll_copy(call->b, place, coll_at(inner.out, packed[i].offset), block.len);
	}
	free(packed);
}
