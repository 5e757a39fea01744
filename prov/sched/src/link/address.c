#include "link/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"

bool sched_address_read(union sched_address *address, const void *sockaddr)
{
	memset(address, 0, sizeof(*address));
	memcpy(&address->any.sa_family, sockaddr, sizeof(address->any.sa_family));
	if (address->any.sa_family != AF_INET && address->any.sa_family != AF_INET6)
		return false;
	memcpy(address, sockaddr, sched_address_size(address));
	return true;
}

socklen_t sched_address_size(const union sched_address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->in) : sizeof(address->in6);
}

uint64_t sched_address_hash(const union sched_address *address)
{
	uint64_t ip[2] = { address->in.sin_addr.s_addr, 0 };

	if (address->any.sa_family == AF_INET6)
		memcpy(ip, &address->in6.sin6_addr, sizeof(ip));
	return sched_hash_of(ip[0] + sched_hash_of(ip[1], 0), sched_address_port(address));
}

/* The scope of an IPv6 address is left out: each host numbers its interfaces itself. */
bool sched_address_same_ip(const union sched_address *a, const union sched_address *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return false;
	if (a->any.sa_family == AF_INET)
		return a->in.sin_addr.s_addr == b->in.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&a->in6.sin6_addr, &b->in6.sin6_addr);
}

bool sched_address_equal(const union sched_address *a, const union sched_address *b)
{
	return sched_address_same_ip(a, b) && sched_address_port(a) == sched_address_port(b);
}

union sched_address sched_address_wildcard(const union sched_address *address)
{
	return (union sched_address){ .in6 = { .sin6_family = address->any.sa_family,
					       .sin6_port = sched_address_port(address) } };
}

bool sched_address_is_local(const union sched_address *address, const struct ifaddrs *interfaces)
{
	union sched_address own = sched_address_wildcard(address);

	if (sched_address_same_ip(address, &own) ||
	    (address->any.sa_family == AF_INET &&
	     ntohl(address->in.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET))
		return true;
	for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
		if (at->ifa_addr && sched_address_read(&own, at->ifa_addr) &&
		    sched_address_same_ip(address, &own))
			return true;
	}
	return false;
}

struct sched_address_text sched_address_format(const union sched_address *address)
{
	bool v4 = address->any.sa_family == AF_INET;
	struct sched_address_text name;
	char ip[INET6_ADDRSTRLEN] = "";

	inet_ntop(address->any.sa_family,
		  v4 ? (const void *)&address->in.sin_addr : (const void *)&address->in6.sin6_addr,
		  ip, sizeof(ip));
	snprintf(name.text, sizeof(name.text), v4 ? "%s:%u" : "[%s]:%u", ip,
		 ntohs(sched_address_port(address)));
	return name;
}
