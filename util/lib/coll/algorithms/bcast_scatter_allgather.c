/*
 * A binomial scatter, then Bruck's allgather of what each rank still lacks.
 *
 * Source:  Barnett, Gupta, Payne, Shuler, van de Geijn and Watts, "Interprocessor
 *          collective communication library (InterCom)".
 * Suits:   long vectors on many ranks.
 * Scratch: none.
 * Cost:    2 log P hops; each rank receives n and sends at most 2 n.
 */
#include "util/lib/coll/algorithm.h"

void coll_bcast_scatter_allgather(const struct coll_call *call)
{
	struct coll_call phase = *call;

	phase.split = coll_split_evenly(call, call->len, call->group.size);
	phase.radix = 2;
	phase.in = call->out;
	phase.out = coll_own(&phase, call->out);
	coll_scatter_knomial(&phase);

	phase.in = phase.out;
	phase.out = call->out;
	phase.scattered = true;
	coll_allgather_bruck(&phase);
}
