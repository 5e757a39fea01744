/*
 * The hosts form a ring.  One rank on each listens on a plain socket, and those on either side try
 * all its addresses at once.  An endpoint could try only one, and would take long to give up.
 */
#include "util/mpi/runtime/interface.h"

#include <errno.h>
#include <ifaddrs.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/mpi/runtime/error.h"

#define MOST_ADDRESSES 32
#define SIDES 2
/* Long enough for TCP to try twice. */
#define PATIENCE 3.0
/* For the other addresses, once each side has one that works. */
#define GRACE 0.1

struct candidates {
	uint64_t machine;
	uint32_t count;
	union address addresses[MOST_ADDRESSES];
};

uint64_t interface_machine(void)
{
	struct stat network = { 0 };

	stat("/proc/self/ns/net", &network);
	return hash_bytes(kernel_id(), &network.st_ino, sizeof(network.st_ino));
}

static bool has_same_core(const struct fi_info *a, const struct fi_info *b)
{
	const char *first = a->fabric_attr->prov_name, *second = b->fabric_attr->prov_name;

	return !first || !second || !strcmp(first, second);
}

/* The first with that address and the same core as the list's head. */
static struct fi_info *offer_at(struct fi_info *offers, const union address *wanted)
{
	for (struct fi_info *offer = offers; offer; offer = offer->next) {
		union address address = address_of_offer(offer);

		if (!address_compare_ips(&address, wanted) && has_same_core(offer, offers))
			return offer;
	}
	return NULL;
}

/* Returns the listening socket, or -1 with no candidates. */
static int listen_on_all(struct fi_info *offers, struct candidates *own)
{
	union address any = { .in6.sin6_family = address_of_offer(offers).any.sa_family };
	socklen_t size = address_size(&any);
	int fd = socket(any.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, &any.any, size) || listen(fd, SIDES * MOST_ADDRESSES) ||
	    getsockname(fd, &any.any, &size))
		return fd;
	for (struct fi_info *at = offers; at && own->count < MOST_ADDRESSES; at = at->next) {
		union address address = address_of_offer(at);

		/* The port is at the same place in both families. */
		address.in.sin_port = any.in.sin_port;
		if (address.any.sa_family == any.any.sa_family && offer_at(offers, &address) == at)
			own->addresses[own->count++] = address;
	}
	return fd;
}

static bool is_here(const struct ifaddrs *interfaces, const union address *address)
{
	for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next)
		if (at->ifa_addr && !address_compare_ips((const void *)at->ifa_addr, address))
			return true;
	return false;
}

/* A connection to an address that this host has too would stay here. */
static void start_calls(const struct candidates *theirs, struct pollfd *calls)
{
	bool same_machine = theirs->machine == interface_machine();
	struct ifaddrs *interfaces = NULL;

	getifaddrs(&interfaces);
	for (uint32_t i = 0; i < MOST_ADDRESSES; i++) {
		const union address *address = &theirs->addresses[i];
		int fd = -1;

		if (i < theirs->count && (same_machine || !is_here(interfaces, address)))
			fd = socket(address->any.sa_family,
				    SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
		if (fd >= 0 && connect(fd, &address->any, address_size(address)) &&
		    errno != EINPROGRESS) {
			close(fd);
			fd = -1;
		}
		calls[i] = (struct pollfd){ .fd = fd, .events = POLLOUT };
	}
	freeifaddrs(interfaces);
}

/* Sets a bit in reached[side] for each of that side's addresses that answers. */
static void probe(const struct candidates theirs[SIDES], uint32_t reached[SIDES])
{
	struct pollfd calls[SIDES * MOST_ADDRESSES];
	double deadline = seconds_now() + PATIENCE;

	for (int side = 0; side < SIDES; side++)
		start_calls(&theirs[side], calls + side * MOST_ADDRESSES);
	for (bool pending = true; pending;) {
		int left = (int)((deadline - seconds_now()) * 1000);

		pending = false;
		poll(calls, countof(calls), 0);
		for (size_t i = 0; i < countof(calls); i++) {
			if (calls[i].revents == POLLOUT)
				reached[i / MOST_ADDRESSES] |= 1U << i % MOST_ADDRESSES;
			if (calls[i].fd >= 0 && (calls[i].revents || left <= 0)) {
				close(calls[i].fd);
				calls[i].fd = -1;
			}
			pending |= calls[i].fd >= 0;
		}
		if (reached[0] && reached[1])
			deadline = MIN(deadline, seconds_now() + GRACE);
		if (pending)
			poll(calls, countof(calls), MIN(left, (int)(GRACE * 1000)));
	}
}

static void swap(MPI_Comm handle, const void *out, int to, void *in, int from, int size)
{
	PMPI_Sendrecv(out, size, MPI_BYTE, to, 0, in, size, MPI_BYTE, from, 0, handle,
		      MPI_STATUS_IGNORE);
}

/* Zeroes if no address works. */
static union address choose_for_host(MPI_Comm handle, const struct proc_table *procs, uint32_t host,
				     struct fi_info *offers)
{
	uint32_t hosts = procs->survey.num_hosts;
	int sides[SIDES] = { procs_leader_of(procs, (host + 1) % hosts),
			     procs_leader_of(procs, (host + hosts - 1) % hosts) };
	struct candidates own = { .machine = interface_machine() }, theirs[SIDES];
	uint32_t reached[SIDES] = { 0 }, working[SIDES];
	int listener = listen_on_all(offers, &own), first;

	for (int side = 0; side < SIDES; side++)
		swap(handle, &own, sides[!side], &theirs[side], sides[side], sizeof(own));
	probe(theirs, reached);
	for (int side = 0; side < SIDES; side++)
		swap(handle, &reached[side], sides[side], &working[side], sides[!side],
		     sizeof(*reached));
	if (listener >= 0)
		close(listener);
	first = ffs((int)(working[0] & working[1]));
	return first ? own.addresses[first - 1] : (union address){ 0 };
}

int interface_choose(MPI_Comm handle, const struct proc_table *procs, struct fi_info **offer)
{
	uint32_t host = procs->locations[procs->rank].host;
	int leader = procs_leader_of(procs, host);
	union address chosen;

	if (procs->rank == leader) {
		chosen = choose_for_host(handle, procs, host, *offer);
		for (int rank = leader; (rank = procs_next_local(procs, rank)) >= 0;)
			PMPI_Send(&chosen, sizeof(chosen), MPI_BYTE, rank, 0, handle);
	} else {
		PMPI_Recv(&chosen, sizeof(chosen), MPI_BYTE, leader, 0, handle, MPI_STATUS_IGNORE);
	}
	*offer = offer_at(*offer, &chosen);
	return *offer ? MPI_SUCCESS :
			error_set(MPI_ERR_OTHER, "other hosts cannot connect to any of its "
						 "addresses; see FI_TCP_IFACE and FI_NET_IFACE");
}
