#include "link/address.h"

#include <arpa/inet.h>
#include <assert.h>
#include <ifaddrs.h>
#include <stdio.h>

#include "base/hash.h"
#include "link/inet.h"

static_assert(sizeof(union sched_inet) == SCHED_ADDRESS_MAX, "an address holds either family");

static bool is_v4(const struct sched_address *address)
{
	return address->len == sizeof(struct sockaddr_in);
}

bool sched_address_read(struct sched_address *address, const void *name)
{
	uint64_t ip[2] = { 0 };
	union sched_inet inet;
	sa_family_t family;

	*address = (struct sched_address){ 0 };
	memcpy(&family, name, sizeof(family));
	if (family != AF_INET && family != AF_INET6)
		return false;
	address->len = family == AF_INET ? sizeof(inet.in) : sizeof(inet.in6);
	memcpy(address->bytes, name, address->len);
	inet = sched_inet_of(address);
	if (family == AF_INET)
		ip[0] = inet.in.sin_addr.s_addr;
	else
		memcpy(ip, &inet.in6.sin6_addr, sizeof(ip));
	address->host = sched_hash_of(ip[0] + sched_hash_of(ip[1], 0), 0);
	return true;
}

size_t sched_address_len(const struct fi_info *core_info)
{
	return core_info->src_addrlen == sizeof(struct sockaddr_in6) ? sizeof(struct sockaddr_in6) :
								       sizeof(struct sockaddr_in);
}

uint64_t sched_address_hash(const struct sched_address *address)
{
	return address->host + sched_hash_of(0, sched_inet_port(address));
}

/* The scope of an IPv6 address is left out: each host numbers its interfaces itself. */
bool sched_inet_same_ip(const struct sched_address *a, const struct sched_address *b)
{
	union sched_inet x = sched_inet_of(a), y = sched_inet_of(b);

	if (a->len != b->len)
		return false;
	if (is_v4(a))
		return x.in.sin_addr.s_addr == y.in.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&x.in6.sin6_addr, &y.in6.sin6_addr);
}

bool sched_address_equal(const struct sched_address *a, const struct sched_address *b)
{
	return sched_inet_same_ip(a, b) && sched_inet_port(a) == sched_inet_port(b);
}

struct sched_address sched_address_wildcard(const struct sched_address *address)
{
	struct sockaddr_in6 any = { .sin6_family = sched_inet_of(address).any.sa_family,
				    .sin6_port = sched_inet_port(address) };
	struct sched_address wildcard;

	sched_address_read(&wildcard, &any);
	return wildcard;
}

static bool has_no_ip(const struct sched_address *address)
{
	struct sched_address wildcard = sched_address_wildcard(address);

	return sched_inet_same_ip(address, &wildcard);
}

bool sched_address_is_blank(const struct sched_address *address)
{
	return !sched_inet_port(address) && has_no_ip(address);
}

bool sched_address_is_local(const struct sched_address *address, const struct ifaddrs *interfaces)
{
	in_addr_t ip = ntohl(sched_inet_of(address).in.sin_addr.s_addr);
	struct sched_address own;

	if (has_no_ip(address) || (is_v4(address) && ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET))
		return true;
	for (const struct ifaddrs *at = interfaces; at; at = at->ifa_next) {
		if (at->ifa_addr && sched_address_read(&own, at->ifa_addr) &&
		    sched_inet_same_ip(address, &own))
			return true;
	}
	return false;
}

const char *sched_address_scheme(const struct sched_address *address)
{
	return is_v4(address) ? "fi_sockaddr_in" : "fi_sockaddr_in6";
}

struct sched_address_text sched_address_format(const struct sched_address *address)
{
	union sched_inet inet = sched_inet_of(address);
	struct sched_address_text name;
	char ip[INET6_ADDRSTRLEN] = "";

	inet_ntop(inet.any.sa_family,
		  is_v4(address) ? (void *)&inet.in.sin_addr : (void *)&inet.in6.sin6_addr, ip,
		  sizeof(ip));
	snprintf(name.text, sizeof(name.text), is_v4(address) ? "%s:%u" : "[%s]:%u", ip,
		 ntohs(inet.in.sin_port));
	return name;
}
