#include "util/lib/coll/call.h"

#define SEGMENT_BYTES (128 * 1024)
#define MAX_SEGMENTS 256

static uint64_t start_of(const struct coll_split *split, uint64_t index)
{
	uint64_t each = split->units / split->parts, longer = split->units % split->parts;

	index = coll_min(index, split->parts);
	return (index * each + coll_min(index, longer)) * split->unit;
}

struct fisched_block coll_blocks(const struct coll_split *split, uint32_t lo, uint32_t hi)
{
	const struct fisched_block *table = split->table;

	if (lo >= hi)
		return (struct fisched_block){ 0 };
	if (table)
		return (struct fisched_block){ table[lo].offset, table[hi - 1].offset -
									 table[lo].offset +
									 table[hi - 1].len };
	return (struct fisched_block){ start_of(split, lo),
				       start_of(split, hi) - start_of(split, lo) };
}

void coll_send_blocks(const struct coll_call *call, uint32_t member, struct fisched_place vector,
		      uint32_t lo, uint32_t hi)
{
	struct fisched_block blocks = coll_blocks(&call->split, lo, hi);

	coll_send(call->b, coll_peer(call, member), coll_at(vector, blocks.offset), blocks.len);
}

void coll_recv_blocks(const struct coll_call *call, uint32_t member, struct fisched_place vector,
		      uint32_t lo, uint32_t hi)
{
	struct fisched_block blocks = coll_blocks(&call->split, lo, hi);

	coll_recv(call->b, coll_peer(call, member), coll_at(vector, blocks.offset), blocks.len);
}

void coll_keep_own(const struct coll_call *call)
{
	coll_copy(call->b, coll_own(call, call->out), call->in, coll_own_len(call));
}

void coll_forward_blocks(const struct coll_call *call, uint32_t member, uint32_t lo, uint32_t hi)
{
	if (lo == call->group.me && hi == lo + 1)
		coll_send(call->b, coll_peer(call, member), call->in, coll_own_len(call));
	else
		coll_send_blocks(call, member, call->out, lo, hi);
}

struct fisched_block *coll_pack(const struct coll_call *call, const uint32_t *order)
{
	struct fisched_block *table = coll_calloc(call->b, call->group.size, sizeof(*table));
	uint64_t offset = 0;

	for (uint32_t i = 0; table && i < call->group.size; i++) {
		table[i].offset = offset;
		table[i].len = coll_block(&call->split, order ? order[i] : i).len;
		offset += table[i].len;
	}
	return table;
}

struct coll_relay coll_relay_start(const struct coll_call *call, uint32_t steps)
{
	struct coll_relay relay = { .now = call->in, .out = call->out, .steps = steps };

	relay.spare[0] = coll_scratch(call->b);
	relay.spare[1] = coll_scratch(call->b);
	return relay;
}

struct fisched_place coll_relay_step(struct coll_relay *relay, bool being_sent)
{
	struct fisched_place was = relay->now;

	if (!relay->steps || (relay->steps-- % 2 && !(being_sent && coll_same(was, relay->out))))
		relay->now = relay->out;
	else
		relay->now = relay->spare[coll_same(was, relay->spare[0])];
	return was;
}

void coll_relay_combine(const struct coll_call *call, struct coll_relay *relay, uint32_t member,
			bool being_sent)
{
	struct fisched_place mine = coll_relay_step(relay, being_sent);

	coll_recv_operand(call->b, coll_peer(call, member), relay->now, mine, call->len,
			  member < call->group.me);
}

struct coll_split coll_segments(const struct coll_call *call)
{
	uint64_t count = (call->len + SEGMENT_BYTES - 1) / SEGMENT_BYTES;

	return coll_split_evenly(call, call->len, coll_min(count, MAX_SEGMENTS));
}
