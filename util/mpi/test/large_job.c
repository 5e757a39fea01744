/*
 * Usage: large_job RANKS RANKS_PER_HOST 4|6
 *
 * One real rank's share of the layer's start-up, among peers that are made up.  What the MPI
 * library would gather is filled in here, with loopback addresses of that IP version, and no
 * message is sent.  It prints the CPU time of each step, and the heap that is held in the end.
 */
#include <err.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>

#include "util/lib/base/hash.h"
#include "util/mpi/runtime/error.h"
#include "util/mpi/runtime/members.h"

#define PER_CACHE 8
#define PER_NODE 32

static double spent;

static double cpu_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void must(int err)
{
	if (err)
		errx(EXIT_FAILURE, "it failed: %s", error_cause());
}

#define TIMED(call) (spent -= cpu_ms(), must(call), spent += cpu_ms())

static size_t heap_in_use(void)
{
	struct mallinfo2 info = mallinfo2();

	return info.uordblks + info.hblkhd;
}

static void *room_for(size_t count, size_t each)
{
	void *room = calloc(count + 1, each);

	if (!room)
		err(EXIT_FAILURE, NULL);
	return room;
}

static void exchange_infos(struct proc_table *procs, uint32_t per_host, struct fi_info *offer)
{
	struct proc_info *infos = room_for(procs->size, sizeof(*infos));

	procs_describe(infos, offer, &(struct coll_settings){ 0 });
	for (uint32_t rank = 0; rank < procs->size; rank++) {
		uint32_t cpu = rank % per_host;

		infos[rank] = infos[0];
		infos[rank].world_rank = (int)rank;
		infos[rank].placement = (struct placement){ .host = hash_mix(rank / per_host),
							    .kernel = hash_mix(rank / per_host),
							    .pools[POOL_AFFINITY] = { cpu, 1 },
							    .first_cpu = cpu,
							    .end_cpu = cpu + 1 };
	}
	TIMED(procs_find_misfit(infos, (int)procs->size) >= 0 || procs_apply(procs, infos));
	free(infos);
}

static void exchange_contacts(struct proc_table *procs, uint32_t per_host,
			      const struct endpoint_name *own)
{
	size_t each = sizeof(struct proc_contact) + own->len;
	char *contacts = room_for(procs->size, each);

	for (uint32_t rank = 0; rank < procs->size; rank++) {
		uint32_t cpu = rank % per_host, ip = htonl(INADDR_LOOPBACK + 1 + rank / per_host);
		struct proc_contact contact = { cpu / PER_NODE, cpu / PER_CACHE };
		union address address = own->address;

		address.in.sin_port = htons(1 + cpu);
		if (address.any.sa_family == AF_INET)
			address.in.sin_addr.s_addr = ip;
		else
			address.in6.sin6_addr =
				(struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), ip } };
		memcpy(contacts + rank * each, &contact, sizeof(contact));
		memcpy(contacts + rank * each + sizeof(contact), rank ? &address : &own->address,
		       own->len);
	}
	TIMED(procs_add_contacts(procs, contacts, own->len));
	free(contacts);
}

/* The members of a communicator with every nth rank, and the plan of its first barrier. */
static void make_communicator(const struct proc_table *procs, uint32_t nth)
{
	uint32_t size = procs->size / nth;
	int *ranks = room_for(size, sizeof(*ranks));
	struct fisched_plan *plan;
	struct members *members;

	for (uint32_t i = 0; i < size; i++)
		ranks[i] = (int)(i * nth);
	TIMED(members_get(procs, ranks, size, 0, &members));
	TIMED(group_plan_collective(&members->group,
				    &(struct fisched_coll){ .kind = FISCHED_BARRIER }, NULL, NULL,
				    &plan));
	free(ranks);
}

static struct fi_info *offer_of_family(struct fi_info *offer, int family)
{
	while (offer && address_of_offer(offer).any.sa_family != family)
		offer = offer->next;
	if (!offer)
		errx(77, "loopback has no address of that IP version");
	return offer;
}

int main(int argc, char **argv)
{
	uint32_t size = argc == 4 ? strtoul(argv[1], NULL, 10) : 0;
	uint32_t per_host = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
	struct fi_info *offers, *offer;
	struct proc_table *procs;
	struct endpoint_name own;
	size_t before;

	if (size < 2 || size > 1 << 24 || !per_host || per_host > 1024)
		errx(2, "usage: RANKS RANKS_PER_HOST 4|6");
	layer.world_size = size;
	must(endpoint_find_offers(&offers));
	offer = offer_of_family(offers, *argv[3] == '6' ? AF_INET6 : AF_INET);
	must(endpoint_open(offer, &own));

	before = heap_in_use();
	procs = procs_allocate(size, 0);
	must(!procs);
	exchange_infos(procs, per_host, offer);
	exchange_contacts(procs, per_host, &own);
	make_communicator(procs, 1);
	printf("start-up: %.1f ms\nheld for each peer: %zu bytes\n", spent,
	       (heap_in_use() - before + size - 1) / size);
	spent = 0;
	make_communicator(procs, 2);
	printf("a communicator of half of them: %.2f ms\n", spent);
	return 0;
}
