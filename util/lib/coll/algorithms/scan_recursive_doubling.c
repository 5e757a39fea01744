/*
 * Scan and exscan.  Each rank extends its sum downwards, by that of the rank at
 * a doubling distance.  Exscan first moves every vector up by one rank.
 *
 * Source:  Hillis and Steele, "Data parallel algorithms".
 * Suits:   short vectors, and many ranks.
 * Scratch: up to n, or 2 n in place.
 * Cost:    log P hops of n, rounded up; for exscan, one more than on P - 1 ranks.
 */
#include "util/lib/coll/algorithm.h"

/* In how many steps a member both sends and receives. */
static uint32_t exchanges(const struct coll_call *call, uint32_t first)
{
	return coll_bits(coll_min(call->group.me - first, call->group.size - 1 - call->group.me));
}

/* Scans the members from first on. */
static void scan(const struct coll_call *call, struct coll_relay *sum, uint32_t first)
{
	uint32_t me = call->group.me, above = call->group.size - 1 - me, below = me - first;

	for (uint32_t distance = 1; distance <= above || distance <= below; distance *= 2) {
		if (distance <= above)
			coll_send_operand(call->b, coll_peer(call, me + distance), sum->now,
					  call->len);
		if (distance <= below)
			coll_relay_combine(call, sum, me - distance, distance <= above);
	}
	coll_copy(call->b, call->out, sum->now, call->len);
}

void coll_scan_recursive_doubling(const struct coll_call *call)
{
	struct coll_relay sum = coll_relay_start(call, exchanges(call, 0));

	scan(call, &sum, 0);
}

void coll_exscan_recursive_doubling(const struct coll_call *call)
{
	uint32_t me = call->group.me;
	bool sends = me + 1 < call->group.size;
	struct coll_relay sum;

	if (sends)
		coll_send(call->b, coll_peer(call, me + 1), call->in, call->len);
	if (!me)
		return;
	sum = coll_relay_start(call, 1 + exchanges(call, 1));
	coll_relay_step(&sum, sends);
	coll_recv(call->b, coll_peer(call, me - 1), sum.now, call->len);
	scan(call, &sum, 1);
}
