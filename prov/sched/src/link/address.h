/* An endpoint's name, which is the core provider's: an IP address and a port. */
#ifndef SCHED_ADDRESS_H
#define SCHED_ADDRESS_H

#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

union sched_address {
	struct sockaddr_in6 in6;
	struct sockaddr_in in;
	struct sockaddr any;
};

struct sched_address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* Reads a sockaddr at any alignment.  False unless it is IPv4 or IPv6. */
bool sched_address_read(union sched_address *address, const void *sockaddr);

socklen_t sched_address_size(const union sched_address *address);
uint64_t sched_address_hash(const union sched_address *address);
bool sched_address_same_ip(const union sched_address *a, const union sched_address *b);
bool sched_address_equal(const union sched_address *a, const union sched_address *b);

/* In network order.  It lies at the same place in both families. */
static inline in_port_t sched_address_port(const union sched_address *address)
{
	return address->in.sin_port;
}

/* The same port on every interface. */
union sched_address sched_address_wildcard(const union sched_address *address);

/* Whether the IP address belongs to the host that has these interfaces. */
bool sched_address_is_local(const union sched_address *address, const struct ifaddrs *interfaces);

struct sched_address_text sched_address_format(const union sched_address *address);

/* "IP:PORT", valid until the end of the expression. */
#define sched_address_str(address) (sched_address_format(address).text)

#endif
