/*
 * A collective within each host and one between hosts, each by the algorithm
 * that the table chooses for it.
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
#include "util/lib/coll/levels.h"

/* NOLINTBEGIN(misc-no-recursion): there are at most COLL_LEVELS */
static void arrive(const struct coll_call *call)
{
	struct coll_levels levels;

	if (!(call->group.shape.traits & COLL_SHARED_HOSTS)) {
		coll_barrier_arrive(call);
		return;
	}
	levels = coll_levels_of(call);
	arrive(&levels.host);
	if (levels.leads)
		coll_barrier_arrive(&levels.leaders);
}

static void release(const struct coll_call *call)
{
	struct coll_levels levels;

	if (!(call->group.shape.traits & COLL_SHARED_HOSTS)) {
		coll_barrier_release(call);
		return;
	}
	levels = coll_levels_of(call);
	if (levels.leads)
		coll_barrier_release(&levels.leaders);
	release(&levels.host);
}
/* NOLINTEND(misc-no-recursion) */

void coll_barrier_two_level(const struct coll_call *call)
{
	struct coll_levels levels = coll_levels_of(call);

	arrive(&levels.host);
	if (levels.leads)
		coll_run_level(FISCHED_BARRIER, &levels.leaders);
	release(&levels.host);
}

void coll_bcast_two_level(const struct coll_call *call)
{
	struct coll_levels levels = coll_levels_of(call);

	if (levels.leads)
		coll_run_level(FISCHED_BCAST, &levels.leaders);
	coll_run_level(FISCHED_BCAST, &levels.host);
}

static void reduce_then(enum fisched_coll_kind kind, struct coll_levels *levels)
{
	if (levels->host.group.size > 1) {
		coll_run_level(FISCHED_REDUCE_TO_ROOT, &levels->host);
		levels->leaders.in = levels->host.out;
	}
	if (levels->leads)
		coll_run_level(kind, &levels->leaders);
}

void coll_reduce_two_level(const struct coll_call *call)
{
	struct coll_levels levels = coll_levels_of(call);

	reduce_then(FISCHED_REDUCE_TO_ROOT, &levels);
}

void coll_allreduce_two_level(const struct coll_call *call)
{
	struct coll_levels levels = coll_levels_of(call);

	reduce_then(FISCHED_ALLREDUCE, &levels);
	coll_run_level(FISCHED_BCAST, &levels.host);
}

/* There are as many slices as the smallest host has ranks, and each has a leader on every host. */
void coll_allreduce_two_level_sliced(const struct coll_call *call)
{
	const struct fisched_layout *layout = call->layout;
	struct coll_call host = coll_on_host(call), slice = *call;

	host.split = coll_split_evenly(call, call->len, layout->smallest_host);
	host.len = call->len / host.group.size;
	host.work = call->out;
	slice.in = slice.out = host.out = coll_own(&host, call->out);
	if (host.group.size > 1)
		coll_run_level(FISCHED_REDUCE_SCATTER, &host);
	else
		slice.in = call->in;

	if (host.group.me < layout->smallest_host) {
		slice.group = coll_cross_group(layout, &call->group, host.group.me);
		slice.len = coll_own_len(&host);
		coll_run_level(FISCHED_ALLREDUCE, &slice);
	}

	host.in = host.out;
	host.out = call->out;
	coll_run_level(FISCHED_ALLGATHERV, &host);
}

/* The call's blocks are packed in the order of the hosts. */
static void allgather_by_host(const struct coll_call *call)
{
	struct coll_levels levels = coll_levels_of(call);
	struct fisched_block *table = coll_split_levels(&levels, call, true);

	if (!table)
		return;
	coll_run_level(FISCHED_GATHER, &levels.host);

	levels.leaders.in = coll_own(&levels.leaders, call->out);
	if (levels.leads)
		coll_run_level(FISCHED_ALLGATHERV, &levels.leaders);

	levels.host.len = coll_total_len(call);
	coll_run_level(FISCHED_BCAST, &levels.host);
	free(table);
}

void coll_allgather_two_level(const struct coll_call *call)
{
	coll_allgather_packed(call, call->layout->ranks, allgather_by_host);
}
