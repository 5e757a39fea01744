/*
 * Gatherv, scatterv and alltoallv.  Only the two ends of a block know its length, so nobody else
 * could forward it.  Each short block is therefore padded to a slot of a fixed size, and the slots
 * go by the two-level form of the regular collective.  Longer blocks go directly.
 *
 * Source:  none.
 * Suits:   blocks that are mostly short but not empty, on several hosts with several ranks each.
 * Scratch: that of the regular collective, and a slot for each block; n more in place.
 * Cost:    that collective for blocks of one slot, and a message for each longer block.
 */
#include "util/lib/coll/levels.h"

#define SLOT UINT64_C(128)

static struct coll_call call_on_slots(const struct coll_call *call)
{
	struct coll_call slots = *call;

	call->b->has_padding = true;
	slots.in = coll_scratch(call->b);
	slots.out = coll_scratch(call->b);
	slots.len = SLOT;
	slots.split = (struct coll_split){ NULL, SLOT, call->group.size, call->group.size };
	slots.in_split = slots.split;
	return slots;
}

static struct fisched_place slot_of(struct fisched_place slots, uint32_t index)
{
	return coll_at(slots, (int64_t)(index * SLOT));
}

static void pack_block(const struct coll_call *call, struct fisched_place slot,
		       struct fisched_place src, uint64_t len)
{
	if (len <= SLOT)
		coll_copy(call->b, slot, src, len);
}

/* Both ends take long blocks after the slots, since a pair's messages match in their order. */
static void send_block(const struct coll_call *call, uint32_t member, struct fisched_place src,
		       uint64_t len)
{
	if (len > SLOT)
		coll_send(call->b, coll_peer(call, member), src, len);
}

static void recv_block(const struct coll_call *call, uint32_t member, struct fisched_place dst,
		       uint64_t len, struct fisched_place slot)
{
	if (len <= SLOT)
		coll_copy(call->b, dst, slot, len);
	else
		coll_recv(call->b, coll_peer(call, member), dst, len);
}

static void pack_blocks(const struct coll_call *call, const struct coll_split *split,
			const struct coll_call *slots)
{
	for (uint32_t distance = 1; distance < call->group.size; distance++) {
		uint32_t member = coll_ahead(call, distance);
		struct fisched_block block = coll_block(split, member);

		pack_block(call, slot_of(slots->in, member), coll_at(call->in, block.offset),
			   block.len);
	}
}

static void send_blocks(const struct coll_call *call, const struct coll_split *split)
{
	for (uint32_t distance = 1; distance < call->group.size; distance++) {
		uint32_t member = coll_ahead(call, distance);
		struct fisched_block block = coll_block(split, member);

		send_block(call, member, coll_at(call->in, block.offset), block.len);
	}
}

/* In place, a long block waits aside until the one that it replaces has left. */
static void recv_blocks(const struct coll_call *call, const struct coll_call *slots, bool in_place)
{
	struct fisched_place aside = coll_scratch(call->b);

	for (uint32_t distance = 1; distance < call->group.size; distance++) {
		uint32_t member = coll_behind(call, distance);
		struct fisched_block block = coll_block(&call->split, member);
		struct fisched_place place = coll_at(call->out, block.offset);
		struct fisched_place landing = in_place && block.len > SLOT ? aside : place;

		recv_block(call, member, landing, block.len, slot_of(slots->out, member));
		coll_copy(call->b, place, landing, block.len);
		aside = coll_at(aside, (int64_t)block.len);
	}
}

void coll_gatherv_two_level(const struct coll_call *call)
{
	struct coll_call slots = call_on_slots(call);

	if (!coll_is_root(call))
		pack_block(call, slots.in, call->in, coll_own_len(call));
	coll_gather_two_level(&slots);
	if (!coll_is_root(call)) {
		send_block(call, call->root, call->in, coll_own_len(call));
		return;
	}
	recv_blocks(call, &slots, false);
	coll_keep_own(call);
}

void coll_scatterv_two_level(const struct coll_call *call)
{
	struct coll_call slots = call_on_slots(call);

	if (coll_is_root(call))
		pack_blocks(call, &call->split, &slots);
	coll_scatter_two_level(&slots);
	if (!coll_is_root(call)) {
		recv_block(call, call->root, call->out, coll_own_len(call), slots.out);
		return;
	}
	send_blocks(call, &call->split);
	coll_copy(call->b, call->out, coll_own(call, call->in), coll_own_len(call));
}

void coll_alltoallv_two_level(const struct coll_call *call)
{
	struct fisched_block own = coll_block(&call->in_split, call->group.me);
	struct coll_call slots = call_on_slots(call);

	pack_blocks(call, &call->in_split, &slots);
	coll_alltoall_two_level(&slots);
	send_blocks(call, &call->in_split);
	recv_blocks(call, &slots, coll_same(call->in, call->out));
	coll_copy(call->b, coll_own(call, call->out), coll_at(call->in, own.offset), own.len);
}
