/* fi_av_insertsvc and fi_av_insertsym: names are resolved, then inserted as addresses. */
#include <arpa/inet.h>
#include <ctype.h>
#include <netdb.h>
#include <stdio.h>

#include "link/inet.h"
#include "ofi/av.h"

/* Leaves the address zeroed, which the insertion refuses, if the name does not resolve. */
static void resolve(const struct sched_av *av, const char *node, const char *service,
		    union sched_inet *address)
{
	struct addrinfo hints = {
		.ai_family = av->table.name_size == sizeof(address->in) ? AF_INET : AF_INET6,
		.ai_socktype = SOCK_STREAM,
	};
	struct addrinfo *found;
	int ret = getaddrinfo(node, service, &hints, &found);

	memset(address, 0, sizeof(*address));
	if (ret) {
		sched_warn(FI_LOG_AV, "cannot resolve %s: %s", node, gai_strerror(ret));
		return;
	}
	memcpy(address, found->ai_addr, av->table.name_size);
	freeaddrinfo(found);
}

/* Adds to a big-endian number. */
static void increase(void *number, size_t size, size_t by)
{
	for (unsigned char *byte = (unsigned char *)number + size; by && byte-- != number;
	     by >>= 8) {
		by += *byte;
		*byte = (unsigned char)by;
	}
}

/* A host name counts on in the digits at its end, and an IP address as a number. */
static void resolve_nth(const struct sched_av *av, const char *node, size_t nth,
			const char *service, union sched_inet *address)
{
	size_t stem = strlen(node);
	char name[NI_MAXHOST];

	if (!nth || inet_pton(AF_INET, node, name) == 1 || inet_pton(AF_INET6, node, name) == 1) {
		resolve(av, node, service, address);
		if (address->any.sa_family == AF_INET)
			increase(&address->in.sin_addr, sizeof(address->in.sin_addr), nth);
		else if (address->any.sa_family == AF_INET6)
			increase(&address->in6.sin6_addr, sizeof(address->in6.sin6_addr), nth);
		return;
	}
	while (stem && isdigit((unsigned char)node[stem - 1]))
		stem--;
	snprintf(name, sizeof(name), "%.*s%0*lu", (int)stem, node, (int)strlen(node + stem),
		 strtoul(node + stem, NULL, 10) + nth);
	resolve(av, name, service, address);
}

int sched_av_insertsym(struct fid_av *fid, const char *node, size_t nodecnt, const char *service,
		       size_t svccnt, fi_addr_t *fi_addr, uint64_t flags, void *context)
{
	const struct sched_av *av = container_of(fid, struct sched_av, fid);
	size_t count;
	char *addrs;
	int ret;

	if (!sched_av_takes_inet(av))
		return sched_refuse(FI_LOG_AV, FI_ENOSYS, "this core has no nodes and services");
	if (!node || !service)
		return sched_refuse(FI_LOG_AV, FI_EINVAL, "an address needs a node and a service");
	if (__builtin_mul_overflow(nodecnt, svccnt, &count) || count > SCHED_MAX_PEERS)
		return sched_refuse(FI_LOG_AV, FI_E2BIG,
				    "%zu by %zu addresses are past the limit, %zu", nodecnt, svccnt,
				    SCHED_MAX_PEERS);
	addrs = calloc(count + 1, av->table.name_size);
	if (!addrs)
		return -FI_ENOMEM;
	for (size_t i = 0; i < nodecnt && count; i++) {
		union sched_inet address;

		resolve_nth(av, node, i, service, &address);
		for (size_t j = 0; j < svccnt; j++) {
			memcpy(addrs + (i * svccnt + j) * av->table.name_size, &address,
			       av->table.name_size);
			increase(&address.in.sin_port, sizeof(address.in.sin_port), 1);
		}
	}
	ret = fi_av_insert(fid, addrs, count, fi_addr, flags, context);
	free(addrs);
	return ret;
}

int sched_av_insertsvc(struct fid_av *av, const char *node, const char *service, fi_addr_t *fi_addr,
		       uint64_t flags, void *context)
{
	return sched_av_insertsym(av, node, 1, service, 1, fi_addr, flags, context);
}
