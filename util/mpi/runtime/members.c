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
static bool look_up(struct members *members, const struct proc_table *procs, const int *ranks)
{
	bool spans_hosts = false, has_faster_network = false;

	for (uint32_t i = 0; i < members->group.size; i++) {
		const struct process *process;

		if (ranks[i] == MPI_UNDEFINED)
			return false;
		process = &procs->processes[ranks[i]];
		members->addrs[i] = process->addr;
		members->hosts[i] = process->host;
		members->hash = hash_mix(members->hash + process->addr + 1);
		spans_hosts |= process->host != members->hosts[0];
		has_faster_network |= process->has_faster_network;
	}
	members->has_faster_network = spans_hosts && has_faster_network;
	return true;
}

static size_t tables_size(uint32_t size)
{
	return size * (sizeof(fi_addr_t) + sizeof(uint32_t));
}

static struct members *hold_twin(const struct members *members)
{
	struct members *twin;

	layer_lock();
	twin = handles_find(&by_hash, members->hash);
	if (twin && twin->group.size == members->group.size && twin->flags == members->flags &&
	    twin->has_faster_network == members->has_faster_network &&
	    !memcmp(twin->addrs, members->addrs, tables_size(members->group.size)))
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

int members_get(const struct proc_table *procs, const int *ranks, uint32_t size, uint32_t rank,
		struct members **out)
{
	struct members *members = malloc(sizeof(*members) + tables_size(size));
	int ret;

	*out = NULL;
	if (!members)
		return error_no_memory();
	*members = (struct members){
		.refs = 1,
		.hash = procs_hash_algorithms(),
		.group = { .ep = layer.ep, .addrs = members->addrs, .size = size, .rank = rank },
		.flags = procs->survey.flags,
		.hosts = (uint32_t *)(members->addrs + size),
	};
	if (!look_up(members, procs, ranks) || (*out = hold_twin(members))) {
		free(members);
		return MPI_SUCCESS;
	}
	ret = fisched_layout_create(size, members->hosts, members->flags, &members->layout);
	if (ret) {
		free(members);
		return error_from_fabric("fisched_layout_create", ret);
	}
	members->group.layout = members->layout;
	share(members);
	*out = members;
	return MPI_SUCCESS;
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
	fisched_layout_free(members->layout);
	free(members);
}

void members_close(void)
{
	for (unsigned int i = 0; i < MOST_KEPT; i++) {
		members_release(kept[i]);
		kept[i] = NULL;
	}
	handles_clear(&by_hash);
}
