#include "util/mpi/runtime/procs.h"

#include <stdlib.h>
#include <string.h>

#include "util/mpi/runtime/attach.h"
#include "util/mpi/runtime/device.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/interface.h"
#include "util/mpi/runtime/library.h"
#include "util/mpi/runtime/settings.h"

struct proc_table *procs_allocate(uint32_t size, int rank)
{
	struct proc_table *procs = calloc(1, sizeof(*procs) + size * sizeof(procs->locations[0]));

	if (!procs) {
		error_no_memory();
		return NULL;
	}
	procs->refs = 1;
	procs->group = MPI_GROUP_NULL;
	procs->size = size;
	procs->rank = rank;
	return procs;
}

void procs_hold(struct proc_table *procs)
{
	layer_lock();
	procs->refs++;
	layer_unlock();
}

void procs_release(struct proc_table *procs)
{
	bool unused;

	layer_lock();
	unused = !--procs->refs;
	layer_unlock();
	if (!unused)
		return;
	if (procs->group != MPI_GROUP_NULL)
		PMPI_Group_free(&procs->group);
	free(procs->has_faster_network);
	free(procs->addrs);
	free(procs->world_ranks);
	free(procs);
}

/* Only the library knows that a communicator is revoked, or which deaths have been agreed on. */
static bool survives_faults(void)
{
	const bool *ulfm = library_symbol("ompi_ftmpi_enabled");

	return ulfm ? *ulfm : setting_is_on("MPIR_CVAR_ENABLE_FT", false);
}

/* Hosts may have an address in common, and clones of a virtual machine their identity. */
static uint64_t identify_host(const union address *address)
{
	if (address->any.sa_family == AF_INET)
		return hash_bytes(interface_machine(), &address->in.sin_addr,
				  sizeof(struct in_addr));
	return hash_bytes(interface_machine(), &address->in6.sin6_addr, sizeof(struct in6_addr));
}

static uint16_t identify_card(const struct fi_info *offer)
{
	const char *name = offer->fabric_attr->prov_name ?: "";

	return (uint16_t)hash_bytes(offer->addr_format, name, strlen(name)) | 1;
}

void procs_describe(struct proc_info *info, struct fi_info *offers,
		    const struct coll_settings *rules)
{
	const struct fi_info *card = endpoint_card_offer(offers);
	const struct fi_info *offer = endpoint_plain_offer(offers) ?: card;
	union address address = offer ? address_of_offer(offer) : (union address){ .in6 = { 0 } };
	/* It is the provider's parameter, which only the provider can ask libfabric for. */
	bool uses_shm = setting_is_on("FI_OFI_SCHED_SHM", true);

	info->placement = placement_here(identify_host(&address), !uses_shm);
	info->family = address.any.sa_family;
	info->card = card ? identify_card(card) : 0;
	info->needs_card = card && offer == card;
	info->algorithms = (uint32_t)rules->forced_hash;
	info->tuning = (uint32_t)rules->tuned_hash;
	info->has_bad_tuning = rules->file_is_bad;
	info->wants_report = settings.report || settings.report_csv;
	info->time_only = settings.time_only;
	info->world_rank = layer.world_rank;
	info->may_call_from_thread = layer.may_call_from_thread;
	info->strict = settings.strict;
	info->over_tcp = settings.over_tcp;
	info->has_rdma = device_has_rdma();
	info->has_gpu_buffers = !settings.host_buffers && device_has_gpu();
	info->survives_faults = survives_faults();
}

bool procs_want_timing(const struct proc_info *infos, int size)
{
	bool is_wanted = false;

	for (int i = 0; i < size; i++) {
		if (infos[i].survives_faults)
			return false;
		is_wanted |= infos[i].wants_report;
	}
	return is_wanted;
}

static bool all_have_one_card(const struct proc_info *infos, uint32_t size)
{
	for (uint32_t i = 0; i < size; i++)
		if (!infos[i].card || infos[i].card != infos[0].card)
			return false;
	return true;
}

int procs_find_misfit(const struct proc_info *infos, int size)
{
	bool have_card = all_have_one_card(infos, size);

	for (int i = 0; i < size; i++) {
		if (infos[i].failed)
			return i;
		if (infos[i].algorithms != infos[0].algorithms)
			error_set(MPI_ERR_OTHER,
				  "its FI_SCHED_COLL_ALGORITHM differs from rank 0's");
		else if (infos[i].needs_card && !have_card)
			error_set(MPI_ERR_OTHER,
				  "it can use only an RDMA core that others lack; see FI_PROVIDER");
		else if (infos[i].family != infos[0].family && !have_card)
			error_set(MPI_ERR_OTHER, "its address is of another family than rank 0's");
		else
			continue;
		return i;
	}
	return -1;
}

