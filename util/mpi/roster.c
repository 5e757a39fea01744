#include "roster.h"

#include <stdlib.h>
#include <string.h>

#include <fisched/coll.h>
#include <uthash.h>

#include "device.h"
#include "error.h"

/* It is the provider's parameter, which only the provider can ask libfabric for. */
static bool shm_is_off(void)
{
	const char *value = getenv("FI_OFI_SCHED_SHM");

	return value && (!strcmp(value, "0") || !strcasecmp(value, "no") ||
			 !strcasecmp(value, "off") || !strcasecmp(value, "false"));
}

void roster_describe(struct card *card)
{
	const char *algorithms = getenv("FI_SCHED_COLL_ALGORITHM");

	if (algorithms && *algorithms)
		HASH_VALUE(algorithms, strlen(algorithms), card->algorithms);
	/* It fails only where there are more CPUs than a set holds. */
	if (sched_getaffinity(0, sizeof(card->cpus), &card->cpus))
		memset(&card->cpus, 0xff, sizeof(card->cpus));
	card->threaded = layer.threaded;
	card->device_memory = device_is_supported();
	card->no_shm = shm_is_off();
}

int roster_find_misfit(const struct card *cards)
{
	for (uint32_t i = 0; i < layer.world_size; i++) {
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

/* Ranks share a host if they share an IP address. */
static int compare_hosts(const void *left, const void *right, void *cards)
{
	const union address *a = &((const struct card *)cards)[*(const int *)left].address;
	const union address *b = &((const struct card *)cards)[*(const int *)right].address;

	if (a->any.sa_family == AF_INET)
		return memcmp(&a->in.sin_addr, &b->in.sin_addr, sizeof(a->in.sin_addr));
	return memcmp(&a->in6.sin6_addr, &b->in6.sin6_addr, sizeof(a->in6.sin6_addr));
}

static void number_hosts(const struct card *cards, int *ranks)
{
	uint32_t host = 0;

	for (uint32_t i = 0; i < layer.world_size; i++)
		ranks[i] = i;
	qsort_r(ranks, layer.world_size, sizeof(*ranks), compare_hosts, (void *)cards);
	for (uint32_t first = 0, at = 0; first < layer.world_size; first = at, host++) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		for (; at < layer.world_size &&
		       !compare_hosts(&ranks[first], &ranks[at], (void *)cards);
		     at++) {
			layer.hosts[ranks[at]] = host;
			CPU_OR(&cpus, &cpus, &cards[ranks[at]].cpus);
		}
		if (at - first > (uint32_t)CPU_COUNT(&cpus))
			layer.layout_flags |= FISCHED_LAYOUT_CROWDED;
	}
}

int roster_apply(const struct card *cards)
{
	int *ranks = calloc(layer.world_size, sizeof(*ranks));
	int err = MPI_SUCCESS;

	layer.hosts = calloc(layer.world_size, sizeof(*layer.hosts));
	if (!ranks || !layer.hosts) {
		free(ranks);
		return error_no_memory();
	}
	number_hosts(cards, ranks);
	free(ranks);
	layer.all_threaded = true;
	for (uint32_t i = 0; i < layer.world_size && !err; i++) {
		layer.all_threaded &= cards[i].threaded;
		layer.device_memory |= cards[i].device_memory;
		if (cards[i].no_shm)
			layer.layout_flags |= FISCHED_LAYOUT_NO_SHM;
		err = endpoint_add_peer(&cards[i].address);
	}
	return err;
}
