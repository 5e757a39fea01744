#include "util/mpi/runtime/roster.h"

#include <stdlib.h>
#include <string.h>

#include <fisched/coll.h>
#include <uthash.h>

#include "util/mpi/runtime/attach.h"
#include "util/mpi/runtime/device.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/interface.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/settings.h"

struct roster *roster_create(MPI_Comm handle)
{
	struct roster *roster;
	int size;

	PMPI_Comm_size(handle, &size);
	roster = calloc(1, sizeof(*roster) + size * sizeof(roster->processes[0]));
	if (!roster) {
		error_no_memory();
		return NULL;
	}
	roster->refs = 1;
	roster->size = size;
	PMPI_Comm_group(handle, &roster->group);
	return roster;
}

void roster_hold(struct roster *roster)
{
	layer_lock();
	roster->refs++;
	layer_unlock();
}

void roster_release(struct roster *roster)
{
	bool unused;

	layer_lock();
	unused = !--roster->refs;
	layer_unlock();
	if (!unused)
		return;
	if (roster->group != MPI_GROUP_NULL)
		PMPI_Group_free(&roster->group);
	free(roster);
}

/* Only the library knows that a communicator is revoked, or which deaths have been agreed on. */
static bool survives_faults(void)
{
	const bool *ulfm = library_symbol("ompi_ftmpi_enabled");

	return ulfm ? *ulfm : setting_is_on("MPIR_CVAR_ENABLE_FT", false);
}

void roster_describe(struct card *card, const struct fi_info *offer)
{
	const char *algorithms = getenv("FI_SCHED_COLL_ALGORITHM");

	card->machine = interface_machine();
	if (offer)
		card->address = address_of_offer(offer);
	/* It fails only where there are more CPUs than a set holds. */
	if (sched_getaffinity(0, sizeof(card->cpus), &card->cpus))
		memset(&card->cpus, 0xff, sizeof(card->cpus));
	if (algorithms && *algorithms)
		HASH_VALUE(algorithms, strlen(algorithms), card->algorithms);
	card->world_rank = layer.world_rank;
	card->may_call_from_thread = layer.may_call_from_thread;
	/* It is the provider's parameter, which only the provider can ask libfabric for. */
	card->no_shm = !setting_is_on("FI_OFI_SCHED_SHM", true);
	card->strict = settings.strict;
	card->over_tcp = settings.over_tcp;
	card->has_rdma = device_has_rdma();
	card->has_gpu_buffers = !settings.host_buffers && device_has_gpu();
	card->survives_faults = survives_faults();
}

int roster_find_misfit(const struct card *cards, int size)
{
	for (int i = 0; i < size; i++) {
		if (cards[i].failed)
			return i;
		if (cards[i].algorithms != cards[0].algorithms)
			error_set(MPI_ERR_OTHER,
				  "its FI_SCHED_COLL_ALGORITHM differs from rank 0's");
		else if (cards[i].address.any.sa_family != cards[0].address.any.sa_family)
			error_set(MPI_ERR_OTHER, "its address is of another family than rank 0's");
		else
			continue;
		return i;
	}
	return -1;
}

/* Hosts may have an address in common, and clones of a virtual machine their identity. */
static int compare_hosts(const void *left, const void *right, void *cards)
{
	const struct card *a = (const struct card *)cards + *(const int *)left;
	const struct card *b = (const struct card *)cards + *(const int *)right;
	int order = address_compare_ips(&a->address, &b->address);

	return order ? order : (a->machine > b->machine) - (a->machine < b->machine);
}

static void number_hosts(struct roster *roster, const struct card *cards, int *ranks)
{
	for (uint32_t i = 0; i < roster->size; i++)
		ranks[i] = i;
	qsort_r(ranks, roster->size, sizeof(*ranks), compare_hosts, (void *)cards);
	for (uint32_t first = 0, at = 0; first < roster->size; first = at, roster->num_hosts++) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		for (;
		     at < roster->size && !compare_hosts(&ranks[first], &ranks[at], (void *)cards);
		     at++) {
			roster->processes[ranks[at]].host = roster->num_hosts;
			CPU_OR(&cpus, &cpus, &cards[ranks[at]].cpus);
		}
		if (at - first > (uint32_t)CPU_COUNT(&cpus))
			roster->layout_flags |= FISCHED_LAYOUT_CROWDED;
	}
}

/* What one rank has, or has been told, decides for all. */
static void decide(struct roster *roster, const struct card *cards)
{
	struct card any = { 0 };

	roster->all_may_call_from_thread = true;
	for (uint32_t i = 0; i < roster->size; i++) {
		roster->all_may_call_from_thread &= cards[i].may_call_from_thread;
		any.no_shm |= cards[i].no_shm;
		any.strict |= cards[i].strict;
		any.over_tcp |= cards[i].over_tcp;
		any.has_gpu_buffers |= cards[i].has_gpu_buffers;
		any.survives_faults |= cards[i].survives_faults;
	}
	if (any.no_shm)
		roster->layout_flags |= FISCHED_LAYOUT_NO_SHM;
	roster->strict = any.strict;
	roster->checks_buffers = any.has_gpu_buffers;
	/* To serve the buffers on the host, the ranks would have to ask each other in every call.
	 */
	if (any.has_gpu_buffers && !any.strict)
		roster->declined = "buffers may be on a GPU; see FI_SCHED_MPI_HOST_BUFFERS";
	if (any.survives_faults)
		roster->declined = "the MPI library's fault tolerance is on";

	roster->only_on_hosts = true;
	for (uint32_t i = 0; i < roster->size; i++) {
		struct process *process = &roster->processes[i];

		process->world_rank = cards[i].world_rank;
		process->has_faster_network = cards[i].has_rdma && !any.over_tcp && !any.strict;
		roster->only_on_hosts &= process->has_faster_network || roster->declined;
	}
}

int roster_apply(struct roster *roster, const struct card *cards)
{
	int *ranks = calloc(roster->size, sizeof(*ranks));

	if (!ranks)
		return error_no_memory();
	number_hosts(roster, cards, ranks);
	free(ranks);
	decide(roster, cards);
	if (roster->layout_flags & FISCHED_LAYOUT_CROWDED)
		layer.is_crowded = true;
	return MPI_SUCCESS;
}
