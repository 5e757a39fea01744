/*
 * In round k each rank passes on, as one message, the blocks whose distance to
 * travel has bit k set.  A block stays where it landed until it is needed again.
 *
 * Source:  Bruck, Ho, Kipnis, Upfal and Weathersby, "Efficient algorithms for
 *          all-to-all communications in multiport message-passing systems".
 * Suits:   short blocks on many ranks.
 * Scratch: n log P.
 * Cost:    log P hops of n / 2, rounded up, and as much copying.
 */
#include "util/lib/coll/algorithm.h"

/* where[d] is the block that has, or had at the start, a distance d to travel. */
static void pass(const struct coll_call *call, struct fisched_place *where, uint32_t bit)
{
	struct fisched_place message = coll_scratch(call->b), landing = coll_scratch(call->b);
	bool single = ((bit + 1) | bit) >= call->group.size;
	uint64_t len = 0;

	if (single)
		message = where[bit];
	for (uint32_t d = bit; d < call->group.size; d = (d + 1) | bit) {
		coll_copy(call->b, coll_at(message, len), where[d], call->len);
		where[d] = coll_at(landing, len);
		len += call->len;
	}
	coll_send(call->b, coll_peer(call, coll_ahead(call, bit)), message, len);
	coll_recv(call->b, coll_peer(call, coll_behind(call, bit)), landing, len);
}

void coll_alltoall_bruck(const struct coll_call *call)
{
	struct fisched_place *where = coll_calloc(call->b, call->group.size, sizeof(*where));

	if (!where)
		return;
	for (uint32_t d = 0; d < call->group.size; d++)
		where[d] = coll_at(call->in, coll_ahead(call, d) * call->len);
	for (uint32_t bit = 1; bit < call->group.size; bit *= 2)
		pass(call, where, bit);
	for (uint32_t d = 0; d < call->group.size; d++)
		coll_copy(call->b, coll_at(call->out, coll_behind(call, d) * call->len), where[d],
			  call->len);
	free(where);
}
