#include "util/mpi/runtime/members.h"

#include <stdlib.h>

#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/handles.h"

#define MOST_KEPT 8

/* Both are under the layer's lock.  Only the second holds references. */
static struct handles by_hash;
static struct members *kept[MOST_KEPT];
static unsigned int next_kept;

/* False if one is not in the table. */
static bool look_up(struct members *members, const struct proc_table *procs, const int *ranks,
		    struct fisched_location *locations)
{
	bool spans_hosts = false, has_faster_network = false;

	for (uint32_t i = 0; i < members->group.size; i++) {
		const struct fisched_location *at = &locations[i];

		if (ranks[i] == MPI_UNDEFINED)
			return false;
		members->addrs[i] = procs_addr(procs, ranks[i]);
		locations[i] = procs->locations[ranks[i]];
		members->hash = hash_mix(members->hash + members->addrs[i] + 1) +
				((uint64_t)at->host << 32 | (uint32_t)at->node << 16 | at->cache);
		spans_hosts |= at->host != locations[0].host;
		has_faster_network |= procs->has_faster_network[at->host];
	}
	members->has_faster_network = spans_hosts && has_faster_network;
	members->group.addrs = members->addrs =
		group_shorten_addrs(members->addrs, members->group.size);
	return true;
}

static bool are_twins(const struct members *a, const struct members *b)
{
	if (a->group.size != b->group.size || a->flags != b->flags ||
	    a->has_faster_network != b->has_faster_network)
		return false;
	if (!a->addrs || !b->addrs)
		return a->addrs == b->addrs;
	return !memcmp(a->addrs, b->addrs, a->group.size * sizeof(*a->addrs));
}

static struct members *hold_twin(const struct members *members)
{
	struct members *twin;

	layer_lock();
	twin = handles_find(&by_hash, members->hash);
	if (twin && are_twins(twin, members))
		twin->refs++;
	else
		twin = NULL;
	layer_unlock();
	return twin;
}

/* Without memory for that, or with another of the same hash, it is just not shared. */
static void share(struct members *members)
{
	struct members *oldest = NULL;

	layer_lock();
	if (!handles_find(&by_hash, members->hash) &&
	    handles_add(&by_hash, members->hash, members)) {
		oldest = kept[next_kept];
		kept[next_kept] = members;
		next_kept = (next_kept + 1) % MOST_KEPT;
		members->refs++;
	}
	layer_unlock();
	members_release(oldest);
}

static void destroy(struct members *members)
{
	fisched_layout_free(members->layout);
	free(members->addrs);
	free(members);
}

/* Gives `members` itself, its twin, or nothing. */
static int complete(struct members *members, const struct proc_table *procs, const int *ranks,
		    struct fisched_location *locations, struct members **out)
{
	int ret;

	if (!look_up(members, procs, ranks, locations) || (*out = hold_twin(members)))
		return MPI_SUCCESS;
	ret = fisched_layout_locate(members->group.size, locations, members->flags,
				    &members->layout);
	if (ret)
		return error_from_fabric("fisched_layout_locate", ret);
	members->group.layout = members->layout;
	share(members);
	*out = members;
	return MPI_SUCCESS;
}

int members_get(const struct proc_table *procs, const int *ranks, uint32_t size, uint32_t rank,
		struct members **out)
{
	struct members *members = malloc(sizeof(*members));
	struct fisched_location *locations;
	struct coll_settings rules;
	int err;

	*out = NULL;
	if (!members)
		return error_no_memory();
	/* A program may change the settings, to time one algorithm against another. */
	coll_read_settings(&rules);
	*members = (struct members){
		.refs = 1,
		.hash = rules.hash,
		.group = { .ep = layer.ep, .size = size, .rank = rank },
		.flags = procs->survey.flags,
		.addrs = malloc(size * sizeof(*members->addrs)),
	};
	locations = malloc(size * sizeof(*locations));
	err = members->addrs && locations ? complete(members, procs, ranks, locations, out) :
					    error_no_memory();
	if (*out != members)
		destroy(members);
	free(locations);
	return err;
}

void members_hold(struct members *members)
{
	layer_lock();
	members->refs++;
	layer_unlock();
}

void members_release(struct members *members)
{
	bool unused;

	layer_lock();
	unused = members && !--members->refs;
	if (unused && handles_find(&by_hash, members->hash) == members)
		handles_remove(&by_hash, members->hash);
	layer_unlock();
	if (!unused)
		return;
	layer_drop_plans(&members->group);
	destroy(members);
}

void members_close(void)
{
	for (unsigned int i = 0; i < MOST_KEPT; i++) {
		members_release(kept[i]);
		kept[i] = NULL;
	}
	handles_clear(&by_hash);
}