/* False without memory. */
static bool list_world_ranks(struct proc_table *procs, const struct proc_info *infos)
{
	bool in_order = true;

	for (uint32_t i = 0; i < procs->size; i++)
		in_order &= infos[i].world_rank == (int)i;
	if (!in_order && !array_new(procs->world_ranks, procs->size))
		return false;
	for (uint32_t i = 0; !in_order && i < procs->size; i++)
		procs->world_ranks[i] = infos[i].world_rank;
	return true;
}

/* What one rank has, or has been told, decides for all. */
static void decide(struct proc_table *procs, const struct proc_info *infos)
{
	/* A session's later communicators may span hosts, and must have the same endpoint. */
	bool may_use_network = procs->survey.num_hosts > 1 || procs->size != layer.world_size ||
			       procs->survey.flags & FISCHED_LAYOUT_NO_SHM;
	struct proc_info any = { 0 };

	procs->all_may_call_from_thread = true;
	for (uint32_t i = 0; i < procs->size; i++) {
		procs->all_may_call_from_thread &= infos[i].may_call_from_thread;
		any.strict |= infos[i].strict;
		any.time_only |= infos[i].time_only;
		any.over_tcp |= infos[i].over_tcp;
		any.needs_card |= infos[i].needs_card || infos[i].family != infos[0].family;
		any.has_gpu_buffers |= infos[i].has_gpu_buffers;
		any.survives_faults |= infos[i].survives_faults;
	}
	procs->strict = any.strict;
	procs->uses_card = all_have_one_card(infos, procs->size) &&
			   (any.needs_card || (may_use_network && !any.over_tcp));
	procs->checks_buffers = any.has_gpu_buffers;
	/* To serve buffers on the host, the ranks would have to ask each other in every call. */
	if (any.has_gpu_buffers && !any.strict)
		procs->declined = "buffers may be on a GPU; see FI_SCHED_MPI_HOST_BUFFERS";
	if (any.time_only)
		procs->declined = "FI_SCHED_MPI_TIME_ONLY is set";
	if (any.survives_faults)
		procs->declined = "the MPI library's fault tolerance is on";

	procs->only_on_hosts = true;
	for (uint32_t i = 0; i < procs->size; i++) {
		bool has_faster_network =
			infos[i].has_rdma && !procs->uses_card && !any.over_tcp && !any.strict;

		procs->has_faster_network[procs->locations[i].host] |= has_faster_network;
		procs->only_on_hosts &= has_faster_network || procs->declined;
	}
}

int procs_apply(struct proc_table *procs, const struct proc_info *infos)
{
	if (survey_hosts(&infos->placement, sizeof(*infos), procs->size, procs->locations,
			 &procs->survey) ||
	    !array_new(procs->has_faster_network, procs->survey.num_hosts) ||
	    !list_world_ranks(procs, infos))
		return error_no_memory();
	decide(procs, infos);
	if (procs->survey.flags & FISCHED_LAYOUT_CROWDED)
		layer.is_crowded = true;
	return MPI_SUCCESS;
}

int procs_add_contacts(struct proc_table *procs, char *contacts, size_t name_len)
{
	int err;

	if (!array_new(procs->addrs, procs->size))
		return error_no_memory();
	for (uint32_t i = 0; i < procs->size; i++) {
		const char *at = contacts + i * (sizeof(struct proc_contact) + name_len);
		struct proc_contact contact;

		memcpy(&contact, at, sizeof(contact));
		procs->locations[i].node = contact.node;
		procs->locations[i].cache = contact.cache;
		memmove(contacts + i * name_len, at + sizeof(contact), name_len);
	}
	err = endpoint_add_peers(contacts, procs->size, procs->addrs);
	procs->addrs = group_shorten_addrs(procs->addrs, procs->size);
	return err;
}

int procs_world_rank_of(const struct proc_table *procs, fi_addr_t addr)
{
	uint32_t rank =
		group_rank_of(&(struct group){ .addrs = procs->addrs, .size = procs->size }, addr);

	if (rank == FISCHED_ANY_RANK)
		return -1;
	return procs->world_ranks ? procs->world_ranks[rank] : (int)rank;
}

static int next_on_host(const struct proc_table *procs, uint32_t host, int rank)
{
	while (++rank < (int)procs->size)
		if (procs->locations[rank].host == host)
			return rank;
	return -1;
}

int procs_leader_of(const struct proc_table *procs, uint32_t host)
{
	return next_on_host(procs, host, -1);
}

int procs_next_local(const struct proc_table *procs, int rank)
{
	return next_on_host(procs, procs->locations[procs->rank].host, rank);
}

uint32_t procs_count_local(const struct proc_table *procs)
{
	uint32_t count = 0;

	for (int rank = -1; (rank = procs_next_local(procs, rank)) >= 0;)
		count++;
	return count;
}
