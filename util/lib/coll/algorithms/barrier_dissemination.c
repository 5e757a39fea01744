/*
 * In round k each rank signals the ranks at multiples of radix^k ahead, having
 * heard from those behind it in the round before.
 *
 * Source:  Hensgen, Finkel and Manber, "Two algorithms for barrier synchronization".
 * Suits:   ranks that each have a core; as "direct", with radix P, a few of them.
 * Scratch: none.
 * Cost:    log P rounds, to the base of the radix, of radix - 1 messages a rank.
 */
#include "util/lib/coll/algorithm.h"

void coll_barrier_dissemination(const struct coll_call *call)
{
	for (uint64_t step = 1; step < call->group.size; step *= call->radix) {
		uint64_t end = coll_min(step * call->radix, call->group.size);

		for (uint64_t distance = step; distance < end; distance += step)
			coll_signal(call->b, coll_peer(call, coll_ahead(call, distance)));
		for (uint64_t distance = step; distance < end; distance += step)
			coll_wait(call->b, coll_peer(call, coll_behind(call, distance)));
	}
}
