/*
 * A collective within each host and one between hosts, each by the algorithm
 * that the table chooses for it.  A host's leader is the root or its lowest rank.
 * Reductions keep rank order only if each host's ranks are consecutive.
 *
 * Source:  Kielmann, Hofman, Bal, Plaat and Bhoedjang, "MagPIe: MPI's collective
 *          communication operations for clustered wide area systems"; sliced, Bayatpour
 *          and others, "Scalable reduction collectives with data partitioning-based
 *          multi-leader design".
 * Suits:   several hosts with several ranks each; sliced, long vectors.
 * Scratch: that of the levels; n on the leaders for reduce; n for allgather, unless
 *          the blocks lie in the order of the hosts.
 * Cost:    the sum of the levels.  Only one rank of a host sends each byte over the network.
 */
#include "util/lib/coll/algorithm.h"

struct levels {
	struct coll_call host, leaders;
	bool leads;
};

static struct levels levels_of(const struct coll_call *call)
{
	const struct fisched_layout *layout = call->layout;
	struct levels levels = { *call, *call, false };
	struct coll_group *leaders = &levels.leaders.group;

	*leaders = coll_cross_group(layout, call->group.me, 0);
	leaders->has_guest = true;
	leaders->guest = levels.leaders.root = layout->host[call->root];
	leaders->guest_rank = call->root;

	levels.host.group = coll_host_group(layout, call->group.me);
	levels.host.root =
		coll_is_root(&levels.leaders) ? coll_host_group(layout, call->root).me : 0;
	levels.leads = coll_is_root(&levels.host);
	return levels;
}

static void run(enum fisched_coll_kind kind, const struct coll_call *call)
{
	coll_run(coll_choose(kind, call), call);
}

void coll_barrier_two_level(const struct coll_call *call)
{
	struct levels levels = levels_of(call);

	coll_barrier_arrive(&levels.host);
	if (levels.leads)
		run(FISCHED_BARRIER, &levels.leaders);
	coll_barrier_release(&levels.host);
}

void coll_bcast_two_level(const struct coll_call *call)
{
	struct levels levels = levels_of(call);

	if (levels.leads)
		run(FISCHED_BCAST, &levels.leaders);
	run(FISCHED_BCAST, &levels.host);
}

static void reduce_then(enum fisched_coll_kind kind, struct levels *levels)
{
	if (levels->host.group.size > 1) {
		run(FISCHED_REDUCE_TO_ROOT, &levels->host);
		levels->leaders.in = levels->host.out;
	}
	if (levels->leads)
		run(kind, &levels->leaders);
}

void coll_reduce_two_level(const struct coll_call *call)
{
	struct levels levels = levels_of(call);

	reduce_then(FISCHED_REDUCE_TO_ROOT, &levels);
}

void coll_allreduce_two_level(const struct coll_call *call)
{
	struct levels levels = levels_of(call);

	reduce_then(FISCHED_ALLREDUCE, &levels);
	run(FISCHED_BCAST, &levels.host);
}

/* There are as many slices as the smallest host has ranks, and each has a leader on every host. */
void coll_allreduce_two_level_sliced(const struct coll_call *call)
{
	const struct fisched_layout *layout = call->layout;
	struct coll_call host = *call, slice = *call;

	host.group = coll_host_group(layout, call->group.me);
	host.split = coll_split_evenly(call, call->len, layout->smallest_host);
	host.len = call->len / host.group.size;
	host.work = call->out;
	slice.in = slice.out = host.out = coll_own(&host, call->out);
	if (host.group.size > 1)
		run(FISCHED_REDUCE_SCATTER, &host);
	else
		slice.in = call->in;

	if (host.group.me < layout->smallest_host) {
		slice.group = coll_cross_group(layout, call->group.me, host.group.me);
		slice.len = coll_own_len(&host);
		run(FISCHED_ALLREDUCE, &slice);
	}

	host.in = host.out;
	host.out = call->out;
	run(FISCHED_ALLGATHERV, &host);
}

/* The call's blocks are packed in the order of the hosts. */
static void allgather_by_host(const struct coll_call *call)
{
	const struct fisched_layout *layout = call->layout;
	struct levels levels = levels_of(call);
	struct fisched_block *hosts = coll_calloc(call->b, layout->num_hosts, sizeof(*hosts));

	if (!hosts)
		return;
	levels.leaders.len = coll_total_len(call) / layout->num_hosts;
	for (uint32_t h = 0; h < layout->num_hosts; h++)
		hosts[h] = coll_blocks(&call->split, layout->first[h], layout->first[h + 1]);

	levels.host.split.table += layout->first[layout->host[call->group.me]];
	run(FISCHED_GATHER, &levels.host);

	levels.leaders.split.table = hosts;
	levels.leaders.in = coll_own(&levels.leaders, call->out);
	if (levels.leads)
		run(FISCHED_ALLGATHERV, &levels.leaders);

	levels.host.len = coll_total_len(call);
	run(FISCHED_BCAST, &levels.host);
	free(hosts);
}

void coll_allgather_two_level(const struct coll_call *call)
{
	coll_allgather_packed(call, call->layout->ranks, allgather_by_host);
}
